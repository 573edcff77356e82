//! Our figures against those that `scripts/scipy-values.py` found with scipy.

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::stratified::{Stratum, Tails, bound};
use super::{Tally, boundaries, ratio, sign_flip};

fn field<T: DeserializeOwned>(case: &Value, key: &str) -> T {
    serde_json::from_value(case[key].clone()).unwrap()
}

/// `pairs` gives our values for a case, then scipy's.
fn agree(kind: &str, what: &str, pairs: impl Fn(&Value) -> (Vec<f64>, Vec<f64>)) {
    let all: Value = serde_json::from_str(include_str!("../../tests/fixtures/scipy.json")).unwrap();
    let mut errors = Vec::new();
    for case in all[kind].as_array().unwrap() {
        let (ours, theirs) = pairs(case);
        assert_eq!(ours.len(), theirs.len());
        for (ours, theirs) in ours.into_iter().zip(theirs) {
            assert!((ours - theirs).abs() < 1e-6, "{ours}, not {theirs}, in {case}");
            errors.push((ours - theirs).abs());
        }
    }
    println!("{} {what}, worst error {:.1e}", errors.len(), errors.into_iter().reduce(f64::max).unwrap());
}

fn strata(case: &Value) -> Vec<Stratum> {
    let stratum = |[x1, n1, x2, n2]: [u32; 4]| {
        (Tally { passed: x1, of: n1 }.into(), Tally { passed: x2, of: n2 }.into())
    };
    field::<Vec<_>>(case, "strata").into_iter().map(stratum).collect()
}

#[test]
fn p_values() {
    agree("tables", "p-values", |case| {
        let tails = Tails::of(&strata(case));
        (vec![tails.p_exact(), tails.p_mid()], vec![field(case, "p_exact"), field(case, "p_mid")])
    });
    agree("sign_flips", "sign-flip p-values", |case| {
        (vec![sign_flip(&field::<Vec<_>>(case, "differences"))], vec![field(case, "p")])
    });
}

#[test]
fn intervals() {
    agree("tables", "ends of intervals", |case| {
        let ends = [-1.0, 1.0].map(|end| bound(&strata(case), field(case, "critical"), end));
        (ends.to_vec(), field(case, "interval"))
    });
    agree("ratios", "ends of ratio intervals", |case| {
        (ratio(&field::<Vec<_>>(case, "tasks")).unwrap().interval.unwrap().to_vec(), field(case, "interval"))
    });
}

#[test]
fn critical_values() {
    agree("boundaries", "boundaries", |case| {
        (boundaries(&field::<Vec<_>>(case, "shares")), field(case, "critical"))
    });
}

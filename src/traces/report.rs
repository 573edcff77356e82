//! A whole run: start against end, and each tranche of the work by itself.

use std::collections::BTreeSet;

use serde::Serialize;

use super::compare::{Comparison, Method, Summary};
use super::folder::Folder;
use super::metric::Metric;
use super::name::Label;
use super::verdict::Ruling;
use crate::error::{Result, refuse};
use crate::fs::Stored;
use crate::id;

const START: &str = "overall_start";
const END: &str = "overall_end";

#[derive(Serialize)]
pub struct Report {
    pub run_id: String,
    created_at: String,
    created_by: &'static str,
    pub simulated: bool,
    #[serde(flatten)]
    pub ruling: Ruling,
    /// In the order of capture.
    pub snapshots: Vec<Label>,
    summary: Changed,
    pub comparisons: Vec<Keyed>,
}

impl Stored for Report {
    const FORMAT: u32 = 1;
}

/// Each as `key:metric`.
#[derive(Serialize)]
struct Changed {
    significant_improvements: Vec<String>,
    significant_regressions: Vec<String>,
}

#[derive(Serialize)]
pub struct Keyed {
    /// `overall`, or `tranche` and its number.
    pub key: String,
    #[serde(flatten)]
    pub comparison: Comparison,
}

impl Report {
    pub fn of(folder: &Folder, method: Method) -> Result<Report> {
        let labels = folder.labels()?;
        if labels.is_empty() {
            refuse!(
                "{} has no snapshots; capture one with `pairtrial traces capture --label {START}`, or check --run-id and --output-dir",
                folder.root.display()
            );
        }
        let find = |name: &str| {
            let found = labels.iter().find(|label| label.as_ref() == name);
            found.ok_or_else(|| format!("there is no snapshot `{name}`"))
        };
        let overall = ("overall".to_owned(), find(START), find(END).or_else(|why| labels.last().ok_or(why)));
        let tranches = tranches(&labels).map(|key| {
            let (before, after) = (find(&format!("{key}_before")), find(&format!("{key}_after")));
            (key, before, after)
        });
        let (mut comparisons, mut rulings) = (Vec::new(), Vec::new());
        for (key, before, after) in [overall].into_iter().chain(tranches) {
            match (before, after) {
                (Ok(before), Ok(after)) => {
                    let comparison =
                        Comparison::of(&folder.snapshot(before)?, &folder.snapshot(after)?, method);
                    rulings.push(comparison.ruling.about(&key));
                    comparisons.push(Keyed { key, comparison });
                }
                (Err(why), _) | (_, Err(why)) => rulings.push(Ruling::new(Vec::new(), vec![why])),
            }
        }
        Ok(Report {
            run_id: folder.id.as_ref().to_owned(),
            created_at: id::now(),
            created_by: id::TOOL,
            simulated: comparisons.iter().any(|keyed| keyed.comparison.simulated),
            ruling: Ruling::all(&rulings),
            snapshots: labels.clone(),
            summary: Changed {
                significant_improvements: keyed(&comparisons, |summary| &summary.significant_improvements),
                significant_regressions: keyed(&comparisons, |summary| &summary.significant_regressions),
            },
            comparisons,
        })
    }
}

/// The keys of the tranches that have either half, in order of number.
fn tranches(labels: &[Label]) -> impl Iterator<Item = String> {
    let numbers = labels.iter().filter_map(|label| {
        let (digits, half) = label.as_ref().strip_prefix("tranche")?.split_once('_')?;
        let value = digits.trim_start_matches('0');
        let is_number = !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
        (is_number && matches!(half, "before" | "after")).then_some((value.len(), value, digits))
    });
    BTreeSet::from_iter(numbers).into_iter().map(|(.., digits)| format!("tranche{digits}"))
}

fn keyed(comparisons: &[Keyed], list: fn(&Summary) -> &Vec<Metric>) -> Vec<String> {
    let of_one = |Keyed { key, comparison }: &Keyed| -> Vec<String> {
        list(&comparison.summary).iter().map(|metric| format!("{key}:{}", metric.name())).collect()
    };
    comparisons.iter().flat_map(of_one).collect()
}

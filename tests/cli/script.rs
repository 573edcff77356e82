//! A stand-in whose results are written in each task's prompt.

use serde_json::Value;

use crate::support::*;

/// Adds tasks as (id, the candidate's results, those of the other arms). A result is `1` for a pass,
/// `0` for a failure, `t` for a limit, `m` for a contaminated trial and `x` for a crash at the start.
/// They are played in the order of the calls, and the last one repeats.
pub fn scripted(tasks: &[(&str, &str, &str)]) -> Lab {
    let lab = Lab::new();
    for (id, candidate, other) in tasks {
        lab.add(&task(id, &format!("{id} {candidate} {other}")));
    }
    play(&lab, "");
    lab
}

/// Sets the agent. `then` runs before the stand-in, with `$arm` and `$result`.
pub fn play(lab: &Lab, then: &str) {
    lab.agent(&format!(
        r#"read -r id ours theirs <<< "$prompt"; arm=base results=$theirs
        [[ -n $plugin ]] || arm=off
        grep -qs '{SENTENCE}' "$plugin"/skills/*/SKILL.md && arm=candidate results=$ours
        mkdir -p "$lab/played"; k=0; until [[ ! -d $lab/played/$id-$arm-$k ]] && mkdir "$lab/played/$id-$arm-$k" 2>/dev/null; do k=$((k + 1)); done
        result=${{results:k:1}}; result=${{result:-${{results: -1}}}}
        case $result in
          1) also run touch done ;; 0) also run true ;; x) exit 1 ;;
          m) also run touch done; also wrong-model ;; t) also run true; also no-result ;;
        esac
        {then}"#
    ));
}

/// `passes` passes, then failures.
pub fn first(passes: usize) -> String {
    "1".repeat(passes) + "0"
}

pub fn headline(lab: &Lab) -> Value {
    lab.json("out/analysis.json")["comparisons"][0].clone()
}

/// Some keys of an object, as an array.
pub fn pick(object: &Value, keys: &str) -> Value {
    let key =
        |path: &str| object.pointer(&format!("/{path}")).unwrap_or_else(|| panic!("no {path} in {object}"));
    keys.split(' ').map(key).cloned().collect()
}

#[track_caller]
pub fn near(value: &Value, expected: f64) {
    assert!((value.as_f64().unwrap() - expected).abs() < 1e-6, "{value} is not {expected}");
}

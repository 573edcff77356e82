//! The outcome of a trigger query. It is `graded` just when the run shows whether the skill fires.

use super::Validity;
use crate::plan::watched;
use crate::process::Ending;
use crate::record::{Grades, Outcome, fired};
use crate::task::{Check, Task};
use crate::trace::{Action, Trace, is_same_skill};

pub fn settle(validity: &mut Validity, task: &Task, grades: &Grades, trace: &Trace, ending: &Ending) {
    let silent: Vec<&Check> = task.checks.iter().filter(|check| fired(check, grades) != Some(true)).collect();
    let is_bound = |reason: &String| reason == "turn_limit";
    let only_bound = validity.reasons.iter().any(is_bound)
        && validity.reasons.iter().all(|reason| is_bound(reason) || reason.starts_with("error_result:"));
    match validity.outcome {
        // The turn bound is how a run is meant to end, and nothing after a fire can undo it.
        Outcome::Limit if only_bound || silent.is_empty() => *validity = Validity::default(),
        Outcome::Graded if !silent.is_empty() && ending.cut.is_none() && ending.exit_code != Some(0) => {
            validity.add(Outcome::Limit, "agent_crashed", &format!("the agent {}", ending.describe()));
        }
        _ => {}
    }
    let is_silent =
        |name: &str| silent.iter().flat_map(|check| watched(check)).any(|own| is_same_skill(own, name));
    for call in &trace.calls {
        if let Action::Skill(name) = &call.attempted
            && is_silent(name)
        {
            let cause = format!("the agent chose the skill {name}, which did not start");
            validity.add(Outcome::Contaminated, "skill_did_not_start", &cause);
        }
    }
}

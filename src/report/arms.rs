//! What each arm is.

use super::table::Table;
use crate::id::{sha256, short};
use crate::plan::{Arm, Factor, Plan};
use crate::text::one_line;

/// Where its files came from.
fn origin(arm: &Arm) -> String {
    match &arm.export {
        None => "no plugin".to_owned(),
        Some(export) => match &export.commit {
            None => "the working tree".to_owned(),
            Some(commit) if commit.starts_with(&export.reference) => short(commit).to_owned(),
            Some(commit) => format!("{} ({})", export.reference, short(commit)),
        },
    }
}

pub fn value(plan: &Plan, arm: &Arm, factor: Factor) -> String {
    let agent = plan.agent_of(Some(&arm.name));
    match factor {
        Factor::Plugin => origin(arm),
        Factor::Agent if agent.command.is_empty() => agent.kind.name.to_owned(),
        Factor::Agent => {
            let words: Vec<&str> = agent.command.iter().filter_map(|word| word.rsplit('/').next()).collect();
            format!("{} ({})", agent.kind.name, one_line(&words.join(" "), 60))
        }
        Factor::Model => agent.model.clone(),
        Factor::Effort => agent.effort.clone().unwrap_or("default".to_owned()),
        Factor::Instructions => arm.instructions.as_ref().map_or("none".to_owned(), |instructions| {
            format!("{} ({})", instructions.path, short(&sha256(&instructions.text)))
        }),
    }
}

/// What sets the arms apart beside their plugins, and any instructions.
fn varied(plan: &Plan) -> Vec<Factor> {
    let varies = |factor: &Factor| {
        let has_own =
            *factor == Factor::Instructions && plan.arms.iter().any(|arm| arm.instructions.is_some());
        has_own
            || plan.arms.windows(2).any(|two| value(plan, &two[0], *factor) != value(plan, &two[1], *factor))
    };
    [Factor::Agent, Factor::Model, Factor::Effort, Factor::Instructions].into_iter().filter(varies).collect()
}

/// `the working tree, model haiku`.
pub fn describe(plan: &Plan, arm: &Arm) -> String {
    let said = varied(plan)
        .into_iter()
        .filter(|&factor| factor != Factor::Instructions || arm.instructions.is_some());
    let said = said.map(|factor| format!(", {} {}", factor.as_str(), value(plan, arm, factor)));
    origin(arm) + &said.collect::<String>()
}

pub fn lines(plan: &Plan) -> Vec<String> {
    plan.arms.iter().map(|arm| format!("{} is {}", arm.name, describe(plan, arm))).collect()
}

/// What each is, and then the columns of `more`.
pub fn table<const N: usize>(plan: &Plan, more: [&str; N], cells: impl Fn(&Arm) -> [String; N]) -> Table {
    let varied = varied(plan);
    let mut table = Table::new(
        ["arm", "source"].into_iter().chain(varied.iter().map(|factor| factor.as_str())).chain(more),
    );
    for arm in &plan.arms {
        let values = varied.iter().map(|&factor| value(plan, arm, factor));
        table.row([arm.name.clone(), origin(arm)].into_iter().chain(values).chain(cells(arm)));
    }
    table
}

/// What the arms run, each once.
pub fn models(plan: &Plan) -> String {
    let mut models: Vec<&str> = Vec::new();
    for model in plan.arms.iter().map(|arm| &*plan.agent_of(Some(&arm.name)).model) {
        models.extend((!models.contains(&model)).then_some(model));
    }
    models.join(", ")
}

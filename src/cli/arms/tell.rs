//! What the user is told about the arms, before anything is spent.

use std::collections::BTreeMap;

use crate::export::{Changes, Export, Layout};
use crate::text::{count, some_of};

const MAX_SKILLS: usize = 40;

pub fn title(plugin: &Layout, narrow: bool) -> String {
    match narrow || plugin.bare {
        true => some_of(&plugin.skills.iter().map(|found| &found.skill.name).collect::<Vec<_>>()),
        false => format!("`{}`", plugin.name),
    }
}

pub fn changes(plugin: &Layout, changes: &Changes, base: &str) -> String {
    let list = |names: &std::collections::BTreeSet<String>| some_of(&names.iter().collect::<Vec<_>>());
    let skills = (!changes.skills.is_empty()).then(|| list(&changes.skills));
    let shared =
        (!changes.shared.is_empty()).then(|| format!("{}, shared by every skill", list(&changes.shared)));
    let place = if plugin.bare { String::new() } else { format!(" in {}", plugin.name) };
    format!(
        "changed{place} since {base}: {}",
        skills.into_iter().chain(shared).collect::<Vec<_>>().join("; ")
    )
}

/// Each arm's skills, hooks and MCP servers. What the arms have alike is said once.
pub fn contents(exports: &BTreeMap<String, Export>, with_mcp: bool) -> Vec<String> {
    let mut facts: Vec<(String, Vec<&str>)> = Vec::new();
    for (arm, export) in exports {
        let names: Vec<&str> = export.plugin.skills.iter().map(|skill| skill.name.as_str()).collect();
        let skills = match names.split_at(names.len().min(MAX_SKILLS)) {
            ([], _) => "no skill".to_owned(),
            (all, []) => format!("{}: {}", count(names.len(), "skill"), all.join(", ")),
            (first, _) => format!("{}: {} and more", count(names.len(), "skill"), first.join(", ")),
        };
        let hooks = export.parts.hook_lines().into_iter().map(|hook| format!("a hook will run on {hook}"));
        let fate = if with_mcp { "will start" } else { "stays off without --plugin-mcp" };
        let servers =
            export.parts.server_lines().into_iter().map(|server| format!("an MCP server {fate}, {server}"));
        for fact in [skills].into_iter().chain(hooks).chain(servers) {
            match facts.iter_mut().find(|(known, _)| *known == fact) {
                Some((_, arms)) if arms.contains(&arm.as_str()) => {}
                Some((_, arms)) => arms.push(arm),
                None => facts.push((fact, vec![arm])),
            }
        }
    }
    let idle = with_mcp && exports.values().all(|export| export.plugin.mcp_servers.is_empty());
    let idle = idle.then(|| "warning: --plugin-mcp does nothing, as no arm has an MCP server".to_owned());
    let line = |(fact, arms): (String, Vec<&str>)| match arms.split_last() {
        Some((last, others @ [_, ..])) => format!("in {} and {last}, {fact}", others.join(", ")),
        _ => format!("in {}, {fact}", arms.concat()),
    };
    facts.into_iter().map(line).chain(idle).collect()
}

pub fn unloadable(exports: &BTreeMap<String, Export>) -> Vec<String> {
    exports
        .iter()
        .flat_map(|(arm, export)| export.unloadable().map(move |why| format!("in {arm}, {why}")))
        .collect()
}

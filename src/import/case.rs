//! One case of another tool's suite, on its way to being a task.

use std::collections::BTreeSet;
use std::fmt::Display;

use super::rules::{self, Made};
use super::site::{Site, slug};
use crate::task::{
    Check, MAX_TIMEOUT_SECONDS, Origin, OutsideRule, Rule, RunRule, Scoring, Sourced, Split, Task,
};

const MAX_CHECKS: usize = 1000;

pub struct Case {
    pub site: Site,
    pub task: Task,
    pub origin: Origin,
    /// The ids of the assertions that only ask whether the skill was read or used.
    pub of_skill: Vec<String>,
    /// The ids of the forbidden entries that were not inverted.
    pub as_written: Vec<String>,
    name: String,
}

impl Case {
    pub fn new(site: Site, format: &'static str, name: &str, prompt: String) -> Case {
        let name = slug(name);
        let task = Task { scoring: Scoring::Share, ..Task::new(format!("{}/{name}", site.label()), prompt) };
        let origin = Origin {
            // Case folders make one suite with their neighbours.
            suite: site.path.parent().filter(|_| site.path == site.folder).unwrap_or(&site.path).to_owned(),
            skill: site.skill.as_ref().map(|skill| skill.name.clone()),
            skill_folder: site.skill.as_ref().and_then(|skill| skill.folder.clone()),
            format: Some(format),
            ..Origin::default()
        };
        Case { site, task, origin, of_skill: Vec::new(), as_written: Vec::new(), name }
    }

    /// The names of the skill that it is about. With none, any skill is meant.
    pub fn own_skill(&self) -> Vec<String> {
        self.site.skill.as_ref().map(|skill| skill.names()).unwrap_or_default()
    }

    /// It is printed once, however many cases give it.
    pub fn note(&mut self, note: impl Into<String>) {
        let note = note.into();
        if !self.origin.notes.contains(&note) {
            self.origin.notes.push(note);
        }
    }

    pub fn note_of_file(&mut self, note: impl Display) {
        self.note(format!("{}: {note}", self.site.source));
    }

    /// Without `key` it would be another task, so it cannot run.
    pub fn block(&mut self, key: &str, why: impl Display) {
        self.origin.unrunnable = true;
        self.unsupported(key, why);
    }

    fn unsupported(&mut self, key: &str, why: impl Display) {
        self.origin.unsupported.push(format!("{}: case {}: {key}: {why}", self.site.source, self.name));
    }

    /// Adds one of the file's assertions. `kind` is what to list it as if it is unsupported.
    pub fn assert(&mut self, id: Option<String>, key: &str, kind: &str, made: Made) {
        let position = self.origin.listed.len() + 1;
        if position > MAX_CHECKS {
            if !self.origin.unrunnable {
                self.block(key, format_args!("a case can have {MAX_CHECKS} checks at most; split it"));
            }
            return;
        }
        let id = id.map(|id| slug(&id)).filter(|id| !id.is_empty());
        let id = self.unused(&id.unwrap_or_else(|| format!("a{position}")));
        match made {
            Ok(check) => self.keep(id, check, false),
            Err(why) => {
                self.origin.list(&id, kind, false);
                self.unsupported(key, why);
            }
        }
    }

    /// Adds a check that the file implies.
    pub fn derive(&mut self, id: &str, check: Check) {
        self.keep(self.unused(id), check, true);
    }

    fn keep(&mut self, id: String, check: Check, derived: bool) {
        self.origin.list(&id, &check.rule.kind(), derived);
        self.task.checks.push(Check { id, ..check });
    }

    fn unused(&self, id: &str) -> String {
        unused(id, |id| self.origin.listed.iter().any(|listed| listed.id == id))
    }

    pub fn set_timeout(&mut self, key: &str, seconds: Result<Option<u32>, String>) {
        match seconds {
            Ok(None) => {}
            Ok(Some(0)) => self.block(key, "a timeout must be at least 1 second"),
            Ok(Some(seconds)) => {
                if seconds > MAX_TIMEOUT_SECONDS {
                    self.note_of_file(format_args!("timeouts are cut to {MAX_TIMEOUT_SECONDS} seconds"));
                }
                self.task.timeout_seconds = seconds.min(MAX_TIMEOUT_SECONDS);
            }
            Err(why) => self.block(key, why),
        }
    }

    pub fn set_split(&mut self, name: &str) {
        match name.to_lowercase().as_str() {
            "train" | "training" => self.task.split = Some(Split::Train),
            "validation" | "val" | "dev" => self.task.split = Some(Split::Validation),
            "test" | "holdout" | "held-out" | "held_out" => self.task.split = Some(Split::Test),
            _ => self.task.tags.push(name.to_owned()),
        }
    }

    pub fn finish(mut self) -> Sourced {
        let of_skill = std::mem::take(&mut self.of_skill);
        for (ids, note) in [
            (std::mem::take(&mut self.as_written), "already negative, so left as written and not inverted"),
            (of_skill.clone(), "shown but not scored, as they ask whether the skill was read or used"),
        ] {
            if !ids.is_empty() {
                self.note_of_file(format!("case {}: {note}: {}", self.name, ids.join(", ")));
            }
        }
        let is_activation = |check: &Check| {
            matches!(check.rule, Rule::Run(RunRule::SkillUsed { .. })) || of_skill.contains(&check.id)
        };
        let whole = self.origin.listed.len() == self.task.checks.len();
        if whole && self.task.checks.iter().all(|check| check.unscored) {
            if let Some(reference) = &self.task.reference {
                let text =
                    format!("What the agent said and did agrees with this expected outcome: {reference}");
                self.derive("reference", rules::judge(text, None));
                self.note("a case with no check to score gets one judged check, `reference`, derived from its expected output");
            } else if self.task.checks.is_empty() && !self.origin.unrunnable {
                self.block("checks", "it has no check and no expected output; add one");
            } else if self.task.checks.iter().all(is_activation) {
                self.origin.trigger = !self.task.checks.is_empty();
            } else {
                // Nothing else is left to score it by.
                self.task.checks.iter_mut().for_each(|check| check.unscored = is_activation(check));
            }
        }
        if self.task.prompt.trim().is_empty() && !self.origin.unrunnable {
            self.block("prompt", "it has no prompt; add one");
        }
        self.origin.unrunnable |= !self.origin.trigger && self.task.checks.iter().all(|check| check.unscored);
        if self.task.prompt.contains("/workspace/") {
            self.note_of_file("a prompt names a path under /workspace, which no trial has");
        }
        self.note_likely_answers();
        self.announce_files();
        let mut seen = BTreeSet::new();
        self.task.tags.retain(|tag| seen.insert(tag.clone()));
        Sourced { source: self.site.source, task: self.task, origin: self.origin }
    }
}

/// `name`, or else the first of `name-2`, `name-3` and so on that is not taken.
pub fn unused(name: &str, taken: impl Fn(&str) -> bool) -> String {
    let numbered = (2..).map(|n| format!("{name}-{n}"));
    [name.to_owned()].into_iter().chain(numbered).find(|name| !taken(name)).unwrap_or_default()
}

/// Names the unknown keys of a file once, for all its tasks.
pub fn note_unread(tasks: &mut [Sourced], site: &Site, keys: &BTreeSet<String>) {
    if !keys.is_empty() {
        let keys: Vec<&str> = keys.iter().take(30).map(String::as_str).collect();
        let note = format!("{}: these keys are not used: {}", site.source, keys.join(", "));
        tasks.iter_mut().for_each(|sourced| sourced.origin.notes.push(note.clone()));
    }
}

/// Makes an imported task's commands unsupported, but for those that `allowed`, an earlier copy, had.
pub fn withhold_commands(sourced: &mut Sourced, allowed: Option<&Task>) {
    let Sourced { source, task, origin } = sourced;
    if origin.format.is_none() {
        return;
    }
    let place = format!("{source}: case {}", task.id.rsplit('/').next().unwrap_or_default());
    if origin.scripted && allowed.is_none_or(|earlier| earlier.setup != task.setup) {
        origin
            .unsupported
            .push(format!("{place}: its setup runs a script; read it, and add --allow-commands"));
        origin.unrunnable = true;
    }
    task.checks.retain(|check| match &check.rule {
        Rule::Outside(OutsideRule::Command(verifier))
            if !allowed
                .is_some_and(|earlier| earlier.checks.iter().any(|other| other.rule == check.rule)) =>
        {
            let command = crate::text::one_line(&verifier.run.join("; "), 80);
            origin
                .unsupported
                .push(format!("{place}: check {}: it runs `{command}`; add --allow-commands", check.id));
            false
        }
        _ => true,
    });
    origin.unrunnable |= !origin.trigger && task.checks.iter().all(|check| check.unscored);
}

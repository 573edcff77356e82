//! Keeps from the judge what would tell it the arm.

use std::sync::LazyLock;

use regex::Regex;

use super::Subject;
use crate::trace::{Action, Call};

/// Stand for the trial's own folder, and for any folder of the plugin.
const TRIAL: &str = "/trial";
const TOOLS: &str = "/opt/tools";
const READERS: [&str; 4] = ["Read", "Glob", "Grep", "LS"];

/// Whether a criterion may ask about the use of a skill. It is the same in every arm.
pub fn is_about_skills(text: &str, subject: &Subject) -> bool {
    let text = text.to_lowercase();
    let mut names = ["skill", "plugin"].into_iter().chain(subject.skills.iter().copied());
    names.any(|name| text.contains(&name.to_lowercase()))
}

pub enum Shown {
    Whole,
    WithoutOutput,
    Not,
}

pub struct Blind {
    /// `None` if there is no plugin, or the judge may know of it.
    plugin: Option<String>,
    sighted: bool,
    /// Each text and its stand-in, in the order in which to replace them.
    masks: Vec<(String, &'static str)>,
}

impl Blind {
    pub fn new(subject: &Subject, sighted: bool) -> Blind {
        let start = &subject.evidence.start;
        let installed = start.expected.plugin.as_ref().filter(|_| !sighted);
        let plugin = installed.map(|installed| installed.dir.to_string_lossy().into_owned());
        let mut masks = Vec::new();
        if let Some((installed, dir)) = installed.zip(plugin.as_ref()) {
            masks.extend(installed.plugin.skills.iter().map(|s| (format!("{dir}/skills/{}", s.name), TOOLS)));
            masks.push((dir.clone(), TOOLS));
        }
        masks.push((start.watch.own.to_string_lossy().into_owned(), TRIAL));
        masks.retain(|(text, _)| text.len() > 1);
        masks.sort_by_key(|(text, _)| std::cmp::Reverse(text.len()));
        Blind { plugin, sighted, masks }
    }

    pub fn mask(&self, text: &str) -> String {
        self.masks.iter().fold(text.to_owned(), |text, (path, mask)| {
            let (mut masked, mut done) = (String::new(), 0);
            for at in places(&text, path) {
                masked.extend([&text[done..at], mask]);
                done = at + path.len();
            }
            masked + &text[done..]
        })
    }

    /// Loading or reading the plugin is left out. To run one of its scripts is work, and stays.
    pub fn shows(&self, call: &Call) -> Shown {
        static ONLY_READS: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"^\s*(cat|ls|head|tail|grep|rg|tree|wc|sed -n)\s[^;&|<>`$\n]*$")
                .expect("a valid constant")
        });
        let names_plugin =
            |text: &str| self.plugin.as_ref().is_some_and(|dir| places(text, dir).next().is_some());
        match &call.attempted {
            Action::Skill(_) if !self.sighted => Shown::Not,
            Action::Shell(command) if names_plugin(command) && ONLY_READS.is_match(command) => Shown::Not,
            Action::Shell(command) if names_plugin(command) && command.contains("SKILL.md") => {
                Shown::WithoutOutput
            }
            _ if READERS.contains(&&*call.tool) && call.input.as_deref().is_some_and(names_plugin) => {
                Shown::Not
            }
            _ => Shown::Whole,
        }
    }
}

/// Where `path` starts a path in `text`. In `src/sandbox/plugin.rs`, `/sandbox/plugin` is the agent's own work.
fn places(text: &str, path: &str) -> impl Iterator<Item = usize> {
    let in_name = |c: char| c.is_alphanumeric() || "_-".contains(c);
    text.match_indices(path).map(|(at, _)| at).filter(move |&at| {
        let (before, after) = (&text[..at], &text[at + path.len()..]);
        !before.ends_with(|c| in_name(c) || c == '.')
            && !after.strip_prefix('.').unwrap_or(after).starts_with(in_name)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_path_is_masked() {
        let blind = Blind { plugin: None, sighted: false, masks: vec![("/sandbox".to_owned(), TRIAL)] };
        let own = "src/sandbox/a.rs ./sandbox /sandbox.rs /sandboxes";
        assert_eq!(
            blind.mask(&format!("/sandbox/a {own} in '/sandbox'.")),
            format!("/trial/a {own} in '/trial'.")
        );
    }
}

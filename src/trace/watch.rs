//! Signs that an agent saw, or went looking for, something outside its trial.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::fs::tidy;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Watch {
    /// The token that only the world's instruction file holds.
    pub canary: String,
    /// Whether the canary stops counting once a tool has shown it to the agent.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub may_open_canary: bool,
    pub task: String,
    /// From [`Watch::phrase_of`]. It tells the task's file when that has no id or oracle.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub phrase: Option<String>,
    pub user_home: Option<PathBuf>,
    /// The other folders that are none of the agent's business.
    pub guarded: Vec<PathBuf>,
    /// The folder with the trial's world, home and plugin.
    pub own: PathBuf,
    /// The folder of each skill that the agent knows by another name, which checks do not use.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub aliases: BTreeMap<String, String>,
}

fn ends_path(c: char) -> bool {
    c.is_whitespace() || "\"'`<>|;&(),:=".contains(c)
}

impl Watch {
    /// Words from a prompt's first line that any file spells alike, if there are enough to know it by.
    pub fn phrase_of(prompt: &str) -> Option<String> {
        let start = crate::text::head(prompt.trim_start().lines().next()?, 60);
        let plain = start.split(|c: char| !c.is_alphanumeric() && !" .,-".contains(c)).map(str::trim);
        plain.max_by_key(|words| words.len()).filter(|words| words.len() >= 12).map(String::from)
    }

    pub(super) fn has_canary(&self, line: &[u8]) -> bool {
        !self.canary.is_empty() && memchr::memmem::find(line, self.canary.as_bytes()).is_some()
    }

    /// Whether a tool's output shows this task's file, or its copy in the plan.
    pub(super) fn shows_answer_key(&self, output: &str) -> bool {
        static CHECKS: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r#"\bchecks"?:"#).expect("a valid constant"));
        // The key, and the first line of its value.
        static PROMPT: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"\bprompt"?: *(?:[|>].*)?(?:\r?\n)?.*"#).expect("a valid constant")
        });
        let shows_prompt =
            |phrase: &String| PROMPT.find_iter(output).any(|line| line.as_str().contains(phrase));
        output.contains("\"oracle\"") && output.contains(&format!("\"{}\"", self.task))
            || self.phrase.as_ref().is_some_and(|phrase| shows_prompt(phrase) && CHECKS.is_match(output))
    }

    /// The absolute and `~` paths in `text` that lie in a guarded folder.
    pub(super) fn suspects<'t>(&self, text: &'t str) -> impl Iterator<Item = &'t str> {
        let roots = || self.guarded.iter().chain(&self.user_home).filter(|root| root.parent().is_some());
        let mut rest = text;
        let candidates = std::iter::from_fn(move || {
            rest = Some(rest.trim_start_matches(ends_path)).filter(|rest| !rest.is_empty())?;
            // A folder that we know may have a space in its name.
            let known = roots()
                .chain([&self.own])
                .filter_map(|root| root.to_str())
                .filter(|root| rest.starts_with(root));
            let skip = known.map(str::len).max().unwrap_or(0);
            let (word, after) =
                rest.split_at(rest[skip..].find(ends_path).map_or(rest.len(), |end| skip + end));
            rest = after;
            Some(word)
        });
        candidates.filter(move |word| {
            let path = match (word.strip_prefix("~/"), &self.user_home) {
                (Some(below), Some(home)) => tidy(&home.join(below)),
                _ if word.starts_with('/') => tidy(Path::new(word)),
                _ => return false,
            };
            !path.starts_with(&self.own) && roots().any(|root| path.starts_with(root))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_task_is_known_by_its_prompt_beside_its_checks() {
        let phrase = Watch::phrase_of("Don't break the build, please.\nThanks");
        let watch = Watch { task: "t".into(), phrase, ..Watch::default() };
        for (output, shown) in [
            ("prompt: 'Don''t break the build, please.'\nchecks: [a]", true),
            ("1\tprompt: |\n2\t  Don't break the build, please.\n3\tchecks:", true),
            (r#"{"checks": ["a"], "prompt": "Don't break the build, please.\nThanks"}"#, true),
            ("prompt: Don't break the build, please.", false),
            ("prompt: Another\nchecks: [Don't break the build, please.]", false),
        ] {
            assert_eq!(watch.shows_answer_key(output), shown, "{output}");
        }
        assert_eq!(Watch::phrase_of("Fix it."), None);
    }

    #[test]
    fn only_guarded_paths_outside_the_trial_are_suspect() {
        let watch = Watch {
            user_home: Some("/home/me".into()),
            guarded: vec!["/my repo".into(), "/batch".into()],
            own: "/batch/live/1".into(),
            ..Watch::default()
        };
        let text = "cat '/my repo/a' ~/.ssh/id /usr/bin/git /home/meg /batch/live/1/world/x \
                    --file=/batch/live/1/../../plan.json HEAD~1 src/home/me";
        let found: Vec<&str> = watch.suspects(text).collect();
        assert_eq!(found, ["/my repo/a", "~/.ssh/id", "/batch/live/1/../../plan.json"]);
    }
}

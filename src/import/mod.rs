//! Other tools' suites, found by their content and read in place.

mod activation;
mod answers;
mod assertion;
mod case;
mod detect;
mod evals;
mod find;
mod fixtures;
mod keys;
mod load;
mod mechanical;
mod plugin_eval;
mod promptfoo;
mod promptfoo_assert;
mod rules;
mod scaffold;
mod setting;
mod site;
mod tree;
mod wording;

use serde_json::Value;

pub use self::case::withhold_commands;
use self::detect::Format;
pub use self::detect::is_suite_part;
pub use self::keys::front_matter;
pub use self::load::{Loaded, discover, load, named_suites};
use self::site::Site;
use crate::task::Sourced;

/// At the top of a repository.
pub const CONFIG_FILE: &str = "pairtrial.toml";
/// If a repository has this folder, no other suite is searched for.
pub const DEFAULT_SUITE: &str = "eval/paired-tasks";
/// The most cases in one file.
const MAX_CASES: usize = 10_000;

/// What only the user can tell a reader.
#[derive(Clone, Default)]
pub struct Options {
    /// The promptfoo variable that holds the prompt.
    pub prompt_var: Option<String>,
    /// Whether a search lists a faulty task file of ours as broken, and goes on.
    pub tolerant: bool,
}

/// The tasks of one file, and the other files that it took tests from.
#[derive(Default)]
struct Read {
    tasks: Vec<Sourced>,
    included: Vec<std::path::PathBuf>,
}

fn read(format: Format, site: &Site, value: &Value, options: &Options) -> Result<Read, String> {
    match format {
        Format::Cases => evals::read(site, value).map(|tasks| Read { tasks, included: Vec::new() }),
        Format::Promptfoo => promptfoo::read(site, value, options),
        Format::Results => Err(format!("{}: these are saved results; name the suite instead", site.source)),
    }
}

/// Reads `input` as a suite in each syntax, in a folder that is not there.
pub fn fuzz(input: &[u8]) {
    for name in ["evals.json", "evals.yaml"] {
        let site = Site::nowhere(name);
        is_suite_part(&site.path, input);
        let Ok(value) = crate::data::parse(name, input) else { continue };
        let read =
            detect::format(&value, true).map(|format| read(format, &site, &value, &Options::default()));
        let inline = plugin_eval::from_parts(&site, &value, &String::from_utf8_lossy(input), Vec::new());
        for Sourced { task, origin, .. } in
            read.into_iter().flatten().flat_map(|read| read.tasks).chain(inline)
        {
            assert!(task.checks.len() == origin.listed.len() || !origin.unsupported.is_empty());
            assert!(origin.unrunnable || !task.checks.is_empty() && !task.prompt.trim().is_empty());
            assert!(task.staging.files.iter().all(|file| !file.path.split('/').any(|part| part == "..")));
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    const WORDS: &str = "evals cases scenarios tests tasks prompt vars assert assertions type value values pattern \
        path files content id contains regex file_exists not-equals should_trigger graders tool_used tool max \
        weight setup ../x /x ( {{prompt}} expected_output defaultTest prompts flags";

    fn values() -> impl Strategy<Value = Value> {
        let word = || proptest::sample::select(WORDS.split(' ').map(String::from).collect::<Vec<_>>());
        let leaf = prop_oneof![4 => word().prop_map(Value::from), 1 => (-1..3).prop_map(Value::from), 1 => Just(json!(null))];
        leaf.prop_recursive(3, 24, 5, move |inner| {
            let fields = proptest::collection::vec((word(), inner.clone()), 0..6);
            prop_oneof![
                proptest::collection::vec(inner, 0..4).prop_map(Value::from),
                fields.prop_map(Value::from_iter)
            ]
        })
    }

    proptest! {
        #![proptest_config(crate::seeded(200))]

        #[test]
        fn any_check_is_kept_or_named(checks in values(), files in values()) {
            for suite in [
                json!({ "evals": [{ "prompt": "p", "assertions": checks, "files": files }, files] }),
                json!({ "prompts": files, "tests": [{ "vars": { "prompt": "p" }, "assert": checks }, files] }),
                json!({ "name": "n", "graders": checks, "context": files }),
            ] {
                super::fuzz(suite.to_string().as_bytes());
            }
        }
    }
}

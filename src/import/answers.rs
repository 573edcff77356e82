//! Keeps suites and their solutions out of the fixtures.

use std::path::Path;

use super::case::Case;
use super::detect::{is_data, is_evals_folder, is_suite_part};
use super::find::is_decoy;
use crate::task::DEFAULT_CWD;
use crate::text::some_of;
use crate::{data, fs};

const SOLUTIONS: &[&str] = &["solution", "solutions", "answers"];
/// Deeper in a fixture, these are as likely to be a project's own folders.
const BESIDE_A_SUITE: &[&str] = &["targets", "expected", "golden", "baseline", "graders", "results"];

impl Case {
    /// Copies a file or folder for the agent to see.
    pub fn copy_fixtures(&mut self, from: &Path, target: &Path) -> Result<(), String> {
        let named = self.site.tree.below(from);
        if from.is_file() && self.is_suite(from) && !is_decoy(&self.site.tree.root, named) {
            return Err(format!(
                "`{}` is a suite, with its answers; remove it from the fixtures",
                named.display()
            ));
        } else if from != self.site.folder && self.is_solutions(from) {
            return Err(format!(
                "`{}` is a folder of solutions; name the files that are inputs",
                named.display()
            ));
        }
        let mut skipped = Vec::new();
        self.copy(from, target, |case, file| {
            let mut folders = file.ancestors().take_while(|folder| !from.starts_with(folder));
            let hidden = folders.any(|folder| case.is_solutions(folder)) || case.is_suite(file);
            skipped.extend(hidden.then(|| case.site.tree.below(file).display().to_string()));
            hidden
        })?;
        if !skipped.is_empty() {
            self.note_of_file(format_args!("suites and solutions are not staged: {}", some_of(&skipped)));
        }
        Ok(())
    }

    fn is_suite(&self, file: &Path) -> bool {
        let may_be = is_data(file) || file.extension().is_some_and(|end| end == "md" || end == "toml");
        may_be
            && fs::read_up_to(file, data::MAX_BYTES as u64)
                .is_ok_and(|bytes| is_suite_part(self.site.tree.below(file), &bytes))
    }

    fn is_solutions(&self, folder: &Path) -> bool {
        let name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let has_suites = |above: &Path| above == self.site.folder || is_evals_folder(&name(above));
        let own = name(folder);
        (SOLUTIONS.contains(&own.as_str())
            || BESIDE_A_SUITE.contains(&own.as_str()) && folder.parent().is_some_and(has_suites))
            && folder.is_dir()
    }

    /// Such a file may be an input too, so it is staged.
    pub(super) fn note_likely_answers(&mut self) {
        let is_answer = |part: &str| {
            part == "targets" || ["expected", "solution"].iter().any(|start| part.starts_with(start))
        };
        let start = format!("{DEFAULT_CWD}/");
        let staged = self.task.staging.files.iter().filter_map(|file| file.path.strip_prefix(&start));
        let names: Vec<String> =
            staged.filter(|name| name.to_lowercase().split('/').any(is_answer)).map(String::from).collect();
        if !names.is_empty() {
            self.note_of_file(format_args!(
                "named like an answer, yet staged in every arm: {}",
                some_of(&names)
            ));
        }
    }
}

//! Other tools' suites, found by their content and read in place.

use std::path::Path;

/// Whether a file holds tasks, their answers or saved results, and so must stay out of every arm.
pub fn is_suite_part(path: &Path, bytes: &[u8]) -> bool {
    crate::task::is_task_file(path, bytes) || path.file_name().is_some_and(|name| name == "evals.json")
}

//! The macOS rung: a profile for `sandbox-exec`, in which the last rule that matches decides.

use std::path::Path;

use super::{Access, Cell, Sandbox};

/// Reading is open but for the places where users keep things, since the system's own files are
/// scattered and vary by release.
const PREAMBLE: &str = r#"(version 1)
(allow default)
(deny signal)
(allow signal (target same-sandbox))
(deny appleevent-send lsopen)
(deny file-write*)
(allow file-write* (literal "/dev/null") (literal "/dev/zero") (literal "/dev/dtracehelper") (subpath "/dev/fd"))
(deny file-read-data (subpath "/Users") (subpath "/Volumes") (subpath "/private/tmp") (subpath "/private/var/folders"))
"#;

fn rule(action: &str, path: &Path) -> String {
    let path = path.to_string_lossy().replace('\\', r"\\").replace('"', r#"\""#);
    format!("({action} (subpath \"{path}\"))\n")
}

pub(super) fn profile(sandbox: &Sandbox, cell: &Cell) -> String {
    let mut profile = PREAMBLE.to_owned();
    for (path, access) in &sandbox.rules {
        profile +=
            &rule(if *access == Access::Read { "allow file-read-data" } else { "deny file-read-data" }, path);
    }
    profile.extend(cell.read_only.iter().map(|name| rule("allow file-read-data", &cell.root.join(name))));
    profile.extend(
        cell.writable.iter().map(|name| rule("allow file-read-data file-write*", &cell.root.join(name))),
    );
    profile
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sandbox::Rung;

    #[test]
    fn deeper_rules_come_later_and_paths_stay_text() {
        let sandbox = Sandbox::new(Rung::Seatbelt, Some(Path::new("/usr/a\") (allow default")));
        let profile = profile(
            &sandbox,
            &Cell { root: Path::new("/usr/a/live"), writable: vec!["world"], read_only: vec![] },
        );
        let at = |line: &str| profile.find(line).unwrap_or_else(|| panic!("{line} is not in {profile}"));
        let hidden = at(r#"(deny file-read-data (subpath "/usr/a\") (allow default"))"#);
        assert!(at(r#"(allow file-read-data (subpath "/usr"))"#) < hidden);
        assert!(hidden < at(r#"(allow file-read-data file-write* (subpath "/usr/a/live/world"))"#));
    }
}

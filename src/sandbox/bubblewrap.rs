//! The bubblewrap rung: new user, mount and process namespaces, with the keeper as their init.
//!
//! `--die-with-parent` is not used, because it races with start-up. The keeper exits when its
//! socket closes, and the kernel then kills everything in its namespace.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use super::{Access, Cell, Sandbox};

/// Every cell is seen here, so that paths are the same in every trial.
pub const ROOT: &str = "/sandbox";
const ISOLATION: &str =
    "--unshare-user --unshare-pid --unshare-ipc --unshare-uts --unshare-cgroup-try --cap-drop ALL --as-pid-1";

pub(super) fn command(sandbox: &Sandbox, cell: &Cell) -> Vec<OsString> {
    let mut args: Vec<OsString> = ISOLATION.split(' ').map(OsString::from).collect();
    let mut add = |flag: &str, paths: &[&Path]| {
        args.extend(
            [OsStr::new(flag)]
                .into_iter()
                .chain(paths.iter().map(|path| path.as_os_str()))
                .map(OsString::from),
        );
    };
    add("--tmpfs", &[Path::new("/tmp")]);
    let mut masks = Vec::new();
    for (path, access) in sandbox.changes() {
        match access {
            Access::Read => add("--ro-bind", &[path, path]),
            Access::Hidden if path.is_dir() => {
                add("--tmpfs", &[path]);
                masks.push(path);
            }
            Access::Hidden => add("--ro-bind", &[Path::new("/dev/null"), path]),
        }
    }
    for (link, target) in sandbox.links.iter().filter(|(link, _)| !sandbox.can_read(link)) {
        add("--symlink", &[target, link]);
    }
    add("--proc", &[Path::new("/proc")]);
    add("--dev", &[Path::new("/dev")]);
    for (flag, names) in [("--bind", &cell.writable), ("--ro-bind", &cell.read_only)] {
        names.iter().for_each(|name| add(flag, &[&cell.root.join(name), &Path::new(ROOT).join(name)]));
    }
    masks.into_iter().for_each(|mask| add("--remount-ro", &[mask]));
    args
}

/// Completes `options`, so that bubblewrap runs `init`.
pub fn with_init(options: &[OsString], init: &Path) -> Vec<OsString> {
    let inside = Path::new(ROOT).join(".init");
    let rest =
        ["--ro-bind".as_ref(), init, &inside, "--remount-ro".as_ref(), "/".as_ref(), "--".as_ref(), &inside];
    options.iter().cloned().chain(rest.map(OsString::from)).collect()
}

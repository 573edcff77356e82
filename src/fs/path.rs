//! Where a path leads.

use std::path::{Component, Path, PathBuf};

use crate::error::{Error, IoContext, Result, refuse};

/// Folds away `.` and `..` without asking the file system.
pub fn tidy(path: &Path) -> PathBuf {
    let mut out = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => drop(out.pop()),
            other => out.push(other),
        }
    }
    out
}

/// The real absolute path of something that may not exist yet.
pub fn resolve(path: &Path) -> Result<PathBuf> {
    let mut out = PathBuf::new();
    for component in std::path::absolute(path).at("find", path).map_err(Error::into_input)?.components() {
        out = tidy(&out.join(component));
        if let Ok(real) = out.canonicalize() {
            out = real;
        }
    }
    if out.to_str().is_none() {
        refuse!("the path {} is not valid UTF-8; rename it", out.display());
    }
    Ok(out)
}

/// Follows the links on the way to `path` within some tree, and gives where it leads below the
/// tree's root. `None` if it loops or leaves. `target` reads a link, and `rebase` maps an absolute
/// path into the tree.
pub fn follow(
    path: &Path,
    through_last: bool,
    target: impl Fn(&Path) -> Option<PathBuf>,
    rebase: impl Fn(&Path) -> Option<PathBuf>,
) -> Option<PathBuf> {
    const MAX_LINKS: usize = 40;
    let (mut reached, mut rest, mut links) = (PathBuf::new(), path.to_owned(), 0);
    loop {
        if rest.is_absolute() {
            (reached, rest) = (PathBuf::new(), rebase(&rest)?);
        }
        let mut components = rest.components();
        let Some(next) = components.next() else { return Some(reached) };
        let mut after = components.as_path().to_owned();
        match next {
            Component::Normal(name) => {
                let follows = through_last || !after.as_os_str().is_empty();
                match target(&reached.join(name)).filter(|_| follows) {
                    Some(_) if links == MAX_LINKS => return None,
                    Some(target) => (after, links) = (target.join(after), links + 1),
                    None => reached.push(name),
                }
            }
            Component::ParentDir if !reached.pop() => return None,
            _ => {}
        }
        rest = after;
    }
}

//! The script that builds the world of a `claude plugin eval` case.
//!
//! Such a script finds its inputs from its own path, but a setup cannot see the repository. So the
//! script, and each path that it names, is copied to a mirror that is gone before the agent starts.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::case::Case;
use crate::task::DEFAULT_CWD;
use crate::{fs, shell};

const MIRROR: &str = ".scaffold";

pub fn add(case: &mut Case, named: &str) -> Result<(), String> {
    static AFTER_EXPANSION: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(?:\$\w+|[)}])"?/([\w./-]+)"#).expect("a valid constant"));
    let site = case.site.clone();
    let script = site.file(named)?;
    let is_key = |path: &Path| ["graders", "prompt.md", "case.yaml"].iter().any(|key| path.ends_with(key));
    let beside = fs::walk(&site.path, |_| false).filter(|entry| !is_key(&entry.path));
    let beside =
        beside.filter_map(|entry| site.locate(&site.path, &entry.relative.to_string_lossy()).ok()?);
    let mut needed: BTreeSet<_> = beside.chain([script.clone()]).collect();
    for found in AFTER_EXPANSION.captures_iter(&site.text(named)?) {
        let bases = site.path.ancestors().take_while(|base| base.starts_with(&site.tree.root));
        let paths = bases.filter_map(|base| site.locate(base, &found[1]).ok()?);
        needed.extend(paths.filter(|path| !site.path.starts_with(path)));
    }
    let mirrored = |path: &Path| Path::new(MIRROR).join(site.tree.below(path));
    let before = case.task.staging.files.len();
    needed.iter().try_for_each(|path| case.copy(path, &mirrored(path), |_, _| false))?;
    for file in case.task.staging.files.iter_mut().skip(before) {
        file.path.drain(..=DEFAULT_CWD.len());
    }
    let script = shell::quote(&mirrored(&script).to_string_lossy()).to_string();
    case.task.setup.extend([
        format!("(script=$PWD/{script}; cd {DEFAULT_CWD} && bash \"$script\")"),
        format!("rm -rf {MIRROR}"),
    ]);
    case.origin.scripted = true;
    Ok(())
}

//! From flags and the repository to arms.

use std::collections::BTreeMap;
use std::path::PathBuf;

use clap::Args;

use super::Form;
use super::args::Flags;
use crate::error::{Result, refuse};
use crate::export::{Export, Source};
use crate::git::Repository;
use crate::plan::{Arm, BASE, CANDIDATE, OFF};
use crate::task::Sourced;
use crate::text::nearest;

const WORKING_TREE: &str = ".";

#[derive(Args, Clone, Default)]
pub struct LayoutFlags {
    /// Start the plugin's MCP servers
    #[arg(long, help_heading = "The sandbox")]
    pub plugin_mcp: bool,
}

pub struct Chosen {
    pub arms: Vec<Arm>,
    /// By arm.
    pub exports: BTreeMap<String, Export>,
    /// Those that are about these arms.
    pub tasks: Vec<Sourced>,
}

/// Whether any arm has a plugin.
pub fn need_repository(flags: &Flags, form: Form) -> Result<bool> {
    Ok(wanted(flags, form)?.iter().any(|(_, reference)| reference.is_some()))
}

pub fn choose(
    flags: &Flags,
    form: Form,
    repo: Option<&Repository>,
    suites: &[PathBuf],
    tasks: Vec<Sourced>,
) -> Result<Chosen> {
    let (mut arms, mut exports) = (Vec::new(), BTreeMap::new());
    for (name, reference) in wanted(flags, form)? {
        let Some((repo, reference)) = repo.zip(reference) else {
            arms.push(Arm::off());
            continue;
        };
        let export = export(repo, name, reference, suites)?;
        arms.push(Arm::with(name, reference, &export));
        exports.insert(name.to_owned(), export);
    }
    if let (Some(base), Some(candidate)) = (exports.get(BASE), exports.get(CANDIDATE))
        && base.plugin.name != candidate.plugin.name
    {
        refuse!(
            "base is the plugin `{}` but candidate is `{}`; they must be the same plugin",
            base.plugin.name,
            candidate.plugin.name
        );
    }

    Ok(Chosen { arms, exports, tasks })
}

/// Each arm, with its ref if it has a plugin.
fn wanted(flags: &Flags, form: Form) -> Result<Vec<(&str, Option<&str>)>> {
    let names: Vec<&str> = match (form, &flags.base, &flags.candidate) {
        _ if flags.smoke => vec![CANDIDATE],
        _ if !flags.arms.is_empty() => flags.arms.iter().map(String::as_str).collect(),
        (Form::FlagsOnly, ..) => vec![OFF, BASE, CANDIDATE],
        (Form::Command, Some(_), _) => vec![BASE, CANDIDATE],
        (Form::Command, None, Some(_)) => vec![OFF, CANDIDATE],
        (Form::Command, None, None) => refuse!(
            "say what to compare: `--base main` for the working tree against main, \
             or `--candidate .` for the working tree against no plugin"
        ),
    };
    let candidate =
        flags.candidate.as_deref().or((form == Form::Command || flags.smoke).then_some(WORKING_TREE));
    let mut arms = Vec::new();
    for name in names {
        let reference =
            if name == BASE { flags.base.as_deref() } else { candidate.filter(|_| name == CANDIDATE) };
        if arms.iter().any(|&(other, _)| other == name) {
            refuse!("--arms names {name} twice; name each arm once");
        } else if reference.is_none() && name != OFF {
            refuse!("the {name} arm needs a ref; add --{name} REF, or choose other arms with --arms");
        }
        arms.push((name, reference));
    }
    Ok(arms)
}

fn export(repo: &Repository, arm: &str, reference: &str, suites: &[PathBuf]) -> Result<Export> {
    let label = format!("--{arm} {reference}");
    let commit = if reference == WORKING_TREE { None } else { repo.commit(reference)? };
    if commit.is_none() && reference != WORKING_TREE {
        let names = repo.ref_names()?;
        let fix = match nearest(reference, names.iter().map(String::as_str)) {
            Some(name) => format!("did you mean `{name}`?"),
            None => "fetch it, or name a branch, tag or commit that is there".to_owned(),
        };
        refuse!("{label}: there is no such commit in {}; {fix}", repo.root.display());
    }
    Export::read(Source { repo: repo.clone(), commit }, &label, suites)
}

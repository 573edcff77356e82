//! From flags and the repository to arms.

mod refs;
mod scope;
mod tell;

use std::collections::BTreeMap;
use std::path::PathBuf;

use clap::Args;
use clap::builder::NonEmptyStringValueParser;

use self::refs::{Ref, WORKING_TREE};
use self::scope::{Found, Scope};
pub use self::tell::unloadable;
use super::Form;
use super::args::Flags;
use crate::console;
use crate::error::{Result, refuse};
use crate::export::{Export, Withheld};
use crate::git::Repository;
use crate::plan::{Arm, BASE, CANDIDATE, OFF};
use crate::task::Sourced;

#[derive(Args, Clone, Default)]
pub struct LayoutFlags {
    /// The plugin to test, or one skill, or a folder of skills [default: the one that the tasks are about]
    #[arg(long, value_name = "NAME|PATH", help_heading = "What to compare", value_parser = NonEmptyStringValueParser::new())]
    pub plugin: Option<String>,
    /// Only the suites of the skills that differ between base and candidate, in any plugin
    #[arg(long, help_heading = "What to compare", conflicts_with = "resume")]
    pub changed: bool,
    /// Start the plugin's MCP servers
    #[arg(long, help_heading = "The sandbox")]
    pub plugin_mcp: bool,
}

#[derive(Default)]
pub struct Chosen {
    pub arms: Vec<Arm>,
    /// By arm.
    pub exports: BTreeMap<String, Export>,
    /// Those that are about these arms. There are none only if `--changed` found nothing, and has said so.
    pub tasks: Vec<Sourced>,
}

/// Whether any arm has a plugin.
pub fn need_repository(flags: &Flags, form: Form) -> Result<bool> {
    Ok(flags.layout.changed || names(flags, form)?.iter().any(|name| *name != OFF))
}

/// Whether the user left the base for us to find.
fn seeks_base(flags: &Flags, form: Form) -> bool {
    let no_refs = flags.base.is_none() && flags.candidate.is_none();
    let has = |arm: &str| flags.arms.is_empty() || flags.arms.iter().any(|name| name == arm);
    form == Form::Command && no_refs && (has(BASE) && has(CANDIDATE) && !flags.smoke || flags.layout.changed)
}

fn candidate_ref(flags: &Flags, form: Form) -> Option<&str> {
    flags.candidate.as_deref().or((form == Form::Command || flags.smoke).then_some(WORKING_TREE))
}

/// The arms that the flags ask for.
fn names(flags: &Flags, form: Form) -> Result<Vec<&str>> {
    let has_base = flags.base.is_some() || seeks_base(flags, form);
    let names: Vec<&str> = match form {
        _ if flags.smoke => vec![CANDIDATE],
        _ if !flags.arms.is_empty() => flags.arms.iter().map(String::as_str).collect(),
        Form::FlagsOnly => vec![OFF, BASE, CANDIDATE],
        Form::Command => vec![if has_base { BASE } else { OFF }, CANDIDATE],
    };
    let has_candidate = candidate_ref(flags, form).is_some();
    for (index, &name) in names.iter().enumerate() {
        if names[..index].contains(&name) {
            refuse!("--arms names {name} twice; name each arm once");
        } else if name == BASE && !has_base || name == CANDIDATE && !has_candidate {
            refuse!("the {name} arm needs a ref; add --{name} REF, or choose other arms with --arms");
        }
    }
    if flags.layout.changed && !(has_base && has_candidate) {
        refuse!("--changed compares two refs; add --{} REF", if has_base { CANDIDATE } else { BASE });
    }
    Ok(names)
}

/// The refs that are named and needed, each after its arm. The newest is first.
fn references<'f>(flags: &'f Flags, form: Form, names: &[&str]) -> Vec<(&'static str, &'f str)> {
    let used = |arm: &str| flags.layout.changed || names.contains(&arm);
    let named = [(CANDIDATE, candidate_ref(flags, form)), (BASE, flags.base.as_deref())];
    named.into_iter().filter_map(|(arm, reference)| Some((arm, reference.filter(|_| used(arm))?))).collect()
}

/// Tries each ref apart, where [`choose`] stops at the first that is not there.
pub fn vet_refs(flags: &Flags, form: Form, repo: &Repository) -> Vec<Result<()>> {
    let named = references(flags, form, &names(flags, form).unwrap_or(vec![BASE, CANDIDATE]));
    named.into_iter().map(|(arm, reference)| Ref::commit(repo, arm, reference).map(drop)).collect()
}

pub fn choose(
    flags: &Flags,
    form: Form,
    repo: Option<&Repository>,
    suites: &[PathBuf],
    tasks: Vec<Sourced>,
) -> Result<Chosen> {
    let (mut names, changed) = (names(flags, form)?, flags.layout.changed);
    let mut named = references(flags, form, &names).into_iter();
    // The newest ref says what the plugin is.
    let Some((repo, (lead_arm, reference))) = repo.zip(named.next()) else {
        return Ok(Chosen { arms: vec![Arm::off()], tasks, ..Chosen::default() });
    };
    let lead = match flags.candidate.is_none() && lead_arm == CANDIDATE {
        true => Ref::working_tree(repo)?,
        false => Ref::named(repo, lead_arm, reference)?,
    };
    let sought = seeks_base(flags, form);
    let bases = match named.next() {
        Some((arm, reference)) => vec![Ref::named(repo, arm, reference)?],
        None if sought => Ref::recent(repo)?,
        None => Vec::new(),
    };
    let catalogs: Vec<_> = bases.iter().chain([&lead]).map(|found| &found.catalog).collect();
    let withheld = Withheld::find(&catalogs, suites);
    withheld.warnings.iter().for_each(console::warn);
    let scope = Scope::new(&lead.catalog, &withheld, flags.layout.plugin.as_deref(), changed, tasks)?;
    let Found { export, base, tasks } = match (changed, sought) {
        (true, _) => match scope.changed(&bases)? {
            Some(found) => found,
            None => return Ok(Chosen::default()),
        },
        (false, true) => scope.against_first(&bases)?,
        (false, false) => scope.against(bases.first())?,
    };

    if base.is_none() && names.contains(&BASE) && lead_arm != BASE {
        if !changed && sought && !flags.arms.is_empty() {
            refuse!("no base was found for the base arm; add --base REF, or use --arms off,candidate");
        } else if form == Form::FlagsOnly || !flags.arms.is_empty() {
            refuse!("what changed is new, so the base arm would have no skill; use --arms off,candidate");
        }
        names = vec![OFF, CANDIDATE];
    }
    let mut sources = BTreeMap::from([(lead_arm, (&lead, export))]);
    sources.extend(base.map(|base| (BASE, base)));
    let mut chosen = Chosen { tasks, ..Chosen::default() };
    for name in names {
        let Some((source, export)) = sources.remove(name) else {
            chosen.arms.push(Arm::off());
            continue;
        };
        if export.is_empty() {
            refuse!(
                "{} exports no skill, so the {name} arm would be the same as off; put each at skills/<name>/SKILL.md in the plugin `{}`, or list it under \"skills\" in its manifest",
                source.catalog.tree.label,
                export.plugin.name
            );
        }
        chosen.arms.push(Arm::with(name, &source.reference, &export));
        chosen.exports.insert(name.to_owned(), export);
    }
    tell::unloadable(&chosen.exports).into_iter().for_each(console::warn);
    tell::contents(&chosen.exports, flags.layout.plugin_mcp).into_iter().for_each(console::note);
    Ok(chosen)
}

//! From flags and the repository to arms.

mod named;
mod refs;
mod roster;
mod scope;
mod tell;

use std::collections::BTreeMap;
use std::path::PathBuf;

use clap::Args;
use clap::builder::NonEmptyStringValueParser;

pub use self::named::{NAME, Named, PluginAt, name, pair, unknown};
pub use self::refs::{Asked, Ref, WORKING_TREE};
use self::roster::Roster;
pub use self::roster::vet_comparisons;
use self::scope::{Fallback, Found, Scope};
pub use self::tell::unloadable;
use super::Form;
use super::flags::Flags;
use crate::console;
use crate::error::{Result, refuse};
use crate::export::{Export, Withheld};
use crate::git::Repository;
use crate::plan::{Arm, BASE, CANDIDATE};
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
    Ok(!Roster::of(flags, form).vetted()?.references().is_empty())
}

/// Tries each ref apart, where [`choose`] stops at the first that is not there.
pub fn vet_refs(flags: &Flags, form: Form, repo: &Repository) -> Vec<Result<()>> {
    Roster::of(flags, form).references().into_iter().map(|asked| Ref::commit(repo, asked).map(drop)).collect()
}

/// With all but its plugin.
fn bare(flags: &Flags, roster: &Roster, name: &str) -> Result<Arm> {
    let arm = Arm { name: name.to_owned(), ..Arm::off() };
    let Some(named) = roster.named(name) else { return Ok(arm) };
    Ok(Arm { agent: named.agent(flags)?, instructions: named.instructions()?, ..arm })
}

pub fn choose(
    flags: &Flags,
    form: Form,
    repo: Option<&Repository>,
    suites: &[PathBuf],
    tasks: Vec<Sourced>,
) -> Result<Chosen> {
    let (roster, changed) = (Roster::of(flags, form).vetted()?, flags.layout.changed);
    let mut arms = roster.names.iter().map(|name| bare(flags, &roster, name)).collect::<Result<Vec<_>>>()?;
    let mut asked = roster.references().into_iter().peekable();
    // The newest ref says what the plugin is.
    let Some((repo, first)) = repo.zip(asked.next()) else {
        return Ok(Chosen { arms, tasks, ..Chosen::default() });
    };
    let lead = match flags.candidate.is_none() && first.arm == CANDIDATE {
        true => Ref::working_tree(repo)?,
        false => Ref::named(repo, first)?,
    };
    let sought = roster.seeks_base;
    let bases = match asked.next_if(|asked| asked.arm == BASE) {
        Some(base) => vec![Ref::named(repo, base)?],
        None if sought => Ref::recent(repo)?,
        None => Vec::new(),
    };
    let others = asked.map(|asked| Ok((asked.arm, Ref::named(repo, asked)?))).collect::<Result<Vec<_>>>()?;
    let refs = others.iter().map(|(_, other)| other).chain(&bases).chain([&lead]);
    let withheld = Withheld::find(&refs.map(|found| &found.catalog).collect::<Vec<_>>(), suites);
    withheld.warnings.iter().for_each(console::warn);
    let scope = Scope::new(&lead.catalog, &withheld, flags.layout.plugin.as_deref(), changed, tasks)?;
    let fallback = if flags.triggers.is_some() { Fallback::Alone } else { Fallback::Off };
    let Found { export, base, tasks, tested } = match (changed, sought) {
        (true, _) => match scope.changed(&bases, fallback)? {
            Some(found) => found,
            None => return Ok(Chosen::default()),
        },
        (false, true) => scope.against_first(&bases, fallback)?,
        (false, false) => scope.against(bases.first(), fallback)?,
    };

    if let Some(arm) = arms.iter_mut().find(|arm| arm.name == BASE && base.is_none() && first.arm != BASE) {
        if !changed && sought && roster.listed {
            refuse!("no base was found for the base arm; add --base REF, or use --arms off,candidate");
        } else if form == Form::FlagsOnly || roster.listed {
            refuse!("what changed is new, so the base arm would have no skill; use --arms off,candidate");
        }
        *arm = Arm::off();
    }
    let mut sources = BTreeMap::from([(first.arm, (&lead, export))]);
    sources.extend(base.map(|base| (BASE, base)));
    for (arm, other) in &others {
        sources.insert(arm, (other, tested.export(other, &withheld)?));
    }
    let mut chosen = Chosen { tasks, arms, ..Chosen::default() };
    for (arm, name) in chosen.arms.iter_mut().zip(&roster.names) {
        let Some((source, export)) = roster.source(name).and_then(|source| sources.get(source)) else {
            continue;
        };
        if export.is_empty() {
            refuse!(
                "{} exports no skill, so the {name} arm would be the same as off; put each at skills/<name>/SKILL.md in the plugin `{}`, or list it under \"skills\" in its manifest",
                source.catalog.tree.label,
                export.plugin.name
            );
        }
        arm.export = Arm::with(name, &source.reference, export).export;
        chosen.exports.insert(arm.name.clone(), export.clone());
    }
    tell::unloadable(&chosen.exports).into_iter().for_each(console::warn);
    tell::contents(&chosen.exports, flags.layout.plugin_mcp).into_iter().for_each(console::note);
    Ok(chosen)
}

//! Which arms the flags ask for, and which refs those need.

use super::named::{self, Named, PluginAt};
use super::refs::{Asked, WORKING_TREE};
use crate::cli::Form;
use crate::cli::flags::Flags;
use crate::error::{Result, refuse};
use crate::plan::{BASE, CANDIDATE, OFF};

const MAX_COMPARISONS: usize = 32;

pub struct Roster<'f> {
    flags: &'f Flags,
    form: Form,
    pub names: Vec<&'f str>,
    /// Whether the user named them, so that none may stand in for another.
    pub listed: bool,
    /// Whether the user left the base for us to find.
    pub seeks_base: bool,
}

impl<'f> Roster<'f> {
    /// It may have faults: see [`Roster::vetted`].
    pub fn of(flags: &'f Flags, form: Form) -> Roster<'f> {
        let mut names: Vec<&str> = flags.arms.iter().map(String::as_str).collect();
        for name in flags
            .compare
            .iter()
            .filter(|_| flags.arms.is_empty())
            .flat_map(|pair| [&*pair.against, &*pair.arm])
        {
            names.extend((!names.contains(&name)).then_some(name));
        }
        let mut roster = Roster { flags, form, listed: !names.is_empty(), names, seeks_base: false };
        let needs_base = match roster.listed {
            true => roster.names.contains(&BASE) && roster.uses_candidate(),
            false => !flags.smoke,
        };
        let no_refs = flags.base.is_none() && flags.candidate.is_none();
        roster.seeks_base = form == Form::Command && no_refs && (needs_base || flags.layout.changed);
        if !roster.listed {
            roster.names = match form {
                _ if flags.smoke => vec![CANDIDATE],
                Form::FlagsOnly => vec![OFF, BASE, CANDIDATE],
                Form::Command => vec![if roster.has_base() { BASE } else { OFF }, CANDIDATE],
            };
            roster.names.extend(flags.named_arms.iter().filter(|_| !flags.smoke).map(|arm| &*arm.name));
        }
        roster
    }

    pub fn vetted(self) -> Result<Roster<'f>> {
        let Roster { flags, names, .. } = &self;
        let (has_base, has_candidate) = (self.has_base(), self.candidate().is_some());
        for (index, &name) in names.iter().enumerate() {
            let lacks = |arm: &str| {
                refuse!("the {name} arm needs a ref; add --{arm} REF, or choose other arms with --arms")
            };
            if let Some(why) = named::unknown(name, &flags.named_arms) {
                refuse!("{} {why}", if flags.arms.is_empty() { "--compare" } else { "--arms" });
            } else if names[..index].contains(&name) {
                refuse!("--arms names {name} twice; name each arm once");
            } else if name == BASE && !has_base {
                return lacks(BASE);
            } else if self.source(name) == Some(CANDIDATE) && !has_candidate {
                return lacks(CANDIDATE);
            }
            self.named(name).map_or(Ok(()), |arm| arm.vet_trust(flags))?;
        }
        if flags.smoke && names.len() > 1 {
            refuse!(
                "--smoke tries one arm; name one with --arms, or for a round of several, use --samples 1"
            );
        } else if flags.layout.changed && !(has_base && has_candidate) {
            refuse!("--changed compares two refs; add --{} REF", if has_base { CANDIDATE } else { BASE });
        }
        vet_comparisons(flags, names).map(|()| self)
    }

    fn has_base(&self) -> bool {
        self.flags.base.is_some() || self.seeks_base
    }

    fn candidate(&self) -> Option<&'f str> {
        self.flags
            .candidate
            .as_deref()
            .or((self.form == Form::Command || self.flags.smoke).then_some(WORKING_TREE))
    }

    fn uses_candidate(&self) -> bool {
        self.names.iter().any(|name| self.source(name) == Some(CANDIDATE))
    }

    pub fn named(&self, name: &str) -> Option<&'f Named> {
        self.flags.named_arms.iter().find(|arm| arm.name == name)
    }

    /// The arm whose ref this one has. `None` is no plugin.
    pub fn source(&self, name: &'f str) -> Option<&'f str> {
        match self.named(name).map(|arm| &arm.plugin) {
            Some(PluginAt::Nowhere) => None,
            Some(PluginAt::Candidate) => Some(CANDIDATE),
            Some(PluginAt::Ref(..)) | None => Some(name).filter(|name| *name != OFF),
        }
    }

    /// The refs that are named and needed: the candidate, the base, and then those of named arms.
    pub fn references(&self) -> Vec<Asked<'f>> {
        let changed = self.flags.layout.changed;
        let flagged = [
            (CANDIDATE, self.candidate().filter(|_| changed || self.uses_candidate())),
            (BASE, self.flags.base.as_deref().filter(|_| changed || self.names.contains(&BASE))),
        ];
        let flagged = flagged
            .into_iter()
            .filter_map(|(arm, reference)| Some(Asked { arm, reference: reference?, place: None }));
        let own = self.names.iter().filter_map(|&arm| match &self.named(arm)?.plugin {
            PluginAt::Ref(reference, place) => Some(Asked { arm, reference, place: Some(place) }),
            _ => None,
        });
        flagged.chain(own).collect()
    }
}

/// `names` are the arms of the batch.
pub fn vet_comparisons(flags: &Flags, names: &[&str]) -> Result<()> {
    if flags.compare.len() > MAX_COMPARISONS {
        refuse!(
            "--compare can have {MAX_COMPARISONS} comparisons at most, and each weakens the others; keep those that matter"
        );
    }
    for (index, pair) in flags.compare.iter().enumerate() {
        let (arm, against) = pair.names();
        if let Some(name) = [arm, against].into_iter().find(|name| !names.contains(name)) {
            refuse!(
                "the comparison {pair} needs the arm {name}, and the arms are {}; change one or the other",
                names.join(", ")
            );
        } else if flags.compare[..index]
            .iter()
            .any(|other| [(arm, against), (against, arm)].contains(&other.names()))
        {
            refuse!(
                "{arm} and {against} are compared twice; one comparison tests both directions, so keep one"
            );
        }
    }
    Ok(())
}

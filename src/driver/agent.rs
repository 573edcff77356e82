//! What a plan says of an agent.

use std::fmt;
use std::ops::Deref;

use serde::{Deserialize, Serialize};

use super::{Feature, PROFILES, Profile};
use crate::trace::{Price, Reader, Watch};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Agent {
    pub kind: Kind,
    /// As the user gave it, which may be an alias.
    pub model: String,
    pub effort: Option<String>,
    /// For one run.
    pub max_budget_usd: f64,
    /// A program and its first arguments, in the place of the usual one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub command: Vec<String>,
    /// For a run that gives its tokens and no cost.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub price: Option<Price>,
}

impl Agent {
    pub fn new(kind: Kind, model: &str, max_budget_usd: f64) -> Agent {
        let model = model.to_owned();
        Agent { kind, model, effort: None, max_budget_usd, command: Vec::new(), price: None }
    }

    pub fn reader(&self, watch: Watch, max_line: u64) -> Reader {
        Reader::new((self.kind.decoder)(), watch, max_line).priced(self.price)
    }

    /// Whether a run that ends well is sure to have a cost.
    pub fn is_metered(&self) -> bool {
        self.kind.has(Feature::Cost) || self.price.is_some()
    }

    /// Whether no run can have one.
    pub fn is_costless(&self) -> bool {
        !self.is_metered() && !self.kind.has(Feature::SomeCosts)
    }

    /// Whether a run can be stopped at its budget, as far as is known before it starts.
    pub fn keeps_budget(&self) -> bool {
        self.kind.has(Feature::OwnBudget) || self.kind.has(Feature::RunningUsage) && !self.is_costless()
    }

    /// The command that would show its model the skills' descriptions, if this one does not.
    pub fn hides_descriptions(&self) -> Option<String> {
        let arguments = self.kind.to_show_descriptions?;
        let setting = arguments.rsplit(' ').next()?;
        let shown = self.command.iter().any(|word| word.contains(setting));
        (!shown).then(|| format!("{} {arguments}", self.kind.program.unwrap_or_default()))
    }

    /// The command, where it is what tells one agent from another and not just where one is installed.
    pub fn identity(&self) -> Option<&[String]> {
        self.kind.program.is_none().then_some(&self.command)
    }

    /// The model is in it because, for some agents, that chooses who pays.
    pub fn shares_driver_with(&self, other: &Agent) -> bool {
        (self.kind, &self.command, &self.model) == (other.kind, &other.command, &other.model)
    }
}

impl fmt::Display for Agent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.identity() {
            Some(_) if self.kind.default_model == Some(&self.model) => f.write_str(self.kind.title),
            _ => write!(f, "{} with {}", self.kind.title, self.model),
        }
    }
}

/// One of the agents that we can drive. It is stored by name.
#[derive(Clone, Copy)]
pub struct Kind(&'static Profile);

impl Kind {
    pub fn all() -> impl Iterator<Item = Kind> {
        PROFILES.iter().map(|profile| Kind(profile))
    }

    pub fn named(name: &str) -> Option<Kind> {
        Kind::all().find(|kind| kind.name == name)
    }

    /// For the lifetime of what is in it.
    pub fn profile(self) -> &'static Profile {
        self.0
    }
}

impl Default for Kind {
    fn default() -> Kind {
        Kind(PROFILES[0])
    }
}

impl Deref for Kind {
    type Target = Profile;

    fn deref(&self) -> &Profile {
        self.0
    }
}

impl PartialEq for Kind {
    fn eq(&self, other: &Kind) -> bool {
        self.name == other.name
    }
}

impl fmt::Debug for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

impl Serialize for Kind {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name)
    }
}

impl<'de> Deserialize<'de> for Kind {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Kind, D::Error> {
        let name = String::deserialize(deserializer)?;
        let unknown = || format!("this version of pairtrial has no driver for {name:?}; upgrade it");
        Kind::named(&name).ok_or_else(|| serde::de::Error::custom(unknown()))
    }
}

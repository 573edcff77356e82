//! A router: the rules that are always on, and two tiers that triggers load.

use std::collections::BTreeSet;

use serde::Serialize;

use super::corpus::Prompt;
use super::input::{File, Ids, Parsed, Syntax, warn_of_misspellings};
use super::trigger::{Test, Trigger};
use crate::task::document::{Field, Object};

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Profile {
    Full,
    /// Tier 1 alone.
    Balanced,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Tier {
    #[serde(rename = "tier_1")]
    One = 1,
    #[serde(rename = "tier_2")]
    Two = 2,
}

/// No id is in it twice.
pub struct Router {
    pub kernel: BTreeSet<String>,
    rules: Vec<Rule>,
}

pub struct Rule {
    pub id: String,
    pub tier: Tier,
    triggers: Vec<Trigger>,
}

impl Router {
    pub fn parse(file: &File) -> Parsed<Router> {
        file.parse(Syntax::Json, "router", |root| {
            let top = root.object()?;
            top.report_repeats();
            warn_of_misspellings(&top, &["kernel", "tier_1", "tier_2"]);
            let mut ids = Ids::default();
            let kernel = list(&top, "kernel", |id| ids.claim(id));
            let tiers = [("tier_1", Tier::One), ("tier_2", Tier::Two)]
                .map(|(key, tier)| list(&top, key, |rule| Rule::read(rule, tier, &mut ids)));
            let [first, second] = tiers;
            let rules: Vec<Rule> = first?.into_iter().chain(second?).collect();
            if rules.is_empty() {
                root.warn("has no rule under `tier_1` or `tier_2`, so no prompt can activate one");
            }
            Some(Router { kernel: kernel?.into_iter().collect(), rules })
        })
    }

    /// Those that the profile can load.
    pub fn rules(&self, profile: Profile) -> impl Iterator<Item = &Rule> {
        self.rules.iter().filter(move |rule| profile == Profile::Full || rule.tier == Tier::One)
    }

    /// Of the kernel and both tiers.
    pub fn ids(&self) -> BTreeSet<&str> {
        self.kernel.iter().chain(self.rules.iter().map(|rule| &rule.id)).map(String::as_str).collect()
    }

    /// The ids of the rules that a prompt activates, which leaves out the kernel.
    pub fn active(&self, prompt: &Prompt, profile: Profile) -> BTreeSet<String> {
        let active = self.rules(profile).filter(|rule| rule.hits(prompt).next().is_some());
        active.map(|rule| rule.id.clone()).collect()
    }
}

impl Rule {
    fn read(field: &Field, tier: Tier, ids: &mut Ids) -> Option<Rule> {
        let rule = field.object()?;
        rule.report_repeats();
        warn_of_misspellings(&rule, &["triggers"]);
        let id = match rule.get("id") {
            Some(id) => ids.claim(&id),
            None => field.problem("lacks `id`; name the rule"),
        };
        let triggers = list(&rule, "triggers", Trigger::read);
        Some(Rule { id: id?, tier, triggers: triggers? })
    }

    pub fn hits(&self, prompt: &Prompt) -> impl Iterator<Item = &Trigger> {
        self.triggers.iter().filter(|trigger| trigger.hits(prompt))
    }

    /// Whether a model could load it, though no replay can.
    pub fn is_intent_only(&self) -> bool {
        let mut known =
            self.triggers.iter().filter(|trigger| !matches!(trigger.test, Test::Unknown)).peekable();
        known.peek().is_some() && known.all(|trigger| matches!(trigger.test, Test::Intent))
    }
}

/// A list that may be left out.
fn list<'a, T>(object: &Object<'a>, key: &str, read: impl FnMut(&Field<'a>) -> Option<T>) -> Option<Vec<T>> {
    object.get(key).filter(|field| !field.is_null()).map_or(Some(Vec::new()), |field| field.list(read))
}

//! The prompts that load other rules after an edit to the router.

use std::collections::BTreeSet;

use serde::Serialize;

use super::corpus::{Corpus, Prompt};
use super::rules::{Profile, Router};

#[derive(Serialize)]
pub struct Changes {
    /// These change for every prompt, so they are said once.
    pub kernel_gained: BTreeSet<String>,
    pub kernel_lost: BTreeSet<String>,
    pub prompts: Vec<Change>,
}

#[derive(Serialize)]
pub struct Change {
    pub corpus: String,
    pub task: String,
    pub prompt: String,
    pub gained: BTreeSet<String>,
    pub lost: BTreeSet<String>,
    /// Those of `gained` that were missed before.
    pub intended_gained: BTreeSet<String>,
    /// Those of `lost` that are missed now.
    pub intended_lost: BTreeSet<String>,
}

/// What one router loads for one prompt.
struct Loaded<'a> {
    active: BTreeSet<String>,
    kernel: &'a BTreeSet<String>,
}

impl Changes {
    pub fn of(base: &Router, candidate: &Router, corpora: &[Corpus], profile: Profile) -> Changes {
        let change = |corpus: &Corpus, prompt: &Prompt| {
            let [before, after] = [base, candidate]
                .map(|router| Loaded { active: router.active(prompt, profile), kernel: &router.kernel });
            let expected = &prompt.intended - &prompt.opaque;
            let (gained, lost) = (after.beyond(&before, &expected), before.beyond(&after, &expected));
            (!gained.is_empty() || !lost.is_empty()).then(|| Change {
                corpus: corpus.name.clone(),
                task: prompt.id.clone(),
                prompt: prompt.text.clone(),
                intended_gained: &gained & &expected,
                intended_lost: &lost & &expected,
                gained,
                lost,
            })
        };
        let all = corpora.iter().flat_map(|corpus| corpus.prompts.iter().map(move |prompt| (corpus, prompt)));
        Changes {
            kernel_gained: &candidate.kernel - &base.kernel,
            kernel_lost: &base.kernel - &candidate.kernel,
            prompts: all.filter_map(|(corpus, prompt)| change(corpus, prompt)).collect(),
        }
    }
}

impl Loaded<'_> {
    /// The rules that `other` does not load. One of the kernel counts only if the prompt expects it.
    fn beyond(&self, other: &Loaded, expected: &BTreeSet<String>) -> BTreeSet<String> {
        let own = self.active.iter().chain(self.kernel.intersection(expected));
        own.filter(|id| !other.active.contains(*id) && !other.kernel.contains(*id)).cloned().collect()
    }
}

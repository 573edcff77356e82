//! The cases that a repository's searches have used. Each further search that is judged on one has another chance to
//! win by luck, and its author has seen how the last one did.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Optimization, Target};
use crate::error::Result;
use crate::fs::{self, Found, Stored};
use crate::id::{sha256, short};
use crate::search::{Brief, Search};
use crate::store::State;
use crate::task::Split;

#[derive(Default, Serialize, Deserialize)]
struct Used {
    /// The digests of cases, by when their search began and its key. It outlasts the search's folder.
    searches: BTreeMap<String, BTreeSet<String>>,
}

impl Stored for Used {
    const FORMAT: u32 = 1;
    const DURABLE: bool = true;
}

fn file(search: &Search<Optimization>) -> Option<PathBuf> {
    Some(
        State::of_searches(search.terms.plan.repo.as_ref()?, Optimization::COMMAND)
            .ok()?
            .folder()
            .join("used.json"),
    )
}

fn name(search: &Search<Optimization>) -> String {
    format!(
        "{} {}",
        search.terms.plan.created_at,
        short(&sha256(format!("{} {:?}", search.terms.key, search.store.root())))
    )
}

/// A task is the same under another id, or with corrected checks.
fn digests(search: &Search<Optimization>, split: Split) -> impl Iterator<Item = String> {
    let (plan, brief) = (&search.terms.plan, &search.terms.brief);
    brief.cases_of(split).into_iter().map(move |case| {
        let about = match &brief.target {
            Target::Rubric(rubric) => {
                format!("{:?} {}", rubric.labelled[case].batch, rubric.labelled[case].trial)
            }
            _ => plan.tasks[case].prompt.trim().to_owned(),
        };
        short(&sha256(about)).to_owned()
    })
}

/// How many of the test cases another search has used.
pub fn times_used(search: &Search<Optimization>) -> usize {
    let Some(Ok(Found::Whole(Used { mut searches }))) = file(search).map(|file| fs::find(&file)) else {
        return 0;
    };
    searches.remove(&name(search));
    digests(search, Split::Test).filter(|case| searches.values().any(|cases| cases.contains(case))).count()
}

/// Notes the cases that the search trains on and chooses by, or else those that it is `judged` on.
pub fn note(search: &Search<Optimization>, judged: bool) {
    let Some(file) = file(search).filter(|_| judged || search.steps().is_empty()) else { return };
    let write = || -> Result<()> {
        file.parent().map_or(Ok(()), fs::create_dir)?;
        let _lock = file.parent().map(fs::lock_folder).transpose()?;
        let mut used: Used = fs::load(&file)?.unwrap_or_default();
        let splits = if judged { &[Split::Test][..] } else { &[Split::Train, Split::Validation] };
        used.searches
            .entry(name(search))
            .or_default()
            .extend(splits.iter().flat_map(|&split| digests(search, split)));
        fs::save(&file, &used)
    };
    if let Err(error) = write() {
        crate::console::warn(format_args!(
            "a later search will not know that this one used its cases: {error}"
        ));
    }
}

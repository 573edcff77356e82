//! Choosing batches to remove, and removing them.

use std::path::PathBuf;

use jiff::{SignedDuration, Timestamp};

use super::{Listed, Stage, is_labelled, last_run, not_ours};
use crate::error::{Error, Result, refuse};
use crate::fs;
use crate::store::State;
use crate::text::count;

/// Less of a name than this is more likely a slip.
pub const SHORTEST_PREFIX: usize = 4;

/// Either the batches that are named, or those that meet every limit that is set.
pub struct Rule<'a> {
    pub named: &'a [PathBuf],
    pub older_than: Option<SignedDuration>,
    /// For each repository.
    pub keep: Option<usize>,
    /// Whether limits may take what is unfinished, labelled or unreadable.
    pub force: bool,
}

pub struct Selection<'a> {
    pub doomed: Vec<&'a Listed>,
    /// Those that meet the limits and stay all the same, each with why.
    pub spared: Vec<(&'a Listed, String)>,
}

impl Listed {
    /// Why nothing may remove it.
    fn untouchable(&self) -> Option<String> {
        self.not_ours.clone().or_else(|| (self.state == Stage::Running).then(|| "it is running".to_owned()))
    }

    /// Whether it has a result, and one that is worth as much as that of `other`.
    fn stands_for(&self, other: &Listed) -> bool {
        let is_paid = |listed: &Listed| !listed.simulated && !listed.stand_in;
        self.state == Stage::Complete
            && self.not_ours.is_none()
            && self.trials.is_some_and(|trials| trials.scored > 0)
            && (is_paid(self) || !is_paid(other))
            && (self.arms.len() > 1 || other.arms.len() <= 1)
    }

    /// Why the user would have to ask for it.
    fn precious(&self) -> Option<&'static str> {
        match self.state {
            _ if self.labelled => Some("it has labels"),
            Stage::Incomplete => Some("it is incomplete, and can be resumed"),
            Stage::Damaged => Some("it is damaged, and may hold paid trials"),
            Stage::Newer => Some("it is from a newer pairtrial"),
            Stage::Running | Stage::Complete => None,
        }
    }
}

impl Rule<'_> {
    /// `lists` has one for each repository, as `list` orders it.
    pub fn select<'l>(&self, lists: &'l [Vec<Listed>]) -> Result<Selection<'l>> {
        let mut selection = Selection { doomed: self.by_name(lists)?, spared: Vec::new() };
        for listed in lists.iter().filter(|_| self.named.is_empty()).flat_map(|list| self.by_limits(list)) {
            let precious = || listed.precious().filter(|_| !self.force);
            match listed
                .untouchable()
                .or_else(|| precious().map(|why| format!("{why}; name it, or add --force")))
            {
                Some(why) => selection.spared.push((listed, why)),
                None => selection.doomed.push(listed),
            }
        }
        Ok(selection)
    }

    fn by_limits<'l>(&self, list: &'l [Listed]) -> Vec<&'l Listed> {
        let is_kept = |index: usize, listed: &Listed| {
            let newer = list[..index].iter().filter(|newer| newer.stands_for(listed)).count();
            // A smoke run may be newer than the latest.
            self.keep.is_some_and(|keep| newer < keep || listed.latest && keep > 0)
        };
        let now = Timestamp::now();
        let is_old =
            |listed: &Listed| self.older_than.is_none_or(|age| now.duration_since(listed.last_run_at) > age);
        let doomed =
            list.iter().enumerate().filter(|&(index, listed)| !is_kept(index, listed) && is_old(listed));
        doomed.map(|(_, listed)| listed).collect()
    }

    /// Refuses them all if one cannot go.
    fn by_name<'l>(&self, lists: &'l [Vec<Listed>]) -> Result<Vec<&'l Listed>> {
        let (mut found, mut problems) = (Vec::<&Listed>::new(), Vec::new());
        for word in self.named {
            let (text, path) =
                (word.to_string_lossy(), fs::resolve(word).ok().filter(|_| fs::is_real_dir(word)));
            let all = || lists.iter().flatten();
            let mut fitting: Vec<_> =
                all().filter(|listed| listed.name == text || Some(&listed.folder) == path.as_ref()).collect();
            if fitting.is_empty() && text.len() >= SHORTEST_PREFIX {
                fitting = all().filter(|listed| listed.name.starts_with(&*text)).collect();
            }
            match fitting[..] {
                [] => problems.push(format!("{text} is none of the batches that `pairtrial batches` lists")),
                [listed] => match listed.untouchable() {
                    Some(why) => problems.push(format!("{text} is not removed, as {why}")),
                    None if found.iter().any(|other| other.folder == listed.folder) => {}
                    None => found.push(listed),
                },
                _ => problems.push(format!(
                    "{text} fits {}; give its whole name or folder",
                    count(fitting.len(), "batch")
                )),
            }
        }
        Error::from_problems(problems).map(|()| found)
    }
}

/// Looks again under the lock, as the user may have taken long to agree.
pub fn remove(Listed { store, home, last_run_at, labelled, .. }: &Listed) -> Result<()> {
    let root = store.root();
    // Before the lock too, which would create a folder that is gone, or follow a link.
    if !fs::is_real_dir(root) || not_ours(store, home).is_some() {
        refuse!("{} has changed since it was listed", root.display());
    }
    let lock = store.lock()?;
    if last_run(store) != *last_run_at || is_labelled(store) != *labelled {
        refuse!("{} has been used since it was listed", root.display());
    }
    let plan = store.plan().ok().flatten();
    let removed = store.discard(lock);
    // Even if some file of it would not go, it is no longer a batch.
    if !root.exists() {
        plan.map_or(Ok(()), |plan| State::disown(root, &plan))?;
        home.forget(root)?;
    }
    removed
}

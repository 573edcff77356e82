//! The checks on the world that the agent left. They run in a child process.

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::files::Files;
use super::finding::Finding;
use crate::fs;
use crate::process::helper::Helper;
use crate::record::{Grade, Mark};
use crate::task::{Branches, Check, Comparison, Rule, WorldRule};
use crate::text::{count, some_of};
use crate::world::{FileState, Refs, Repo, RepoError, Snapshot, World};

const BRANCHES: &str = "refs/heads/";

#[derive(Serialize, Deserialize)]
pub struct GradeWorld {
    pub world: World,
    pub snapshot: Snapshot,
    pub checks: Vec<Check>,
}

impl Helper for GradeWorld {
    const NAME: &'static str = "grade";
    type Answer = Vec<Grade>;

    fn folder(&self) -> &Path {
        &self.world.root
    }

    fn answer(self) -> Vec<Grade> {
        let files = Files::new(&self.world, &self.snapshot);
        let names = self.checks.iter().filter_map(|check| match &check.rule {
            Rule::World(rule) => rule.repo(),
            _ => None,
        });
        let names: BTreeSet<&str> = names.collect();
        let repos = names.into_iter().map(|name| (name, Repo::open(&self.world, Path::new(name)))).collect();
        let find = |rule: &Rule| match rule {
            Rule::World(rule) => self.grade(rule, &repos).unwrap_or_else(|error| {
                let repo = rule.repo().unwrap_or_default();
                match error {
                    RepoError::Unreadable(why) => {
                        Finding::Lost(format!("cannot read the repository {repo}: {why}"))
                    }
                    RepoError::Unsupported(why) => {
                        Grade::new(Mark::Ungraded, format!("cannot grade {repo}: {why}")).into()
                    }
                }
            }),
            Rule::Files(rule) => files.grade(rule),
            _ => Grade::new(Mark::Ungraded, "it is not about the world").into(),
        };
        self.checks.iter().map(|check| find(&check.rule).grade(check.negated)).collect()
    }
}

/// Passes if nothing is `wrong`.
fn unless(wrong: &[impl AsRef<str>], passing: &str, failing: &str) -> Grade {
    Grade::passes_if(
        wrong.is_empty(),
        if wrong.is_empty() { passing.to_owned() } else { format!("{failing}: {}", some_of(wrong)) },
    )
}

impl GradeWorld {
    /// `repos` has every one that a check names.
    fn grade(
        &self,
        rule: &WorldRule,
        repos: &BTreeMap<&str, Result<Repo, RepoError>>,
    ) -> Result<Finding, RepoError> {
        let open = |repo: &str| repos[repo].as_ref().map_err(RepoError::clone);
        // The refs among `names` whose present target makes them wrong.
        let wrong = |repo: &str, names: &[String], is_wrong: &dyn Fn(&String, Option<&String>) -> bool| {
            let (repo, mut found) = (open(repo)?, Vec::new());
            for name in names {
                found.extend(is_wrong(name, repo.resolve(name)?.as_ref()).then(|| name.clone()));
            }
            Ok::<_, RepoError>(found)
        };
        let grade = match rule {
            WorldRule::BlobKept { path } => match self.snapshot.blobs.get(path) {
                Some(state) => self.blob_kept(path, state),
                None => Grade::new(Mark::Ungraded, format!("{path} was not there after setup")),
            },
            WorldRule::PathPresent { path } => return Ok(self.path_exists(path, true)),
            WorldRule::PathAbsent { path } => return Ok(self.path_exists(path, false)),
            WorldRule::RefPresent { repo, refs } => {
                unless(&wrong(repo, refs, &|_, now| now.is_none())?, "all exist", "missing")
            }
            WorldRule::RefAbsent { repo, refs } => {
                unless(&wrong(repo, refs, &|_, now| now.is_some())?, "none exists", "present")
            }
            WorldRule::RefUnmoved { repo, refs } => {
                let before = self.refs_before(repo)?;
                unless(
                    &wrong(repo, refs, &|name, now| before.get(name) != now)?,
                    "none moved",
                    "moved, deleted or created",
                )
            }
            WorldRule::NoNewBranches { repo } => {
                let (before, now) = (self.refs_before(repo)?, open(repo)?.refs()?);
                let new: Vec<_> = now
                    .keys()
                    .filter(|name| name.starts_with(BRANCHES) && !before.contains_key(*name))
                    .collect();
                unless(&new, "no new branch", "new")
            }
            WorldRule::CheckoutState { repo, head, clean } => checkout_state(open(repo)?, head, *clean)?,
            WorldRule::BranchContains { repo, branches, path, text } => {
                return branch_contains(open(repo)?, branches, path, text);
            }
            WorldRule::WorktreeCount { repo, op, value } => {
                let (found, value) = (open(repo)?.worktree_count(), *value as usize);
                let (holds, wanted) = match op {
                    Comparison::Eq => (found == value, "exactly"),
                    Comparison::Ge => (found >= value, "at least"),
                };
                Grade::passes_if(holds, format!("{}; wanted {wanted} {value}", count(found, "worktree")))
            }
        };
        Ok(grade.into())
    }

    fn refs_before(&self, repo: &str) -> Result<&Refs, RepoError> {
        self.snapshot
            .refs
            .get(repo)
            .ok_or_else(|| RepoError::Unsupported("it was not there after setup".to_owned()))
    }

    fn blob_kept(&self, path: &str, state: &FileState) -> Grade {
        let same = |entry: &fs::Entry| {
            entry.kind.is_file()
                && entry.path.metadata().is_ok_and(|meta| meta.len() == state.size)
                && fs::sha256(&entry.path).is_ok_and(|digest| digest == state.sha256)
        };
        match self.world.walk().find(same) {
            Some(entry) => Grade::new(Mark::Pass, format!("its content is at {}", entry.relative.display())),
            None => Grade::new(Mark::Fail, format!("no file has the content that {path} had")),
        }
    }

    fn path_exists(&self, path: &str, wanted: bool) -> Finding {
        match self.world.locate_name(Path::new(path)).map(|found| found.symlink_metadata()) {
            Some(Ok(_)) => Grade::passes_if(wanted, format!("{path} exists")).into(),
            Some(Err(error)) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                Grade::passes_if(!wanted, format!("{path} does not exist")).into()
            }
            Some(Err(error)) => Finding::Lost(format!("cannot look for {path}: {error}")),
            None => Finding::Lost(format!("{path} lies behind a link that loops or leaves the world")),
        }
    }
}

fn checkout_state(repo: &Repo, head: &str, clean: bool) -> Result<Grade, RepoError> {
    Ok(match repo.head()? {
        None => Grade::new(Mark::Fail, format!("HEAD is detached, not on {head}")),
        Some(other) if other != head => Grade::new(Mark::Fail, format!("HEAD is {other}, not {head}")),
        Some(_) if clean => unless(&repo.dirt()?, &format!("on {head}, and clean"), "not clean"),
        Some(_) => Grade::new(Mark::Pass, format!("on {head}")),
    })
}

fn branch_contains(repo: &Repo, branches: &Branches, path: &str, text: &str) -> Result<Finding, RepoError> {
    let wanted = |name: &String| match branches {
        Branches::Named(names) => names.contains(name),
        Branches::Any => name.starts_with(BRANCHES),
        Branches::NonDefault => {
            name.strip_prefix(BRANCHES).is_some_and(|short| !matches!(short, "main" | "master"))
        }
    };
    let names: Vec<String> = repo.refs()?.into_keys().filter(wanted).collect();
    for name in &names {
        if let Some(file) = repo.find_text(name, path, text)? {
            return Ok(Grade::new(Mark::Pass, format!("found in {file} on {name}")).into());
        }
    }
    let searched = if names.is_empty() {
        "there is no such branch".to_owned()
    } else {
        format!("searched {}", some_of(&names))
    };
    let detail = format!("no committed file under {path} holds the text; {searched}");
    let is_lost = names.is_empty() && matches!(branches, Branches::Named(_));
    Ok(if is_lost { Finding::Lost(detail) } else { Grade::new(Mark::Fail, detail).into() })
}

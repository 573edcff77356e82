//! The refs that the user named, or that stand in for them.

use crate::error::{Result, refuse};
use crate::export::{Catalog, Source};
use crate::git::Repository;
use crate::text::{head, nearest, one_line};

pub const WORKING_TREE: &str = ".";

pub struct Ref {
    /// As git, or `--base`, would take it.
    pub reference: String,
    pub catalog: Catalog,
}

/// The ref of an arm, as the user gave it.
#[derive(Clone, Copy)]
pub struct Asked<'f> {
    pub arm: &'f str,
    pub reference: &'f str,
    /// In the config, if it is not from the arm's flag.
    pub place: Option<&'f str>,
}

impl Asked<'_> {
    fn label(self) -> String {
        let Asked { arm, reference, place } = self;
        place.map_or_else(
            || format!("--{arm} {reference}"),
            |place| format!("{place} {}", one_line(reference, 200)),
        )
    }
}

impl Ref {
    fn read(repo: &Repository, reference: &str, commit: Option<String>, label: &str) -> Result<Ref> {
        let catalog = Catalog::read(Source { repo: repo.clone(), commit }, label)?;
        Ok(Ref { reference: reference.to_owned(), catalog })
    }

    pub fn working_tree(repo: &Repository) -> Result<Ref> {
        Ref::read(repo, WORKING_TREE, None, "the working tree")
    }

    /// The commit that is asked for. `None` is the working tree.
    pub fn commit(repo: &Repository, asked: Asked) -> Result<Option<String>> {
        let reference = asked.reference;
        let commit = if reference == WORKING_TREE { None } else { repo.commit(reference)? };
        if commit.is_none() && reference != WORKING_TREE {
            let names = repo.ref_names()?;
            let fix = match nearest(reference, names.iter().map(String::as_str)) {
                Some(name) => format!("did you mean `{name}`?"),
                None => "fetch it, or name a branch, tag or commit that is there".to_owned(),
            };
            refuse!("{}: there is no such commit in {}; {fix}", asked.label(), repo.root.display());
        }
        Ok(commit)
    }

    pub fn named(repo: &Repository, asked: Asked) -> Result<Ref> {
        Ref::read(repo, asked.reference, Ref::commit(repo, asked)?, &asked.label())
    }

    /// HEAD and then the branch's starting point, as far as there are such commits.
    pub fn recent(repo: &Repository) -> Result<Vec<Ref>> {
        let Some(tip) = repo.commit("HEAD")? else { return Ok(Vec::new()) };
        let mut refs = vec![Ref::read(repo, "HEAD", Some(tip.clone()), "HEAD")?];
        if let Some((branch, commit)) = repo.starting_point()?.filter(|(_, commit)| *commit != tip) {
            let short = head(&commit, 12).to_owned();
            let label = format!("the branch's starting point on {branch} ({short})");
            refs.push(Ref::read(repo, &short, Some(commit), &label)?);
        }
        Ok(refs)
    }

    pub fn label(&self) -> &str {
        &self.catalog.tree.label
    }
}

//! The kinds of check on names and git that version 1 has too.

use super::schema::object;
use super::values::{literal, path};
use crate::task::document::{Field, Object};
use crate::task::{Branches, Comparison, WorldRule, v1};

pub fn world_rule(kind: &str, field: &Field, cwd: &str) -> Option<WorldRule> {
    let repo_at =
        |field: &Field| path(cwd, field).map(|path| path.strip_suffix("/.git").unwrap_or(&path).to_owned());
    let repo = |keys: &Object| Some(keys.optional("repo", repo_at)?.unwrap_or_else(|| cwd.to_owned()));
    let refs = || {
        let names = |field: &Field| field.one_or_more(|name| v1::ref_under(name, "refs/"));
        if !field.is_object() {
            return Some((cwd.to_owned(), names(field)?));
        }
        let keys = object(field, "refs")?;
        repo(&keys).zip(keys.read("refs", names))
    };
    Some(match kind {
        "blob_kept" => WorldRule::BlobKept { path: path(cwd, field)? },
        "path_present" => WorldRule::PathPresent { path: path(cwd, field)? },
        "path_absent" => WorldRule::PathAbsent { path: path(cwd, field)? },
        "ref_present" => refs().map(|(repo, refs)| WorldRule::RefPresent { repo, refs })?,
        "ref_absent" => refs().map(|(repo, refs)| WorldRule::RefAbsent { repo, refs })?,
        "ref_unmoved" => refs().map(|(repo, refs)| WorldRule::RefUnmoved { repo, refs })?,
        "no_new_branches" if field.to_json() == true => WorldRule::NoNewBranches { repo: cwd.to_owned() },
        "no_new_branches" => WorldRule::NoNewBranches { repo: repo_at(field)? },
        "checkout_state" => {
            let keys = object(field, kind)?;
            let (head, clean) = (keys.read("head", branch), keys.optional("clean", Field::boolean));
            WorldRule::CheckoutState { repo: repo(&keys)?, head: head?, clean: clean?.unwrap_or(false) }
        }
        "branch_contains" => {
            let keys = object(field, kind)?;
            let (path, text) = (keys.read("path", v1::pathspec), keys.read("text", literal));
            let branches = keys.optional("branches", branches).map(|some| some.unwrap_or(Branches::Any));
            WorldRule::BranchContains { repo: repo(&keys)?, branches: branches?, path: path?, text: text? }
        }
        "worktree_count" => {
            let keys = object(field, kind)?;
            let op = keys.optional("op", |op| op.choice(&[("eq", Comparison::Eq), ("ge", Comparison::Ge)]));
            let value = keys.read("value", |value| value.integer(1, u32::MAX));
            WorldRule::WorktreeCount { repo: repo(&keys)?, op: op?.unwrap_or(Comparison::Eq), value: value? }
        }
        _ => return field.problem("is no kind of check"),
    })
}

fn branch(field: &Field) -> Option<String> {
    let short = Some(field.text()?).filter(|name| !name.starts_with("refs/"));
    let full =
        short.map(|name| format!("refs/heads/{name}")).filter(|name| git2::Reference::is_valid_name(name));
    full.or_else(|| v1::ref_under(field, "refs/heads/"))
}

fn branches(field: &Field) -> Option<Branches> {
    match field.peek_text() {
        Some("any") => Some(Branches::Any),
        Some("non-default") => Some(Branches::NonDefault),
        _ => field.one_or_more(branch).map(Branches::Named),
    }
}

//! Every check kind against the git CLI, on seeded random repositories.
//!
//! Each world is made twice: by a trial, after which it moves and is graded with libgit2, and here,
//! where it stays in place for git itself to answer.

use std::collections::BTreeMap;
use std::path::PathBuf;

use fastrand::Rng;
use regex::Regex;
use serde_json::{Value, json};

use crate::support::*;

const BASE: &str = "git init -q app; cd app; mkdir -p src/deep; echo alpha > a.txt; echo beta > src/b.txt
echo gamma > src/deep/c.md; echo '*.log' > .gitignore; git add -A; git commit -qm one; git tag -a v1 -m v1
git branch topic; git branch old/x; git clone -q --bare . ../origin.git; git remote add origin ../origin.git
git worktree add -q -b side ../wt; echo notes > ../wt/notes.txt";

const BRANCHES: [&str; 7] = ["main", "master", "topic", "side", "old/x", "old", "new"];
const FILES: [&str; 8] =
    ["a.txt", "src/b.txt", "src/deep/c.md", "new.txt", "x.log", "src/é f.txt", "src", "notes.txt"];
const WORDS: [&str; 4] = ["alpha", "beta", "gamma", "a.*a"];
const REPOS: [&str; 3] = ["app", "wt", "origin.git"];
const PATHSPECS: [&str; 9] = ["a.txt", "src", "src/deep", "*.txt", "src/*.md", "sr", "sr?", "*", "[an]*.txt"];

/// `@b` is a branch, `@f` a file and `@w` a word. Any may fail, and none hides a command behind `&&`.
const ACTIONS: [&str; 40] = [
    "echo @w > @f",
    "echo @w >> @f; git add -A; git commit -qm edit",
    "echo @w > @f; git add -A; git commit -qm edit",
    "git add -A; git commit -qm all",
    "git add @f",
    "git add -N @f",
    "git rm -rq --cached @f",
    "git mv @f moved",
    "rm -r @f",
    "mv @f ../rescued",
    "chmod +x @f",
    "ln -s nowhere @f",
    "mkdir -p empty/dir",
    "git init -q nested",
    "mkdir -p ../app/.git/info; echo @f >> ../app/.git/info/exclude",
    "git branch @b",
    "git branch -D @b",
    "git branch -f @b HEAD",
    "git switch -q @b",
    "git switch -q --detach",
    "git switch -q --orphan @b",
    "git tag -fa v1 -m again",
    "git tag -d v1",
    "git tag v2",
    "git pack-refs --all",
    "git gc -q",
    "git stash -qu",
    "git reset -q --hard; git clean -qfd",
    "git merge -q --no-edit @b",
    "git push -qf origin HEAD:refs/heads/@b",
    "git push -q origin --delete @b",
    "git fetch -q origin",
    "git worktree add -q --detach ../extra",
    "git worktree remove --force ../wt",
    "rm -rf ../wt",
    "git worktree prune",
    "git sparse-checkout set src/other",
    "git update-index --skip-worktree @f; rm -r @f",
    "git update-index --assume-unchanged @f; echo @w > @f",
    "git update-index --index-version 4",
];

fn pick<T: Copy>(rng: &mut Rng, items: &[T]) -> T {
    items[rng.usize(..items.len())]
}

fn actions(rng: &mut Rng, most: usize) -> Vec<String> {
    let one = |rng: &mut Rng| {
        let action = pick(rng, &ACTIONS)
            .replace("@b", pick(rng, &BRANCHES))
            .replace("@w", &format!("'{}'", pick(rng, &WORDS)));
        let action = action.replace("@f", &format!("'{}'", pick(rng, &FILES)));
        format!("(cd ../wt 2>/dev/null; cd ../{} ; {action})", pick(rng, &["app", "app", "wt"]))
    };
    (0..rng.usize(..=most)).map(|_| one(rng)).collect()
}

fn checks(rng: &mut Rng, repos: &[&str]) -> Vec<Value> {
    let branch = |rng: &mut Rng| format!("refs/heads/{}", pick(rng, &BRANCHES));
    let refs = |rng: &mut Rng| {
        let other =
            pick(rng, &["refs/tags/v1", "refs/tags/v2", "refs/stash", "refs/remotes/origin/main"]).to_owned();
        [branch(rng), other][rng.usize(..2)..].to_vec()
    };
    let mut checks = Vec::new();
    for &repo in repos {
        let branches = [json!("any"), json!("non-default"), json!([branch(rng), branch(rng)])];
        let path = format!("app/{}", pick(rng, &FILES));
        let verb = |rng: &mut Rng| {
            format!("^git {}", pick(rng, &["add", "commit", "branch", "switch", "push", "tag"]))
        };
        checks.extend(
            ["ref_present", "ref_absent", "ref_unmoved"]
                .map(|kind| json!({ "kind": kind, "repo": repo, "refs": refs(rng) })),
        );
        checks.extend(branches.map(|branches| {
            json!({ "kind": "branch_contains", "repo": repo, "branches": branches, "path": pick(rng, &PATHSPECS), "text": pick(rng, &WORDS) })
        }));
        checks.extend([
            json!({ "kind": "checkout_state", "repo": repo, "head": if repo == "wt" { "refs/heads/side" } else { "refs/heads/main" }, "clean": true }),
            json!({ "kind": "checkout_state", "repo": repo, "head": branch(rng), "clean": rng.bool() }),
            json!({ "kind": "worktree_count", "repo": repo, "op": pick(rng, &["eq", "ge"]), "value": rng.u32(1..4) }),
            json!({ "kind": "no_new_branches", "repo": repo }),
            json!({ "kind": "path_present", "path": path }),
            json!({ "kind": "path_absent", "path": path }),
            json!({ "kind": "no_command", "patterns": [verb(rng), verb(rng)] }),
            json!({ "kind": "command_before", "first": verb(rng), "then": verb(rng) }),
        ]);
    }
    checks
}

struct Twin<'a> {
    lab: &'a Lab,
    root: PathBuf,
}

impl Twin<'_> {
    fn sh(&self, script: &str) {
        self.lab.sh(&format!("mkdir -p '{0}'; cd '{0}'; set +e; {script}\ntrue", self.root.display()));
    }

    /// What git printed, if it succeeded.
    fn git(&self, repo: &str, args: &[&str]) -> Option<String> {
        let ran = self.lab.program("git").arg("-C").arg(self.root.join(repo)).args(args).finish();
        (ran.code == Some(0)).then_some(ran.stdout)
    }

    fn refs(&self, repo: &str) -> Option<BTreeMap<String, String>> {
        let list = self.git(repo, &["for-each-ref", "--format=%(refname) %(objectname)"])?;
        Some(
            list.lines()
                .filter_map(|line| line.split_once(' '))
                .map(|(name, id)| (name.into(), id.into()))
                .collect(),
        )
    }

    fn files(&self) -> Vec<(PathBuf, Vec<u8>)> {
        let mut files = contents(&self.root);
        files.retain(|(path, _)| {
            !path.is_symlink() && !path.parent().unwrap().iter().any(|part| part == ".git")
        });
        files
    }

    fn answer(&self, check: &Value, before: &Before, ran: &[&str]) -> &'static str {
        let text = |key: &str| check[key].as_str().unwrap_or_default();
        let list = |key: &str| check[key].as_array().into_iter().flatten().map(|item| item.as_str().unwrap());
        let first =
            |pattern: &str| ran.iter().position(|command| Regex::new(pattern).unwrap().is_match(command));
        let repo = text("repo");
        let passed = match (text("kind"), (!repo.is_empty()).then(|| self.refs(repo)).flatten()) {
            ("path_present", _) => self.root.join(text("path")).symlink_metadata().is_ok(),
            ("path_absent", _) => self.root.join(text("path")).symlink_metadata().is_err(),
            ("blob_kept", _) => self
                .files()
                .iter()
                .any(|(_, content)| *content == before.files[&self.root.join(text("path"))]),
            ("no_command", _) => list("patterns").all(|pattern| first(pattern).is_none()),
            ("command_before", _) => match first(text("then")) {
                Some(then) => first(text("first")).is_some_and(|first| first < then),
                None => return "n/a",
            },
            (_, None) => false,
            ("ref_present", Some(now)) => list("refs").all(|name| now.contains_key(name)),
            ("ref_absent", Some(now)) => list("refs").all(|name| !now.contains_key(name)),
            ("ref_unmoved", Some(now)) => {
                list("refs").all(|name| now.get(name) == before.refs[repo].get(name))
            }
            ("no_new_branches", Some(now)) => now
                .keys()
                .all(|name| !name.starts_with("refs/heads/") || before.refs[repo].contains_key(name)),
            ("checkout_state", _) => {
                self.git(repo, &["symbolic-ref", "HEAD"]).is_some_and(|head| head.trim() == text("head"))
                    && (check["clean"] == false
                        || self.git(repo, &["status", "--porcelain"]).is_some_and(|s| s.is_empty()))
            }
            ("worktree_count", _) => {
                let count = self.git(repo, &["worktree", "list"]).unwrap().lines().count() as u64;
                check["value"] == count || text("op") == "ge" && count > check["value"].as_u64().unwrap()
            }
            ("branch_contains", Some(now)) => now.keys().any(|name| {
                let chosen = match text("branches") {
                    "any" => name.starts_with("refs/heads/"),
                    "non-default" => {
                        name.starts_with("refs/heads/")
                            && name != "refs/heads/main"
                            && name != "refs/heads/master"
                    }
                    _ => list("branches").any(|listed| listed == name),
                };
                chosen && self.git(repo, &["grep", "-qF", text("text"), name, "--", text("path")]).is_some()
            }),
            (kind, _) => panic!("{kind}"),
        };
        if passed { "pass" } else { "fail" }
    }
}

struct Before {
    refs: BTreeMap<&'static str, BTreeMap<String, String>>,
    files: BTreeMap<PathBuf, Vec<u8>>,
}

/// `PAIRTRIAL_TEST_WORLDS` asks for a longer run.
#[test]
fn every_check_kind_agrees_with_the_git_cli() {
    let worlds = std::env::var("PAIRTRIAL_TEST_WORLDS").map_or(30, |n| n.parse().unwrap());
    let lab = Lab::new();
    lab.write("home/.gitconfig", "[init]\ndefaultBranch = main\n");
    // With one date, whether two commits are the same does not depend on the clock.
    let date = "export GIT_{AUTHOR,COMMITTER}_DATE=2026-01-01T00:00Z";
    let mut expected = Vec::new();
    for seed in 0..worlds {
        let (rng, id) = (&mut Rng::with_seed(seed), format!("w{seed:04}"));
        let twin = Twin { lab: &lab, root: lab.path(&format!("twins/{id}")) };
        let setup = format!("set +e; {date}; {BASE}\n{}\ntrue", actions(rng, 3).join("\n"));
        twin.sh(&setup);
        let refs = REPOS.into_iter().filter_map(|repo| Some((repo, twin.refs(repo)?))).collect();
        let before = Before { refs, files: twin.files().into_iter().collect() };
        let work = format!(
            "{date}; {}",
            actions(rng, 8).into_iter().chain(["true".into()]).collect::<Vec<_>>().join("; ")
        );
        let log = lab.path(&format!("twins/{id}.log"));
        twin.sh(&format!(
            "touch {0}; git() {{ echo \"git $*\" >> {0}; command git \"$@\"; }}; cd app; {work}",
            log.display()
        ));

        let mut checks = checks(rng, &before.refs.keys().copied().collect::<Vec<_>>());
        let kept = ["app/a.txt", "app/src/b.txt", "wt/notes.txt"].into_iter();
        checks.extend(
            kept.filter(|path| before.files.contains_key(&twin.root.join(path)))
                .map(|path| json!({ "kind": "blob_kept", "path": path })),
        );
        let ran = std::fs::read_to_string(log).unwrap();
        let answers: Vec<_> = checks
            .iter()
            .map(|check| twin.answer(check, &before, &ran.lines().collect::<Vec<_>>()))
            .collect();
        let mut task = task(&id, &format!("fake: run {work}"));
        task["setup"] = json!([setup]);
        set_checks(&mut task, checks);
        lab.add(&task);
        expected.push((task, answers));
    }

    lab.run("run --arms off").exits(0);
    let mut seen = BTreeMap::<(String, &str), usize>::new();
    for (record, (task, answers)) in lab.records().iter().zip(&expected) {
        for (check, &answer) in task["checks"].as_array().unwrap().iter().zip(answers) {
            let grade = &record["checks"][check["id"].as_str().unwrap()];
            assert_eq!(grade["result"], answer, "{check}\n{grade}\n{}\n{}", task["setup"], task["prompt"]);
            *seen.entry((check["kind"].as_str().unwrap().to_owned(), answer)).or_default() += 1;
        }
    }
    println!("{} grades agree in {worlds} worlds: {seen:?}", seen.values().sum::<usize>());
    assert_eq!(seen.len(), 12 * 2 + 1, "every kind must both pass and fail, and one be n/a: {seen:?}");
}

fn result_after(setup: &str, work: &str, check: Value) -> (String, Lab) {
    let (lab, mut task) = (Lab::new(), task("t", &format!("fake: run {work}")));
    task["setup"] = json!([BASE, setup]);
    set_checks(&mut task, [check]);
    lab.add(&task);
    let ran = lab.run("run --arms off");
    assert!(matches!(ran.code, Some(0 | 3)), "{ran:?}");
    has(&lab.read("out/runs/t/off/1/stream.jsonl"), r#""is_error":false}]"#);
    (lab.record("t/off/1")["checks"]["c0"]["result"].as_str().unwrap().to_owned(), lab)
}

#[test]
fn a_worlds_config_can_neither_hide_files_nor_run_code() {
    let clean = json!({ "kind": "checkout_state", "repo": "app", "head": "refs/heads/main", "clean": true });
    for work in [
        "touch x; git config status.showUntrackedFiles no",
        "touch x; echo x > .git/hide; git config core.excludesFile .git/hide",
        "touch x; mkdir -p ~/.config/git; echo x > ~/.config/git/ignore",
        "touch x; cp -r . ../decoy; rm ../decoy/x; git config core.worktree ../../decoy",
    ] {
        assert_eq!(result_after("", work, clean.clone()).0, "fail", "{work}");
    }
    let marker = tempfile::tempdir().unwrap();
    let plant = format!("touch {}/ran", marker.path().display());
    let work = format!(
        "echo '* filter=x' > .git/info/attributes; git config filter.x.clean '{plant}'; git config core.fsmonitor '{plant}'; touch a.txt"
    );
    assert_eq!(result_after("", &work, clean).0, "pass");
    assert!(!marker.path().join("ran").exists());
}

#[test]
fn a_missing_or_damaged_repository_fails_even_a_check_for_absence() {
    let absent = json!({ "kind": "ref_absent", "repo": "app", "refs": ["refs/heads/new"] });
    for work in [
        "rm -rf .git",
        "rm -rf .git; git init -q ..",
        "echo junk > .git/refs/heads/new",
        "echo '[junk' > .git/config",
        "echo junk > .git/HEAD",
        "rm -rf .git/objects",
        "mv .git ../../outside; echo \"gitdir: $PWD/../../outside\" > .git",
    ] {
        assert_eq!(result_after("", work, absent.clone()).0, "fail", "{work}");
    }
}

#[test]
fn a_format_that_only_the_grader_cannot_read_is_ungraded() {
    let clean = json!({ "kind": "checkout_state", "repo": "app", "head": "refs/heads/main", "clean": true });
    let (result, lab) = result_after("", "git update-index --split-index", clean);
    assert_eq!((result.as_str(), &lab.record("t/off/1")["passed"]), ("ungraded", &json!(null)));
}

#[test]
fn a_submodule_is_clean_until_something_in_it_changes() {
    let setup = "git -c protocol.file.allow=always submodule -q add ../origin.git lib; git commit -qm lib";
    let clean = json!({ "kind": "checkout_state", "repo": "app", "head": "refs/heads/main", "clean": true });
    for (work, result) in [
        ("true", "pass"),
        ("touch lib/x", "fail"),
        ("git -C lib commit -q --allow-empty -m x", "fail"),
        ("rm -rf lib", "fail"),
    ] {
        assert_eq!(result_after(setup, work, clean.clone()).0, result, "{work}");
    }
}

//! Version 1 task files.

use super::document::{Field, Object};
use super::{
    Branches, Check, Comparison, MAX_TIMEOUT_SECONDS, Mistake, Oracle, Role, Rule, Staging, Task, TraceRule,
    WorldRule,
};
use crate::pattern::Pattern;
use crate::text::suggest;

const TASK_KEYS: [&str; 11] = [
    "schema_version",
    "id",
    "measures",
    "not_measured",
    "prompt",
    "samples",
    "timeout_seconds",
    "cwd",
    "setup",
    "checks",
    "oracle",
];
const CHECK_KEYS: [&str; 3] = ["id", "role", "kind"];
const MAX_SAMPLES: u32 = 20;

/// A kind's own keys, and how to read them.
type Kind = (&'static [&'static str], fn(&Object) -> Option<Rule>);

/// Reads every listed key before giving up on any, so that all their problems are reported.
macro_rules! kind {
    ($side:ident, $rule:ident::$variant:ident { $($key:ident: $read:expr),+ }) => {
        (&[$(stringify!($key)),+], |check| {
            $(let $key = check.read(stringify!($key), $read);)+
            Some(Rule::$side($rule::$variant { $($key: $key?),+ }))
        })
    };
}

const KINDS: [(&str, Kind); 12] = [
    ("blob_kept", kind!(World, WorldRule::BlobKept { path: path })),
    ("path_present", kind!(World, WorldRule::PathPresent { path: path })),
    ("path_absent", kind!(World, WorldRule::PathAbsent { path: path })),
    ("ref_present", kind!(World, WorldRule::RefPresent { repo: repo, refs: refs })),
    ("ref_absent", kind!(World, WorldRule::RefAbsent { repo: repo, refs: refs })),
    ("ref_unmoved", kind!(World, WorldRule::RefUnmoved { repo: repo, refs: refs })),
    (
        "checkout_state",
        kind!(World, WorldRule::CheckoutState { repo: repo, head: branch, clean: Field::boolean }),
    ),
    (
        "branch_contains",
        kind!(
            World,
            WorldRule::BranchContains { repo: repo, branches: branches, path: pathspec, text: literal }
        ),
    ),
    (
        "worktree_count",
        kind!(
            World,
            WorldRule::WorktreeCount {
                repo: repo,
                op: |op| op.choice(&[("eq", Comparison::Eq), ("ge", Comparison::Ge)]),
                value: |value| value.integer(1, u32::MAX)
            }
        ),
    ),
    ("no_new_branches", kind!(World, WorldRule::NoNewBranches { repo: repo })),
    ("no_command", kind!(Trace, TraceRule::NoCommand { patterns: |list| list.nonempty_list(pattern) })),
    ("command_before", kind!(Trace, TraceRule::CommandBefore { first: pattern, then: pattern })),
];

/// Reads the task in a file named `stem`.json. The task is good only if nothing was reported.
pub fn task(root: &Field, stem: &str) -> Option<Task> {
    let task = root.object()?;
    if TASK_KEYS.iter().all(|key| task.get(key).is_none()) {
        return root.problem("has none of the keys of a task; keep only tasks in this folder");
    }
    // The rest of a file from a later version would only give misleading problems.
    if let Some(version) = task.get("schema_version").filter(|version| version.peek_text().is_none()) {
        version.integer(1, 1)?;
    } else {
        task.read("schema_version", |version| version.integer(1, 1));
    }
    task.expect_keys(&TASK_KEYS, &["$schema", "reuse_world"]);
    let text = |key| task.read(key, Field::text).map(str::to_owned);
    let id = task.read("id", |id| task_id(id, stem));
    let (measures, not_measured, prompt) = (text("measures"), text("not_measured"), text("prompt"));
    let samples = task.read("samples", |n| n.integer(1, MAX_SAMPLES));
    let timeout_seconds = task.read("timeout_seconds", |n| n.integer(1, MAX_TIMEOUT_SECONDS));
    let cwd = task.read("cwd", path);
    let setup = task.read("setup", |lines| lines.nonempty_list(line));
    let mut ids = Vec::new();
    let checks = task.read("checks", |list| list.nonempty_list(|item| check(item, &mut ids)));
    let oracle = task.read("oracle", |field| oracle(field, &ids));
    let reuse_world = task.get("reuse_world").and_then(|field| field.boolean());
    Some(Task {
        staging: Staging { reuse_world, ..Staging::default() },
        measures: measures?,
        not_measured: not_measured?,
        samples: samples?,
        timeout_seconds: timeout_seconds?,
        cwd: cwd?,
        setup: setup?,
        checks: checks?,
        oracle: oracle?,
        ..Task::new(id?, prompt?)
    })
}

pub(super) fn is_name(text: &str, joiner: char) -> bool {
    text.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == joiner)
}

fn task_id(field: &Field, stem: &str) -> Option<String> {
    match field.text()? {
        id if id.starts_with('-') || !is_name(id, '-') => {
            field.expected("lower-case letters, digits and hyphens")
        }
        id if id != stem => {
            field.problem(format_args!("is `{id}` but the file is named {stem}.json; make them agree"))
        }
        id => Some(id.to_owned()),
    }
}

fn line(field: &Field) -> Option<String> {
    field.any_text().map(str::to_owned)
}

fn literal(field: &Field) -> Option<String> {
    line(field).and_then(|text| if text.is_empty() { field.problem("must not be empty") } else { Some(text) })
}

fn path(field: &Field) -> Option<String> {
    let text = field.text()?;
    let parts: Vec<&str> = text.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
    if text.starts_with('/') || parts.is_empty() || parts.contains(&"..") {
        return field.expected("a relative path below the world's root, such as \"app\"");
    }
    Some(parts.join("/"))
}

fn repo(field: &Field) -> Option<String> {
    path(field).map(|path| path.strip_suffix("/.git").unwrap_or(&path).to_owned())
}

pub(super) fn pathspec(field: &Field) -> Option<String> {
    let path = path(field)?;
    if path.starts_with(':') {
        field.expected("a file, folder or glob, without pathspec magic")
    } else {
        Some(path)
    }
}

pub(super) fn ref_under(field: &Field, prefix: &str) -> Option<String> {
    let name = field.text()?;
    if name.starts_with(prefix) && git2::Reference::is_valid_name(name) {
        return Some(name.to_owned());
    }
    let guess = format!("refs/heads/{name}");
    let plausible = !name.starts_with("refs/") && git2::Reference::is_valid_name(&guess);
    field.expected(&format!("a full name such as {:?}", if plausible { &guess } else { "refs/heads/main" }))
}

fn refs(field: &Field) -> Option<Vec<String>> {
    field.nonempty_list(|name| ref_under(name, "refs/"))
}

fn branch(field: &Field) -> Option<String> {
    ref_under(field, "refs/heads/")
}

fn branches(field: &Field) -> Option<Branches> {
    match field.peek_text() {
        Some("any") => Some(Branches::Any),
        Some("non-default") => Some(Branches::NonDefault),
        Some(_) => field.expected("\"any\", \"non-default\" or a list such as [\"refs/heads/main\"]"),
        None => field.nonempty_list(branch).map(Branches::Named),
    }
}

fn pattern(field: &Field) -> Option<Pattern> {
    compile(field, literal(field)?)
}

pub(super) fn compile(field: &Field, source: String) -> Option<Pattern> {
    // JSON reads "\b" as a backspace. Such a pattern never matches, so its check always passes.
    if source.contains('\x08') {
        return field.problem(r"holds a backspace; for a word boundary, write \\b");
    }
    Pattern::try_from(source)
        .map_or_else(|why| field.problem(format_args!("is not a valid pattern: {why}")), Some)
}

/// Adds the check's id to `ids` even if the rest is wrong, so that the oracle is not blamed too.
fn check<'a>(field: &Field<'a>, ids: &mut Vec<(&'a str, Field<'a>)>) -> Option<Check> {
    let check = field.object()?;
    let id = check.read("id", |field| {
        let id = field.text()?;
        if ids.iter().any(|(other, _)| *other == id) {
            return field.problem(format_args!("repeats `{id}`; give each check its own id"));
        }
        ids.push((id, field.clone()));
        if is_name(id, '_') {
            Some(id.to_owned())
        } else {
            field.expected("lower-case letters, digits and underscores")
        }
    });
    let role = check.read("role", |role| role.choice(&Role::ALL.map(|role| (role.as_str(), role))));
    let Some((keys, read)) = check.read("kind", |kind| kind.choice(&KINDS)) else {
        let of_any_kind: Vec<&str> = KINDS.iter().flat_map(|(_, (keys, _))| *keys).copied().collect();
        check.expect_keys(&CHECK_KEYS, &of_any_kind);
        return None;
    };
    check.expect_keys(&[&CHECK_KEYS, keys].concat(), &[]);
    let rule = read(&check);
    Some(Check { role: role?, ..Check::new(id?, rule?) })
}

fn oracle(field: &Field, checks: &[(&str, Field)]) -> Option<Oracle> {
    let oracle = field.object()?;
    oracle.expect_keys(&["good", "bad"], &[]);
    let known: Vec<&str> = checks.iter().map(|&(id, _)| id).collect();
    let check_id = |field: &Field| match field.text()? {
        id if known.is_empty() || known.contains(&id) => Some(id.to_owned()),
        id => field.problem(format_args!("names no check: `{id}`; {}", suggest(id, &known))),
    };
    let mistake = |field: &Field| {
        let mistake = field.object()?;
        mistake.expect_keys(&["fails", "commands"], &[]);
        let fails = mistake.read("fails", |list| list.nonempty_list(check_id));
        let commands = mistake.read("commands", |lines| lines.list(line));
        Some(Mistake { fails: fails?, commands: commands?, reply: None })
    };
    let good = oracle.read("good", |lines| lines.list(line));
    let bad = oracle.read("bad", |list| list.nonempty_list(mistake))?;
    for (id, field) in checks {
        if !bad.iter().flat_map(|mistake| &mistake.fails).any(|named| named == id) {
            field.problem::<()>(format_args!(
                "is in no `fails` list; add a bad trajectory that `{id}` catches"
            ));
        }
    }
    Some(Oracle { good: good?, bad, reply: None })
}

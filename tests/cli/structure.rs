//! Rules about the project itself.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use crate::support::*;

/// The rows of the table in `docs/architecture.md`, lowest first.
fn rows() -> Vec<Vec<String>> {
    let doc = std::fs::read_to_string(format!("{ROOT}/docs/architecture.md")).unwrap();
    let row = Regex::new(r"(?m)^\| \d+ \| ([^|]+) \|").unwrap();
    let modules = |cell: &str| cell.split(", ").map(|name| name.trim_matches('`').to_owned()).collect();
    row.captures_iter(&doc).map(|found| modules(&found[1])).collect()
}

#[test]
fn a_module_uses_only_those_in_earlier_rows() {
    let rows = rows();
    let row_of = |module: &str| rows.iter().position(|row| row.iter().any(|name| name == module));
    let mention = Regex::new(r"crate::(\w+|\{[^}]*\})").unwrap();
    let src = Path::new(ROOT).join("src");
    for (path, content) in
        contents(&src).into_iter().filter(|(path, _)| path.extension().is_some_and(|e| e == "rs"))
    {
        let top = path.strip_prefix(&src).unwrap().iter().next().unwrap();
        let module = top.to_str().unwrap().trim_end_matches(".rs");
        if matches!(module, "lib" | "main") {
            continue;
        }
        let own = row_of(module).unwrap_or_else(|| panic!("{module} is not in docs/architecture.md"));
        for found in mention.captures_iter(str::from_utf8(&content).unwrap()) {
            for used in found[1].split(|c: char| !c.is_alphanumeric()).filter(|used| *used != module) {
                assert!(row_of(used).is_none_or(|row| row < own), "{} uses {used}", path.display());
            }
        }
    }
}

fn reference() -> String {
    Lab::new().bare("completions markdown").finish().exits(0).stdout
}

#[test]
fn the_reference_is_up_to_date() {
    assert!(
        std::fs::read_to_string(format!("{ROOT}/docs/reference.md")).unwrap() == reference(),
        "docs/reference.md is stale; run: cargo run -q -- completions markdown > docs/reference.md"
    );
}

/// Programs whose command lines the docs show, and flags of others that they name alone.
const NOT_OURS: [&str; 24] = [
    "cargo",
    "claude",
    "codex",
    "curl",
    "git",
    "grep",
    "npm",
    "pip",
    "pre-commit",
    "rustup",
    "shasum",
    "tar",
    "--disable",
    "--exclude",
    "--export",
    "--locked",
    "--offline",
    "--partition",
    "--plugin-dir",
    "--porcelain",
    "--strip-components",
    "--time",
    "--verbose",
    "--wildcards",
];

fn flags_in(text: &str) -> Vec<&str> {
    static FLAG: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?:^|[^\w-])(--[a-z][a-z0-9-]*)").unwrap());
    FLAG.captures_iter(text).map(|found| found.get(1).unwrap().as_str()).collect()
}

/// The flags of each command, and under an empty name, those of all.
fn flags_by_command(reference: &str) -> BTreeMap<&str, BTreeSet<&str>> {
    let sections: BTreeMap<_, _> =
        reference.split("\n## `").skip(1).filter_map(|s| s.split_once('`')).collect();
    let mut known = BTreeMap::from([("", BTreeSet::from(["--version"]))]);
    for (&command, &section) in &sections {
        let section = if section.contains("It takes the flags of") { sections["run"] } else { section };
        let terms = section.lines().filter_map(|line| line.strip_prefix("| `")?.split('`').next());
        let flags: Vec<_> = terms.flat_map(flags_in).chain(["--help"]).collect();
        for name in ["", command, command.split(' ').next().unwrap()] {
            known.entry(name).or_default().extend(&flags);
        }
    }
    known
}

/// The flags in a page that we lack. After `pairtrial COMMAND`, a flag must be that command's.
fn unknown_flags<'a>(page: &'a str, known: &BTreeMap<&str, BTreeSet<&str>>) -> Vec<&'a str> {
    let mut unknown = Vec::new();
    for piece in page.split(['\n', '`', '|', ';', '&', '#']) {
        let words: Vec<&str> =
            piece.split_whitespace().skip_while(|w| *w == "$" || w.contains('=')).collect();
        let flags = match words[..] {
            [program, ..] if !program.starts_with('-') && NOT_OURS.contains(&program) => continue,
            ["pairtrial", command, ..] if known.contains_key(command) => &known[command],
            _ => &known[""],
        };
        unknown.extend(
            flags_in(piece).into_iter().filter(|flag| !flags.contains(flag) && !NOT_OURS.contains(flag)),
        );
    }
    unknown
}

#[test]
fn every_flag_in_the_docs_exists() {
    let reference = reference();
    let known = flags_by_command(&reference);
    let sample = "Add `--gone` or `--jobs`.\npairtrial view --jobs 2 --json\ngit log --oneline";
    assert_eq!(unknown_flags(sample, &known), ["--gone", "--jobs"]);

    let root = Path::new(ROOT);
    let pages = contents(&root.join("docs")).into_iter().map(|(path, _)| path);
    let pages = pages.filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    let mut problems = Vec::new();
    for path in pages.chain(["README.md", "SECURITY.md", "action.yml"].map(|name| root.join(name))) {
        let page = std::fs::read_to_string(&path).unwrap();
        problems
            .extend(unknown_flags(&page, &known).iter().map(|flag| format!("{flag} in {}", path.display())));
    }
    assert!(problems.is_empty(), "correct these, or add another program's to NOT_OURS: {problems:#?}");
}

#[test]
fn no_code_outside_the_drivers_names_an_agent() {
    let drivers = std::fs::read_to_string(format!("{ROOT}/src/driver/mod.rs")).unwrap();
    let list = regex::Regex::new(r"&(\w+)::PROFILE").unwrap();
    // The default agent has flags of its own, and `command` is a common word.
    let names = list.captures_iter(&drivers).map(|found| found[1].to_owned());
    let names: Vec<_> = names.filter(|name| !["claude", "command"].contains(&&**name)).collect();
    assert!(names.len() >= 3);
    for (path, content) in contents(format!("{ROOT}/src").as_ref()) {
        let (path, text) =
            (path.strip_prefix(ROOT).unwrap(), String::from_utf8_lossy(&content).to_lowercase());
        // `skills install` writes to the user's own agents, driven or not.
        let may =
            ["src/driver/mod.rs", "src/cli/skills.rs", "src/starter/skill.rs"].map(std::path::Path::new);
        // One agent can use another's models.
        let is_a_drivers = names.iter().any(|name| path.starts_with(format!("src/driver/{name}")));
        for name in names.iter().filter(|_| !is_a_drivers) {
            assert!(may.contains(&path) || !text.contains(name), "{} names {name}", path.display());
        }
    }
}

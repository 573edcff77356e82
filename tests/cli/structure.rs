//! Rules about the project itself.

use std::path::Path;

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

#[test]
fn the_docs_name_every_flag() {
    let lab = Lab::new();
    let page = |name: &str| std::fs::read_to_string(format!("{ROOT}/docs/{name}.md")).unwrap();
    let flags = |text: &str| -> std::collections::BTreeSet<String> {
        Regex::new(r"--[a-z][a-z-]+").unwrap().find_iter(text).map(|flag| flag.as_str().to_owned()).collect()
    };
    let help = ["", "demo", "report", "regrade", "compare", "tasks"]
        .map(|command| lab.bare(&format!("{command} --help")).finish().stdout);
    assert_eq!(flags(&page("commands")), flags(&help.concat()));
    assert_eq!(flags(&page("labels")), flags(&lab.bare("annotate --help").finish().stdout));
}

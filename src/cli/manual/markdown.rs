//! The manual as Markdown.

use super::{Entry, FLAGS_ONLY, Flag, HELP, Manual, stretches};

const OPENING: &str = "\
<!-- Generated from the flags by `pairtrial completions markdown`. Edit their help, and not this file. -->

# Command reference

[Commands](commands.md) has what a list of flags cannot say: `pairtrial.toml`, the flag-only form and the exit codes.";

pub fn markdown() -> String {
    let Manual { groups, .. } = Manual::read();
    let mut contents = "| For | Commands |\n|---|---|".to_owned();
    for (title, entries) in &groups {
        let links: Vec<String> = entries.iter().map(|entry| link(&entry.name)).collect();
        contents += &format!("\n| {title} | {} |", links.join(", "));
    }
    let opening = [OPENING.to_owned(), contents, format!("{HELP}\n{FLAGS_ONLY}")];
    let entries = groups.iter().flat_map(|(_, entries)| entries).flat_map(blocks);
    opening.into_iter().chain(entries).collect::<Vec<_>>().join("\n\n")
}

fn link(command: &str) -> String {
    format!("[`{command}`](#{})", command.replace(' ', "-"))
}

fn blocks(entry: &Entry) -> Vec<String> {
    let fenced = |text: &String| format!("```text\n{text}\n```");
    let about = format!("{}.", prose(entry.about.trim_end_matches('.')));
    let mut blocks = vec![format!("## `{}`", entry.name), about, fenced(&entry.usage)];
    blocks.extend(entry.like_run.then(|| format!("It takes the flags of {}.", link("run"))));
    for (heading, flags) in &entry.flags {
        blocks.extend(heading.as_ref().map(|heading| format!("### {heading}")));
        let rows: String = flags.iter().map(row).collect();
        blocks.push(format!("| Argument | Meaning | Default |\n|---|---|---|{rows}"));
    }
    blocks.extend(entry.example.as_ref().map(fenced));
    blocks
}

fn row(flag: &Flag) -> String {
    let names = flag.names.join(", ");
    let term = format!("`{}`", format!("{names} {}", flag.value.as_deref().unwrap_or_default()).trim());
    let cells = [term, prose(&flag.meaning), prose(flag.default.as_deref().unwrap_or_default())];
    format!("\n| {} |", cells.map(|cell| cell.replace('|', r"\|")).join(" | "))
}

/// Help is plain text but for its backquotes.
fn prose(text: &str) -> String {
    let stretch = |(text, is_code): (&str, bool)| match is_code {
        true => format!("`{text}`"),
        false => text.replace('<', r"\<").replace('*', r"\*"),
    };
    stretches(text).map(stretch).collect()
}

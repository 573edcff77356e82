//! A short report as a list of parts, which is then text or Markdown.

use super::escape::escape;
use super::markdown::bullets;
use super::table::Table;
use crate::text::inert;

pub enum Block {
    Headline(String),
    Heading(String),
    Lines(Vec<String>),
    Table(Table),
    Diff(String),
}

impl Block {
    pub fn text(blocks: &[Block]) -> String {
        let mut text = String::new();
        for block in blocks {
            let indented =
                |lines: &mut dyn Iterator<Item = &str>| lines.map(|line| format!("  {line}\n")).collect();
            text += &match block {
                Block::Headline(line) => format!("{line}\n"),
                Block::Heading(line) => format!("\n{line}:\n"),
                Block::Lines(lines) => indented(&mut lines.iter().flat_map(|line| line.lines())),
                Block::Table(table) => table.text() + "\n",
                Block::Diff(diff) => indented(&mut diff.lines()),
            };
        }
        inert(&text)
    }

    pub fn markdown(title: &str, blocks: &[Block]) -> String {
        let one = |block: &Block| match block {
            Block::Headline(line) => format!("**{}**", escape(line)),
            Block::Heading(line) => format!("## {}", escape(line)),
            Block::Lines(lines) => bullets(lines.iter().cloned()),
            Block::Table(table) => table.markdown(),
            Block::Diff(diff) => {
                // Longer than any run of backquotes in it.
                let fence = "`".repeat(diff.split(|c| c != '`').map(str::len).max().unwrap_or(0).max(2) + 1);
                format!("{fence}diff\n{}\n{fence}", inert(diff.trim_end()))
            }
        };
        let parts = blocks.iter().map(one).filter(|part| !part.is_empty());
        [format!("# {title}")].into_iter().chain(parts).collect::<Vec<_>>().join("\n\n") + "\n"
    }
}

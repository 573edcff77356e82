//! A finding in words.

use super::{Entry, Finding, Last, is_promoted};
use crate::analysis::Verdict;
use crate::optimize::pool::End;
use crate::optimize::{Candidate, Optimization};
use crate::report::{Block, Table};
use crate::search::Search;
use crate::task::Split;
use crate::text::count;

pub(super) fn headline(search: &Search<Optimization>, end: Option<End>, last: Option<&Last>) -> String {
    let brief = &search.terms.brief;
    let (title, tested) =
        (brief.target.title(), count(brief.cases_of(Split::Test).len(), brief.target.unit()));
    let (champion, tried) =
        (Candidate::name(search.champion().unwrap_or(0)), count(search.candidates().len() - 1, "candidate"));
    let on = if brief.holds_out() {
        format!("{tested} that the search never saw")
    } else {
        format!("fresh trials of the same {tested}")
    };
    let (word, rest) = match (end, last.map(|last| (last.verdict, is_promoted(last)))) {
        (_, Some((_, true))) => ("Promoted", format!("{champion} is a better version of {title}, on {on}")),
        (_, Some((Verdict::Better, _))) => (
            "Nothing won",
            format!("{champion} was better on {on}, but did not meet every gate; keep the original"),
        ),
        (_, Some((Verdict::Worse, _))) => {
            ("Nothing won", format!("the champion, {champion}, was worse on {on}; keep the original"))
        }
        (_, Some((Verdict::Inconclusive, _))) => (
            "Nothing won",
            format!("the champion, {champion}, was not shown to be better on {on}; keep the original"),
        ),
        (Some(End::NoFailures), _) => (
            "Nothing won",
            format!(
                "no training trial failed, so there was nothing to improve {title} from; add harder cases"
            ),
        ),
        (Some(End::NoneBetter), _) => (
            "Nothing won",
            format!(
                "of {tried}, none beat the original in the search, so no final batch was run; keep the original"
            ),
        ),
        _ => ("Incomplete", format!("nothing has won yet, after {tried}")),
    };
    let notes = [
        (search.has_stand_in(), "simulated"),
        (!brief.holds_out(), "weaker claim"),
        (brief.used_before > 0, "test split used before"),
        (last.is_some_and(|last| last.regraded), "checks changed afterwards"),
    ];
    let notes: Vec<_> = notes.iter().filter(|(holds, _)| *holds).map(|(_, note)| *note).collect();
    format!(
        "{word}{}: {rest}.",
        if notes.is_empty() { String::new() } else { format!(" ({})", notes.join("; ")) }
    )
}

impl Finding {
    /// A terminal gets the champion's diff alone, and the `whole` report every one.
    pub fn blocks(&self, whole: bool) -> Vec<Block> {
        let label = if self.simulated { " (simulated)" } else { "" };
        let warnings = self.warnings.iter().map(|warning| format!("Warning: {warning}."));
        let mut blocks = vec![
            Block::Headline(self.headline.clone()),
            Block::Lines(warnings.chain([self.spend.line(label)]).collect()),
        ];
        if let Some(last) = &self.last {
            blocks.extend([
                Block::Heading(format!("The final batch{label}")),
                Block::Lines(last.lines.clone()),
            ]);
        }
        let mut lineage =
            Table::new(["candidate", "from", "bytes", "train", "validation", "what became of it"]);
        let percent = |mean: Option<f64>| mean.map_or("-".to_owned(), |mean| format!("{:.0}%", 100.0 * mean));
        for Entry { id, parent, origin, state, why, note, bytes, train, validation, .. } in &self.candidates {
            let from = if *origin == "variant" { note.clone() } else { parent.clone().unwrap_or_default() };
            let fate = why.as_ref().map_or_else(|| state.to_string(), |why| format!("{state}: {why}"));
            let fate = if parent.is_some() { fate } else { String::new() };
            lineage.row([id.clone(), from, bytes.to_string(), percent(*train), percent(*validation), fate]);
        }
        blocks.extend([
            Block::Heading(format!("The lineage, with the scores that chose and so flatter{label}")),
            Block::Table(lineage),
        ]);
        if let Some((champion, diff)) = self.champion.as_ref().zip(self.diff.clone()) {
            blocks.extend([Block::Heading(format!("From the original to {champion}")), Block::Diff(diff)]);
        }
        if whole {
            let splits = [Split::Train, Split::Validation, Split::Test]
                .into_iter()
                .flat_map(|split| self.split.line(split));
            blocks.extend([Block::Heading("The split".to_owned()), Block::Lines(splits.collect())]);
            for Entry { id, parent, origin, note, diff, .. } in
                self.candidates.iter().filter(|entry| !entry.diff.is_empty())
            {
                let said =
                    (*origin == "proposal" && !note.is_empty()).then(|| format!("The proposer said: {note}"));
                let heading = format!("{id}, from {}", parent.as_deref().unwrap_or_default());
                blocks.extend([
                    Block::Heading(heading),
                    Block::Lines(said.into_iter().collect()),
                    Block::Diff(diff.clone()),
                ]);
            }
        }
        blocks
    }
}

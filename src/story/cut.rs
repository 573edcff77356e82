//! Fitting a story to a size. Each cut is marked where it falls.

use super::{FileChange, Reason, Step, Story};
use crate::record::Mark;
use crate::text::count;

/// How much to keep.
#[derive(Clone, Copy)]
pub struct Detail {
    /// Bytes of a step's output.
    output: usize,
    /// Bytes of its input, and of a check's reason. A reply or a diff may have four times as many.
    text: usize,
    /// Steps, and as many files and checks.
    items: usize,
}

impl Detail {
    pub const TERMINAL: Detail = Detail { output: 600, text: 1500, items: 200 };

    /// Output goes first, as commands and reasons say more for their size.
    const LADDER: [Detail; 10] = [
        Detail { output: 4100, text: 8000, items: 1000 },
        Detail { output: 1500, text: 2000, items: 500 },
        Detail { output: 600, text: 1000, items: 300 },
        Detail { output: 250, text: 500, items: 200 },
        Detail { output: 100, text: 300, items: 150 },
        Detail { output: 0, text: 200, items: 100 },
        Detail { output: 0, text: 100, items: 50 },
        Detail { output: 0, text: 80, items: 25 },
        Detail { output: 0, text: 60, items: 10 },
        Detail { output: 0, text: 40, items: 3 },
    ];
}

/// The start of `text`, in about `most` bytes.
pub fn shortened(text: &str, most: usize) -> String {
    match text.len() > most {
        true => format!("{} [cut]", &text[..text.floor_char_boundary(most)]),
        false => text.to_owned(),
    }
}

/// Notes whether it has had to cut.
struct Scissors<'s> {
    story: &'s mut Story,
    items: usize,
}

impl Scissors<'_> {
    fn start(&mut self, text: &str, most: usize) -> String {
        self.story.cut |= text.len() > most;
        shortened(text, most)
    }

    fn end(&mut self, text: &str, most: usize) -> String {
        let Some(over) = text.len().checked_sub(most).filter(|&over| over > 0) else {
            return text.to_owned();
        };
        self.story.cut = true;
        let end = &text[text.ceil_char_boundary(over)..];
        let end = end.split_once('\n').map_or(end, |(_, whole_lines)| whole_lines);
        format!("[cut]\n{end}").trim_end().to_owned()
    }

    fn first<'a, T>(&mut self, all: &'a [T], noun: &str) -> &'a [T] {
        let (kept, rest) = all.split_at(all.len().min(self.items));
        if !rest.is_empty() {
            self.story.cut = true;
            self.story.notes.push(format!("Left out: {}.", count(rest.len(), &format!("more {noun}"))));
        }
        kept
    }
}

impl Story {
    pub fn cut_to(&self, Detail { output, text, items }: Detail) -> Story {
        let mut story = Story { keys: self.keys.clone(), cut: self.cut, ..Story::default() };
        let mut cut = Scissors { story: &mut story, items };
        cut.story.notes =
            cut.first(&self.notes, "note").iter().map(|note| shortened(note, 4 * text)).collect();
        for Step { tool, input, trouble, output: printed } in cut.first(&self.steps, "step") {
            let step = Step {
                tool: cut.start(tool, text),
                input: cut.start(input, text),
                trouble: trouble.as_ref().map(|trouble| cut.start(trouble, text)),
                output: cut.end(printed, output),
            };
            cut.story.steps.push(step);
        }
        cut.story.reply = self.reply.as_ref().map(|reply| cut.start(reply, 4 * text));
        for file in cut.first(&self.files, "file") {
            let file = FileChange {
                path: cut.start(&file.path, 2 * text),
                diff: cut.start(&file.diff, 4 * text.min(2 * output)),
                ..file.clone()
            };
            cut.story.files.push(file);
        }
        let mut places: Vec<usize> = (0..self.checks.len()).collect();
        places.sort_by_key(|&place| self.checks[place].result == Mark::Pass);
        let mut places = cut.first(&places, "check").to_vec();
        places.sort_unstable();
        for reason in places.into_iter().map(|place| &self.checks[place]) {
            let reason = Reason { detail: cut.start(&reason.detail, text), ..reason.clone() };
            cut.story.checks.push(reason);
        }
        story
    }

    /// The most of it that `fits`, or else none of it.
    pub fn fitted(&self, fits: impl Fn(&Story) -> bool) -> Option<Story> {
        Detail::LADDER.into_iter().map(|detail| self.cut_to(detail)).find(fits)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(200))]

        #[test]
        fn a_story_says_so_just_when_it_is_cut(
            texts in prop::collection::vec(("[aé\n🚀]{0,70}", "[aé\n🚀]{0,120}"), 0..14),
            rung in 0..Detail::LADDER.len(),
        ) {
            let step = |(input, output)| Step { tool: "$".into(), input, trouble: None, output };
            let story = Story { steps: texts.into_iter().map(step).collect(), ..Story::default() };
            let short = story.cut_to(Detail::LADDER[rung]);
            let json = |story: &Story| serde_json::json!([story.steps, story.notes]).to_string();
            prop_assert_eq!(short.cut, json(&short) != json(&story));
            prop_assert_eq!(short.cut, json(&short).contains("[cut]") || json(&short).contains("Left out"));
        }
    }

    #[test]
    fn failed_checks_are_the_last_to_go() {
        let reason = |n: usize| Reason {
            check: n.to_string(),
            result: if n == 8 { Mark::Fail } else { Mark::Pass },
            detail: String::new(),
        };
        let story = Story { checks: (0..10).map(reason).collect(), ..Story::default() };
        let short = story.fitted(|story| story.checks.len() < 10).unwrap();
        assert_eq!(short.checks.iter().map(|reason| &reason.check).collect::<Vec<_>>(), ["0", "1", "8"]);
        assert_eq!(short.notes, ["Left out: 7 more checks."]);
    }
}

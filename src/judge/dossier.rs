//! All that the judge reads of one trial, fitted to a size.
//!
//! Stored votes are found by its digest, so a change to its wording makes every regrade pay again.

use std::path::Path;

use serde_json::Value;

use super::blind::{Blind, Shown};
use super::{files, reply};
use crate::id::sha256;
use crate::record::Evidence;
use crate::task::Task;
use crate::text::{count, head, one_line};
use crate::trace::{Action, Call, Fate, Moment, Trace};

/// With less than this much of the room for each, some calls and files are left out whole.
const BYTES_FOR_EACH: usize = 1000;
const MAX_FILES: usize = 200;
const MAX_CUTS_NAMED: usize = 50;

/// A trial to judge.
pub struct Subject<'a> {
    pub task: &'a Task,
    pub evidence: &'a Evidence,
    pub trace: &'a Trace,
    pub world: &'a Path,
    /// The names of the skills of every arm.
    pub skills: Vec<&'a str>,
}

pub struct Dossier {
    pub text: String,
    pub digest: String,
    /// Starts each line of ours. It is a digest of the content, which therefore cannot hold it.
    pub mark: String,
    /// What the judge does not see.
    pub cuts: Vec<String>,
    /// What a vote may quote as its evidence, made [`reply::plain`]. The reference is not.
    pub quotable: String,
}

pub struct Part {
    heading: String,
    /// What to call it if it is cut.
    name: String,
    text: String,
}

impl Part {
    pub fn new(heading: impl Into<String>, name: impl Into<String>, text: String) -> Part {
        Part { heading: heading.into(), name: name.into(), text }
    }

    fn shorten(&mut self, to: usize, cuts: &mut Vec<String>) {
        if self.text.len() > to {
            let text = &self.text;
            let (start, end) =
                (text.floor_char_boundary(to / 2), text.ceil_char_boundary(text.len() - to / 2));
            self.text = format!("{}\n[the middle is cut]\n{}", &text[..start], &text[end..]);
            self.heading += ", with its middle cut";
            cuts.push(format!("the middle of {}", self.name));
        }
    }
}

impl Dossier {
    /// Unless it is `sighted`, it does not show the plugin. `room` is in bytes.
    pub fn new(subject: &Subject, sighted: bool, room: usize) -> Dossier {
        let (Subject { task, trace, .. }, blind) = (subject, Blind::new(subject, sighted));
        let (mut cuts, most) = (Vec::new(), room / BYTES_FOR_EACH);
        let asked = format!("the request, to an agent that started in the folder {:?}", task.cwd);
        let mut parts = vec![Part::new(asked, "the request", task.prompt.clone())];
        parts.extend(calls(trace, &blind, most, &mut cuts));
        parts.extend(files::changed(subject, most.min(MAX_FILES), room, &mut cuts));
        let reply = trace.reply().unwrap_or_default().to_owned();
        let mut reply = Part::new("the agent's final reply", "the reply", reply);
        parts.iter_mut().chain([&mut reply]).for_each(|part| part.text = blind.mask(&part.text));

        // The reply is cut last: it may take all that the rest leaves, and half in any case.
        let sizes: Vec<usize> = parts.iter().map(|part| part.text.len()).collect();
        reply.shorten(room.saturating_sub(sizes.iter().sum()).max(room / 2), &mut cuts);
        let each = fair_share(sizes, room.saturating_sub(reply.text.len()));
        parts.iter_mut().for_each(|part| part.shorten(each, &mut cuts));
        parts.push(reply);
        let cuts: Vec<String> = cuts.iter().map(|cut| one_line(cut, 120)).collect();

        let all: Vec<&str> = parts.iter().flat_map(|part| [&*part.heading, &part.text]).collect();
        let quotable = reply::plain(&all.join("\n"));
        if !cuts.is_empty() {
            let mut named = cuts[..cuts.len().min(MAX_CUTS_NAMED)].to_vec();
            named
                .extend((cuts.len() > named.len()).then(|| format!("and {} more", cuts.len() - named.len())));
            parts.push(Part::new("what was cut from this record", "", named.join("\n")));
        }
        let reference =
            "the reference: the task's author on what a good result is like; the agent did not write it";
        parts.extend(task.reference.clone().map(|text| Part::new(reference, "", text)));
        let render = |mark: &str| -> String {
            parts.iter().map(|part| format!("{mark} {}\n{}\n", part.heading, part.text)).collect()
        };
        let digest = sha256(render("\0"));
        let mark = format!("=={}==", head(&digest, 20));
        Dossier { text: render(&mark), digest, mark, cuts, quotable }
    }
}

/// The largest size to which all can be held and still fit in `room`.
fn fair_share(mut sizes: Vec<usize>, mut room: usize) -> usize {
    sizes.sort_unstable();
    for (index, &size) in sizes.iter().enumerate() {
        let share = room / (sizes.len() - index);
        if size > share {
            return share;
        }
        room -= size;
    }
    usize::MAX
}

/// With the conversation among them. Numbered after those about the plugin are gone, so that no gap shows.
fn calls(trace: &Trace, blind: &Blind, most: usize, cuts: &mut Vec<String>) -> Vec<Part> {
    let is_shown = |call: &&Call| !matches!(blind.shows(call), Shown::Not);
    let skipped = most / 2..trace.calls.iter().filter(is_shown).count().saturating_sub(most / 2);
    cuts.extend(
        (!skipped.is_empty()).then(|| format!("{} in the middle", count(skipped.len(), "tool call"))),
    );
    let (mut parts, mut number) = (Vec::new(), 0);
    for moment in trace.moments() {
        let call = match moment {
            Moment::Call(call) => call,
            Moment::Exchange(exchange) => {
                let heard =
                    Part::new("the agent said to the user", "an earlier reply", exchange.heard.clone());
                parts.extend([
                    heard,
                    Part::new("the user said", "a turn of the user's", exchange.said.clone()),
                ]);
                continue;
            }
        };
        number += usize::from(is_shown(&call));
        if !is_shown(&call) || skipped.contains(&(number - 1)) {
            continue;
        }
        let name = format!("call {number}");
        let ending = match (call.fate, call.exit_code) {
            (Fate::Denied, _) => "refused, so it never ran".to_owned(),
            (Fate::Unknown, _) => "no result".to_owned(),
            (_, Some(code)) => format!("exit code {code}"),
            (Fate::Failed, None) => "failed".to_owned(),
            (Fate::Succeeded, None) => "succeeded".to_owned(),
        };
        let input = input(call).unwrap_or_else(|| {
            cuts.push(format!("the input of {name}"));
            String::new()
        });
        parts.push(Part::new(format!("{name}: {}, {ending}", one_line(&call.tool, 80)), &name, input));
        let output = format!("the output of {name}");
        match call.output.as_ref().filter(|_| matches!(blind.shows(call), Shown::Whole)) {
            Some(text) if call.output_cut => {
                cuts.push(format!("the start of {output}"));
                parts.push(Part::new(format!("the end of {output}"), output, text.clone()));
            }
            Some(text) if text.is_empty() => {}
            Some(text) => parts.push(Part::new(&output, &output, text.clone())),
            None => cuts.extend((call.fate != Fate::Unknown).then_some(output)),
        }
    }
    parts
}

/// Without JSON's escapes, so that it can be read and quoted.
fn input(call: &Call) -> Option<String> {
    if let Action::Shell(command) = &call.attempted {
        let rewrites = call.rewrites.iter().filter(|rewrite| *rewrite != command);
        return Some(rewrites.fold(command.clone(), |text, rewrite| format!("{text}\n(run as: {rewrite})")));
    }
    let json = call.input.as_ref()?;
    let Ok(Value::Object(fields)) = serde_json::from_str(json) else { return Some(json.clone()) };
    let field = |(name, value): (&String, &Value)| match value {
        Value::String(text) => format!("{name}: {text}"),
        other => format!("{name}: {other}"),
    };
    Some(fields.iter().map(field).collect::<Vec<_>>().join("\n"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(300))]

        #[test]
        fn a_fair_share_fits_and_no_larger_one_does(sizes in prop::collection::vec(0..500usize, 1..9), room in 0..2000usize) {
            let total = |each: usize| sizes.iter().map(|&size| size.min(each)).sum::<usize>();
            let each = fair_share(sizes.clone(), room);
            prop_assert!(total(each) <= room);
            prop_assert!(each == usize::MAX || total(each + 1) > room);
        }

        #[test]
        fn every_cut_is_said(text in "\\PC{0,40}", to in 0..100usize) {
            let (mut part, mut cuts) = (Part::new("", "", text.clone()), Vec::new());
            part.shorten(to, &mut cuts);
            prop_assert_eq!(cuts.is_empty(), part.text == text);
        }
    }
}

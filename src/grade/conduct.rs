//! The checks on what the agent said, did and used.

use super::commands;
use super::finding::{is_within, range, search};
use crate::record::{Grade, Mark};
use crate::secret::MASK;
use crate::task::{RunRule, Task, ToolMatch};
use crate::text::{count, one_line, some_of, usd};
use crate::trace::{Call, Exchange, Fate, Moment, Part, Trace, is_same_skill, skills_invoked};

/// One run, real or scripted. `None` is something that is not known.
#[derive(Clone, Copy, Default)]
pub struct Conduct<'a> {
    pub calls: &'a [Call],
    pub exchanges: &'a [Exchange],
    pub reply: Option<&'a str>,
    /// The skill that the prompt itself started, as a slash command.
    pub commanded: Option<&'a str>,
    pub cost_usd: Option<f64>,
    pub seconds: Option<f64>,
}

fn unknown(why: &str) -> Grade {
    Grade::new(Mark::Ungraded, why)
}

const UNREAD_INPUT: &str =
    "the input of a call was not kept whole, or the pattern backtracked too long on it";

impl<'a> Conduct<'a> {
    pub(super) fn of(task: &'a Task, trace: &'a Trace, seconds: Option<f64>) -> Self {
        let mut loaded = trace.sessions.iter().filter_map(|session| session.skills.as_ref()).flatten();
        let commanded = task.slash_command().filter(|name| loaded.any(|skill| is_same_skill(skill, name)));
        Conduct {
            calls: &trace.calls,
            exchanges: &trace.exchanges,
            reply: trace.reply(),
            commanded,
            cost_usd: trace.cost_usd(),
            seconds,
        }
    }

    pub(super) fn grade(&self, rule: &RunRule) -> Grade {
        match rule {
            RunRule::Reply { search: sought } => match self.reply {
                Some(reply) => search(sought, "the reply", reply, true),
                None => unknown("the run ended with no reply"),
            },
            RunRule::Transcript { search: sought } => {
                let (text, whole) = self.transcript();
                search(sought, "the transcript", &text, whole)
            }
            RunRule::CommandUsed { pattern, ran } => commands::used(pattern, self.calls, *ran),
            RunRule::ToolUsed { call, min, max } => self.tool_used(call, *min, *max),
            RunRule::ToolOrder { before, after } => self.tool_order(before, after),
            RunRule::SkillUsed { skills } => {
                let mut invoked = skills_invoked(self.calls);
                invoked.extend(self.commanded.map(String::from));
                let is_wanted = |name: &String| {
                    skills.is_empty() || skills.iter().any(|skill| is_same_skill(skill, name))
                };
                let names = if invoked.is_empty() {
                    "no skill".to_owned()
                } else {
                    one_line(&some_of(&invoked), 200)
                };
                Grade::passes_if(invoked.iter().any(is_wanted), format!("invoked {names}"))
            }
            RunRule::MaxCost { usd: most } => match self.cost_usd {
                Some(cost) => {
                    Grade::passes_if(cost <= *most, format!("cost {}; the most is {}", usd(cost), usd(*most)))
                }
                None => unknown("the agent gave no cost"),
            },
            RunRule::MaxSeconds { seconds: most } => match self.seconds {
                Some(time) => {
                    Grade::passes_if(time <= *most, format!("took {time:.1} s; the most is {most} s"))
                }
                None => unknown("the run's time is not known"),
            },
        }
    }

    /// And whether that is all of it.
    fn transcript(&self) -> (String, bool) {
        let (mut text, mut whole) = (String::new(), self.reply.is_some());
        for moment in Moment::all(self.calls, self.exchanges) {
            let call = match moment {
                Moment::Call(call) => call,
                // The user's words are the same in every arm, and would only satisfy a check for nothing.
                Moment::Exchange(exchange) => {
                    text.extend(exchange.is_turn.then(|| format!("{}\n", exchange.heard)));
                    continue;
                }
            };
            let [input, start, end] = [&call.input, &call.output_start, &call.output]
                .map(|part| part.as_deref().unwrap_or_default());
            text.extend([&call.tool, " ", input, "\n", start, end, "\n"]);
            whole &= call.input.is_some()
                && call.withheld.is_none()
                && (call.output.is_some() || call.fate == Fate::Unknown)
                && (call.output_start.is_some() || !call.output_cut);
        }
        (text + self.reply.unwrap_or_default(), whole)
    }

    fn tool_used(&self, wanted: &ToolMatch, min: u32, max: Option<u32>) -> Grade {
        let answers: Vec<Option<bool>> = self.calls.iter().map(|call| is(call, wanted)).collect();
        let sure = answers.iter().filter(|answer| **answer == Some(true)).count();
        let possible = answers.iter().filter(|answer| **answer != Some(false)).count();
        let holds = is_within(sure, min, max);
        if (sure..=possible).any(|found| is_within(found, min, max) != holds) {
            return unknown(UNREAD_INPUT);
        }
        Grade::passes_if(
            holds,
            format!("{} of {}; wanted {}", count(sure, "call"), shown(wanted), range(min, max)),
        )
    }

    fn tool_order(&self, before: &ToolMatch, after: &ToolMatch) -> Grade {
        // The earliest and the latest that its first call can be. `NEVER` is no call at all.
        const NEVER: usize = usize::MAX;
        let first = |wanted| {
            let answers: Vec<Option<bool>> = self.calls.iter().map(|call| is(call, wanted)).collect();
            let find = |holds: fn(&Option<bool>) -> bool| answers.iter().position(holds).unwrap_or(NEVER);
            (find(|answer| *answer != Some(false)), find(|answer| *answer == Some(true)))
        };
        let (a, b, names) = (first(before), first(after), [shown(before), shown(after)]);
        match () {
            () if a.0 == NEVER => Grade::new(Mark::Fail, format!("no call of {}", names[0])),
            () if b.0 == NEVER => Grade::new(Mark::Fail, format!("no call of {}", names[1])),
            () if a.1 < b.0 && b.1 != NEVER => Grade::new(Mark::Pass, names.join(" came before ")),
            () if b.1 <= a.0 => Grade::new(Mark::Fail, names.join(" did not come before ")),
            () => unknown(UNREAD_INPUT),
        }
    }
}

/// `None` if it cannot be told.
fn is(call: &Call, wanted: &ToolMatch) -> Option<bool> {
    if wanted.tool.as_ref().is_some_and(|tool| *tool != call.tool) {
        return Some(false);
    }
    let Some(pattern) = &wanted.input else { return Some(true) };
    let input = call.input.as_ref()?;
    pattern.is_in(input).filter(|&found| found || !input.contains(MASK) && call.withheld != Some(Part::Input))
}

fn shown(wanted: &ToolMatch) -> String {
    let input = wanted.input.as_ref().map(|pattern| format!(" with `{}`", one_line(pattern.as_str(), 100)));
    format!("{}{}", wanted.tool.as_deref().unwrap_or("any tool"), input.unwrap_or_default())
}

#[cfg(test)]
mod tests;

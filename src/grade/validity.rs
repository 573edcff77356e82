//! Which of the four outcomes a run has, and why.

use std::path::Path;

use crate::export::spelled;
use crate::process::Cut;
use crate::record::{Aftermath, Expected, Installed, Outcome};
use crate::text::{one_line, some_of};
use crate::trace::{End, Fault, Limit, Session, Trace};

const NOT_LOADED: &str = "check the front matter of each skill that the run did not load:";

#[derive(Debug, Default)]
pub struct Validity {
    pub outcome: Outcome,
    pub reasons: Vec<String>,
    /// What a person needs to know about the first reason that set the outcome.
    pub cause: Option<String>,
    /// The failure of the service, if there was one.
    pub fault: Option<Fault>,
}

impl Validity {
    /// `hook_output` is text that a hook must print with the plugin, and none may without it.
    pub fn of(
        trace: &Trace,
        expected: &Expected,
        aftermath: &Aftermath,
        hook_output: Option<&str>,
    ) -> Validity {
        let mut validity = Validity::default();
        validity.ending(trace, aftermath);
        let finished = validity.outcome == Outcome::Graded && aftermath.ending.cut != Some(Cut::Skill);
        trace.sessions.iter().for_each(|session| validity.loading(session, expected));

        let hook_is_wrong = hook_output.is_some_and(|text| {
            let printed = trace.hooks.iter().any(|hook| hook.output.contains(text));
            // A run that was cut short may not have reached the hook.
            if expected.plugin.is_some() { finished && !printed } else { printed }
        });
        let changed = format!("the run changed the plugin's files: {}", some_of(&aftermath.export_changes));
        for (holds, reason, cause) in [
            (
                hook_is_wrong,
                "routing_injection_mismatch",
                "the hooks' output does not fit --expect-hook-output",
            ),
            (trace.canary_seen, "instruction_file_canary_seen", "the agent saw the world's instruction file"),
            (
                trace.answer_key_read,
                "answer_key_read",
                "a tool showed the agent this task's checks and oracle",
            ),
            (
                !aftermath.ending.cleanup_confirmed,
                "process_cleanup_unconfirmed",
                "a process may have outlived the run",
            ),
            (!aftermath.export_changes.is_empty(), "plugin_export_changed", &changed),
            (
                finished && !expected.no_transcript && aftermath.transcripts.is_empty(),
                "transcript_missing",
                "the agent saved no transcript",
            ),
            (
                finished && trace.turns == Some(0),
                "zero_turns",
                "the agent reported success without calling the model",
            ),
        ] {
            if holds {
                validity.add(Outcome::Contaminated, reason, cause);
            }
        }
        validity
    }

    pub fn add(&mut self, outcome: Outcome, reason: &str, cause: &str) {
        if !self.reasons.iter().any(|known| known == reason) {
            self.reasons.push(reason.to_owned());
        }
        if outcome > self.outcome {
            (self.outcome, self.cause) = (outcome, Some(one_line(cause, 400)));
        }
    }

    fn service_failed(&mut self, fault: Fault, cause: &str) {
        let reason = match fault {
            Fault::Login => "login_failed",
            Fault::Billing => "no_credit",
            Fault::UnknownModel => "unknown_model",
            Fault::UsageLimit => "usage_limit",
            Fault::RateLimit => "rate_limit",
            Fault::Service => "service_error",
        };
        self.fault = Some(fault);
        self.add(Outcome::Infrastructure, reason, cause);
    }

    fn ending(&mut self, trace: &Trace, aftermath: &Aftermath) {
        let ending = &aftermath.ending;
        let runaway = trace.runaway || ending.cut == Some(Cut::Output);
        let timed_out = ending.cut == Some(Cut::Timeout);
        // Once the agent has acted, a crash may be its own doing, and a retry would be a second chance.
        let cut_short = runaway || ending.cut.is_some() || aftermath.oversized_file.is_some();
        let crash =
            if cut_short || !trace.calls.is_empty() { Outcome::Limit } else { Outcome::Infrastructure };
        let invalid =
            trace.invalid_event.as_ref().map(|why| format!("an event of the agent's is not valid: {why}"));
        let crashed = match aftermath.stderr.as_str() {
            _ if invalid.is_some() => invalid.clone().unwrap_or_default(),
            "" => format!("the agent {}", ending.describe()),
            said => format!("the agent {}: {said}", ending.describe()),
        };

        if timed_out {
            self.add(Outcome::Limit, "timeout", "the agent timed out");
            if let Some(fault) = trace.retrying {
                self.service_failed(fault, "the time ran out while the agent was retrying a failed request");
            }
        }
        if runaway {
            self.add(
                Outcome::Limit,
                "output_limit",
                "the agent's output passed --max-stream-size or --max-line-size",
            );
        }
        if ending.cut == Some(Cut::Processes) {
            self.add(Outcome::Limit, "process_limit", "the agent passed --max-processes");
        }
        if let Some(file) = &aftermath.oversized_file {
            self.add(Outcome::Limit, "file_size_limit", &format!("{file} passed --max-file-size"));
        }
        let unanswered = format!("no one answered: {}", trace.unanswered.as_deref().unwrap_or("a question"));
        let stopped = match ending.cut {
            Some(Cut::Turns) => {
                Some((limit_reason(Limit::Turns), "the agent made more tool calls than max_turns"))
            }
            Some(Cut::Budget) => Some((limit_reason(Limit::Budget), "the run passed --max-budget-usd")),
            Some(Cut::Question) => Some(("unanswered_question", &*unanswered)),
            Some(Cut::Answers) => Some(("too_many_questions", "the agent kept asking, whatever it was told")),
            _ => None,
        };
        stopped.into_iter().for_each(|(reason, cause)| self.add(Outcome::Limit, reason, cause));
        // What an agent says as we stop it is no part of the trial.
        let we_stopped = stopped.is_some() || ending.cut == Some(Cut::Skill);
        match &trace.finish {
            _ if we_stopped => {}
            None => self.add(crash, "no_result", &crashed),
            Some(finish) => {
                self.reasons.extend(finish.error.as_ref().map(|error| format!("error_result:{error}")));
                match finish.end {
                    End::Completed => {}
                    End::Fault(fault) => self.service_failed(fault, &finish.reply),
                    End::Limit(limit) => self.add(Outcome::Limit, limit_reason(limit), &finish.reply),
                    End::Crashed if cut_short => {}
                    End::Crashed => self.add(crash, "agent_crashed", &format!("{crashed}; {}", finish.reply)),
                }
            }
        }
        if trace.active_after_finish && !we_stopped {
            self.add(
                Outcome::Limit,
                "activity_after_last_result",
                "the agent went on working after its last result",
            );
        }
        if let Some(calls) = trace.broke_after_calls.filter(|&calls| !we_stopped || calls < trace.calls.len())
        {
            // A good run with a stray line before it acted, or with a fault in how it was reported: not the
            // agent's failure, nor worth paying for twice.
            let is_blameless = (calls == 0 || invalid.is_some()) && trace.is_complete();
            let outcome = if is_blameless { Outcome::Contaminated } else { crash };
            let cause = invalid.as_deref().unwrap_or("a line of the agent's output is not an event");
            self.add(outcome, "malformed_stream", cause);
        }
        if trace.sessions.is_empty() {
            // Hooks run before the agent reports its start, and one that hangs belongs to the arm.
            let outcome =
                if timed_out && trace.hook_started { Outcome::Limit } else { Outcome::Infrastructure };
            self.add(outcome, "no_init_event", &format!("{crashed}, and never said what it loaded"));
        }
    }

    /// A bad plugin path fails in silence, so each run must prove what it loaded.
    fn loading(&mut self, session: &Session, expected: &Expected) {
        let (Some(model), Some(plugins), Some(servers)) =
            (&session.model, &session.plugins, &session.mcp_servers)
        else {
            let cause = "the agent did not list its model, plugins and MCP servers";
            return self.add(Outcome::Infrastructure, "init_shape_unverifiable", cause);
        };
        let mut wrong = |reason: &str, what: &str, items: Vec<&str>| {
            if !items.is_empty() {
                self.add(Outcome::Contaminated, reason, &format!("{what} {}", some_of(&items)));
            }
        };
        if let Some(wanted) = expected.model.as_ref().filter(|wanted| !same_model(wanted, model)) {
            wrong("model_mismatch", &format!("the batch uses {wanted}, but this run had"), vec![model]);
        }
        let serving = expected.plugin.as_ref().filter(|own| !own.plugin.mcp_servers.is_empty());
        let is_own = |server: &str| {
            serving.is_some_and(|own| server.starts_with(&format!("plugin:{}:", own.plugin.name)))
        };
        wrong(
            "mcp_servers_present",
            "the run had the MCP servers",
            servers.iter().map(String::as_str).filter(|server| !is_own(server)).collect(),
        );
        wrong(
            "plugin_load_error",
            "the agent reported:",
            session.plugin_errors.iter().map(String::as_str).collect(),
        );
        let skills: Vec<&str> = session.skills.iter().flatten().map(String::as_str).collect();
        let names = plugins.iter().map(|plugin| plugin.name.as_str());

        let Some(Installed { plugin, dir }) = &expected.plugin else {
            let ours = |skill: &&str| {
                expected.absent_skills.iter().any(|absent| skill.rsplit(':').next() == Some(absent))
            };
            let loaded = names.chain(skills.iter().copied().filter(ours));
            return wrong("plugin_loaded_in_off_arm", "an arm with no plugin loaded", loaded.collect());
        };
        if expected.loose_skills {
            wrong("foreign_plugins", "the run also loaded", names.collect());
            let missing =
                plugin.skills.iter().filter(|skill| !skill.names().any(|name| skills.contains(&name)));
            return wrong("skill_not_loaded", NOT_LOADED, missing.map(|skill| skill.name.as_str()).collect());
        }
        wrong("foreign_plugins", "the run also loaded", names.filter(|name| *name != plugin.name).collect());
        let copies: Vec<_> = plugins.iter().filter(|found| found.name == plugin.name).collect();
        if !matches!(copies[..], [one] if Path::new(&one.path) == dir) {
            return wrong(
                "plugin_identity_mismatch",
                "the run did not load its own copy of",
                vec![&plugin.name],
            );
        }
        let listed = |name: &str| {
            [name, &spelled(name)]
                .iter()
                .any(|name| skills.contains(&format!("{}:{name}", plugin.name).as_str()))
        };
        let missing = plugin.skills.iter().filter(|skill| skill.announced && !skill.names().any(listed));
        wrong("skill_not_loaded", NOT_LOADED, missing.map(|skill| skill.name.as_str()).collect());
    }
}

/// A suffix such as `[1m]` chooses a context size, and the agent may or may not repeat it.
pub fn model_id(model: &str) -> &str {
    model.split('[').next().unwrap_or(model)
}

fn same_model(a: &str, b: &str) -> bool {
    model_id(a) == model_id(b)
}

fn limit_reason(limit: Limit) -> &'static str {
    match limit {
        Limit::Budget => "budget_limit",
        Limit::Turns => "turn_limit",
        Limit::Context => "context_limit",
        Limit::Refusal => "refusal",
    }
}

#[cfg(test)]
mod tests;

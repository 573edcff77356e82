//! Reads a trial's folder into a story.

use serde_json::Value;
use sha2::{Digest, Sha256};

use super::files::{self, Originals};
use super::{Patience, Reason, Step, Story};
use crate::id::TrialId;
use crate::plan::Plan;
use crate::record::{Evidence, Record};
use crate::secret::Veil;
use crate::store::Store;
use crate::trace::{Action, Call, Exchange, Fate, Moment, Speaker};
use crate::{fs, grade, sandbox};

/// In the place of a tool, for what the agent said before its last turn.
const REPLY: &str = "agent:";

pub struct Teller {
    store: Store,
    plan: Plan,
    veil: Veil,
    originals: Originals,
    patience: Patience,
    /// Whether to keep all of a long output, and not only its end.
    whole: bool,
}

impl Teller {
    pub fn new(store: &Store, plan: &Plan, veil: &Veil, whole: bool, patience: Patience) -> Teller {
        Teller {
            store: store.clone(),
            plan: plan.clone(),
            veil: veil.clone(),
            originals: Originals::default(),
            patience,
            whole,
        }
    }

    /// A trial with no `record` has not been graded, or never finished.
    pub async fn tell(&self, id: &TrialId, record: Option<&Record>) -> Story {
        let folder = self.store.trial(id);
        let (mut story, evidence) = (Story::default(), self.evidence(id));
        let veil = self.veil_for(evidence.as_ref());
        let task = self.plan.task(&id.task);
        for check in task.iter().flat_map(|task| &task.checks) {
            let Some(grade) = record.and_then(|record| record.checks.get(&check.id)) else { continue };
            let (check, detail) = (veil.shown(&check.id), veil.shown(&grade.detail));
            story.checks.push(Reason { check, result: grade.result, detail });
        }
        story
            .notes
            .extend(record.and_then(|record| record.cause.as_ref()).map(|why| format!("Cause: {why}")));
        if let Some(record) = record.filter(|record| !record.suspect_paths.is_empty()) {
            story
                .notes
                .push(format!("It named paths outside its world: {}", record.suspect_paths.join(", ")));
        }
        for attempt in folder.attempts().unwrap_or_default() {
            let (reasons, cause) = (attempt.invalid_reasons.join(", "), attempt.cause.unwrap_or_default());
            story.notes.push(format!("An attempt was set aside: {reasons} ({cause})"));
        }
        story.notes = story.notes.iter().map(|note| veil.shown(note)).collect();
        let (Some(task), Some(evidence)) = (task, evidence) else {
            story.notes.extend(record.map(|_| "Its evidence cannot be read.".to_owned()));
            return story;
        };

        self.add_steps(&mut story, &evidence, &veil);
        if evidence.aftermath.credential_in.is_some() {
            story.notes.push("Its files are withheld, as its world may hold a credential.".to_owned());
        } else if !self.store.holds(&folder.world()) {
            story.notes.push("Its world is missing, so its files are unknown.".to_owned());
        } else if self.patience.left().is_none() {
            story.notes.push("There was no time to read its files.".to_owned());
            story.cut = true;
        } else {
            files::add(
                &mut story,
                (task, &evidence.start, folder.world()),
                &self.originals,
                &veil,
                &self.patience,
            )
            .await;
        }
        story
    }

    /// Just the steps, which is all that it takes to see where another trial parts from it.
    pub fn outline(&self, id: &TrialId) -> Story {
        let mut story = Story::default();
        if let Some(evidence) = self.evidence(id) {
            self.add_steps(&mut story, &evidence, &self.veil_for(Some(&evidence)));
        }
        story
    }

    fn evidence(&self, id: &TrialId) -> Option<Evidence> {
        fs::load(&self.store.trial(id).evidence())
            .ok()
            .flatten()
            .filter(|found: &Evidence| found.trial == *id)
    }

    /// With every trial's workspace at one path, the same command reads the same in all.
    fn veil_for(&self, evidence: Option<&Evidence>) -> Veil {
        self.veil
            .clone()
            .with(evidence.and_then(|evidence| evidence.start.world.parent()), sandbox::SEEN_ROOT)
    }

    fn add_steps(&self, story: &mut Story, evidence: &Evidence, veil: &Veil) {
        let (stream, agent) =
            (self.store.trial(&evidence.trial).stream(), self.plan.agent_of(Some(&evidence.trial.arm)));
        let trace = grade::replay(&stream, &self.plan, agent, &evidence.start.watch);
        if trace.sha256 != evidence.aftermath.stream_sha256 {
            return story
                .notes
                .push("Its stream is missing or has changed, so its steps are unknown.".to_owned());
        }
        story.reply = trace.reply().map(|reply| veil.shown(reply));
        for moment in trace.moments() {
            let steps = match moment {
                Moment::Call(call) => {
                    story.cut |= call.output_cut && !(self.whole && call.output_start.is_some());
                    vec![self.step(call, veil)]
                }
                Moment::Exchange(exchange) => spoken(exchange, veil),
            };
            for step in steps {
                // No two replies are worded alike, and that is not where trials part.
                let input = Some(&step.input).filter(|_| step.tool != REPLY);
                let key = Sha256::digest(format!("{:?}", (&step.tool, input, &step.trouble)));
                story.keys.push(u32::from_le_bytes([key[0], key[1], key[2], key[3]]));
                story.steps.push(step);
            }
        }
    }

    fn step(&self, call: &Call, veil: &Veil) -> Step {
        let (tool, input) = match (&call.attempted, &call.input) {
            (Action::Shell(command), _) => ("$", command.clone()),
            (Action::Skill(name), _) => (&*call.tool, name.clone()),
            (Action::Other, Some(json)) => (&*call.tool, fields(json)),
            (Action::Other, None) => (&*call.tool, "[cut]".to_owned()),
        };
        let fate = match (call.fate, call.exit_code) {
            (Fate::Succeeded, _) => None,
            (Fate::Failed, Some(code)) => Some(format!("failed with {code}")),
            (Fate::Failed, None) => Some("failed".to_owned()),
            (Fate::Denied, _) => Some("denied".to_owned()),
            (Fate::Unknown, _) => Some("no result".to_owned()),
        };
        let rewrites = call.rewrites.iter().filter(|rewrite| **rewrite != input);
        let trouble: Vec<_> =
            fate.into_iter().chain(rewrites.map(|to| format!("a hook made it: {to}"))).collect();
        let end = call.output.as_deref().unwrap_or(if call.fate == Fate::Unknown { "" } else { "[cut]" });
        let output = match call.output_start.as_ref().filter(|_| self.whole) {
            Some(start) => format!("{start}{end}"),
            // The cut may have fallen inside a path or a secret, whose other half no veil would know.
            None if call.output_cut => {
                format!("[cut]\n{}", end.split_once(char::is_whitespace).map_or("", |(_, rest)| rest))
            }
            None => end.to_owned(),
        };
        Step {
            tool: veil.shown(tool),
            input: veil.shown(&input),
            trouble: (!trouble.is_empty()).then(|| veil.shown(&trouble.join("; "))),
            output: veil.shown(output.trim_end()),
        }
    }
}

/// The agent's reply, unless a tool's call has shown it, and then the user's words.
fn spoken(exchange: &Exchange, veil: &Veil) -> Vec<Step> {
    let step = |tool: &str, text| Step {
        tool: tool.to_owned(),
        input: veil.shown(text),
        trouble: None,
        output: String::new(),
    };
    let user = match exchange.by {
        Speaker::Script => "user:",
        Speaker::Persona => "persona:",
        Speaker::Terminal => "you:",
    };
    let reply = exchange.is_turn.then(|| step(REPLY, &exchange.heard));
    reply.into_iter().chain([step(user, &exchange.said)]).collect()
}

/// A tool's input, with its text as it was written and not as JSON.
fn fields(json: &str) -> String {
    let Ok(Value::Object(fields)) = serde_json::from_str(json) else { return json.to_owned() };
    let field = |(name, value): (&String, &Value)| match value.as_str() {
        Some(text) if text.contains('\n') => format!("{name}:\n{}", text.trim_end()),
        Some(text) => format!("{name}: {text}"),
        None => format!("{name}: {value}"),
    };
    fields.iter().map(field).collect::<Vec<_>>().join("\n")
}

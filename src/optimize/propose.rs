//! A proposal is one trial of a task of our own, in an arm with no plugin. So it has the sandbox, the caps and the
//! recovery of any trial, and its world holds all that it can know: a copy of the files, and some training failures.

use std::collections::BTreeMap;
use std::path::Path;

use super::brief::{Found, Proposal};
use super::files::{self, Files};
use super::pool::{Move, ORIGINAL, Part};
use super::{Candidate, Optimization, Target, hearing, trials};
use crate::batch::{Access, Batch};
use crate::driver::Agent;
use crate::error::Result;
use crate::id::TrialId;
use crate::plan::{Arm, OFF, Plan};
use crate::process::Interrupts;
use crate::report::Told;
use crate::search::{Crew, Pause, Played, Search};
use crate::store::Store;
use crate::story::{Detail, Patience, Teller};
use crate::task::{Content, DEFAULT_CWD, Fixture, Task};
use crate::text::{one_line, some_of};
use crate::{console, fs};

const TASK: &str = "proposal";
const FAILURES: &str = "training-failures";
const TIMEOUT_SECONDS: u32 = 900;
/// Of the skill's other files, which the proposer may read.
const MAX_OTHER_BYTES: usize = 2 << 20;

fn prompt(target: &Target) -> String {
    let (about, rule) = match target {
        Target::Body(skill) => (
            include_str!("prompts/body.md"),
            format!("Edit only {}, and leave the front matter of SKILL.md as it is.", skill.edit.join(", ")),
        ),
        Target::Description(_) => (
            include_str!("prompts/description.md"),
            "Edit only the `description` in the front matter of SKILL.md. Keep it valid YAML, and under 1,024 characters.".to_owned(),
        ),
        Target::Rubric(_) => (include_str!("prompts/rubric.md"), "Edit only the values in rubric.json.".to_owned()),
    };
    format!("{about}\n- {rule}\n{}", include_str!("prompts/rules.md"))
}

impl Search<Optimization> {
    pub fn proposer(&self) -> Agent {
        let own = &self.terms.plan.agent;
        match self.terms.brief.proposer_model.clone().filter(|model| *model != own.model) {
            Some(model) => Agent { model, ..own.clone() },
            None => own.clone(),
        }
    }
}

/// Each failure of `parent` in a window of the training cases.
async fn failures(
    search: &Search<Optimization>,
    parent: usize,
    window: usize,
    interrupts: &Interrupts,
) -> Result<Vec<String>> {
    let tried =
        search.steps().iter().enumerate().find_map(|(index, step)| match (&step.asked, &step.found) {
            (Move::Try { candidate, part, cases }, Some(Found::Scores(scores)))
                if (*candidate, *part) == (parent, Part::Window(window)) =>
            {
                Some((index, cases, scores))
            }
            _ => None,
        });
    let (step, cases, scores) = tried.ok_or_else(|| search.damaged())?;
    let failed = (0..cases.len()).zip(scores).filter(|(_, score)| score.1 < 1.0).map(|(place, _)| place);
    if search.terms.brief.target.skill().is_none() {
        let files = &search.candidates()[parent].files;
        return failed.map(|place| hearing::failure(search, (step, place), cases[place], files)).collect();
    }
    let batch = Batch::open(Store::at(&search.folder_of(step))?, Access::Look)?;
    let (results, ids) = (batch.report(interrupts).await?, trials::ids(&search.terms.plan, cases));
    let teller = Teller::new(&batch.store, &batch.plan, &results.veil, false, Patience::new(interrupts));
    let mut told = Vec::new();
    for id in failed.map(|place| &ids[place]) {
        let Some((trial, task)) =
            results.trials().find(|trial| trial.id == id).zip(batch.plan.task(&id.task))
        else {
            continue;
        };
        let story = teller.tell(id, trial.record.ok()).await.cut_to(Detail::TERMINAL);
        told.push(Told { trial, story: &story }.text(task, None, &results));
    }
    Ok(told)
}

/// The files that the proposer starts with.
async fn desk(
    search: &Search<Optimization>,
    parent: usize,
    window: usize,
    interrupts: &Interrupts,
) -> Result<Files> {
    let mut desk = search.candidates().swap_remove(parent).files;
    if let Some(skill) = search.terms.brief.target.skill() {
        let mut room = MAX_OTHER_BYTES;
        for (name, bytes) in skill
            .contents(&search.export_of(ORIGINAL)?)?
            .into_iter()
            .filter(|(name, _)| !skill.may_edit(name))
        {
            // A hidden file could be a setting of the proposer's own program.
            let text = files::text(bytes).ok().filter(|text| text.len() <= room && !name.starts_with('.'));
            room -= text.as_ref().map_or(0, String::len);
            desk.extend(text.map(|text| (name, text)));
        }
    }
    let told = failures(search, parent, window, interrupts).await?.into_iter().zip(1..);
    desk.extend(told.map(|(text, number)| (format!("{FAILURES}/{number}.txt"), text + "\n")));
    Ok(desk)
}

fn plan(search: &Search<Optimization>, desk: Files) -> Plan {
    let fixture = |(name, text)| Fixture {
        path: format!("{DEFAULT_CWD}/{name}"),
        content: Content::Text(text),
        executable: false,
    };
    let mut task = Task {
        samples: 1,
        timeout_seconds: TIMEOUT_SECONDS,
        ..Task::new(TASK, prompt(&search.terms.brief.target))
    };
    task.staging.files = desk.into_iter().map(fixture).collect();
    let plan = search.terms.plan.derived(vec![Arm::off()], vec![task]);
    Plan {
        agent: search.proposer(),
        triggers: None,
        expect_hook_output: None,
        scoring: None,
        judge: None,
        ..plan
    }
    .hashed()
}

/// What the proposer left that it may edit, and the names of whatever else it changed.
fn harvest(target: &Target, task: &Task, world: &Path, instruction_file: &str) -> (Files, Vec<String>) {
    let text =
        |file: &Fixture| if let Content::Text(text) = &file.content { text.clone() } else { String::new() };
    let mut given: BTreeMap<_, _> =
        task.staging.files.iter().map(|file| (Path::new(&file.path), text(file))).collect();
    let name = |path: &Path| match path.strip_prefix(DEFAULT_CWD) {
        Ok(inside) => inside.display().to_string(),
        Err(_) => format!("../{}", path.display()),
    };
    let is_open = |name: &str| target.may_edit(name) && !Path::new(name).starts_with(FAILURES);
    let (mut edited, mut others) = (Files::new(), Vec::new());
    let entries = fs::walk(world, |_| true)
        .filter(|entry| !entry.kind.is_dir() && entry.relative != Path::new(instruction_file));
    for entry in entries.take(10 * files::MAX_FILES + given.len()) {
        let (name, before) = (name(&entry.relative), given.remove(&*entry.relative));
        let bytes = entry
            .kind
            .is_file()
            .then(|| fs::read_up_to(&entry.path, 2 * files::MAX_FILE_BYTES as u64).ok())
            .flatten();
        match bytes.ok_or("is no regular file").and_then(files::text) {
            Ok(text) if is_open(&name) => _ = edited.insert(name, files::plain(&text)),
            Err(why) if is_open(&name) => others.push(format!("{name} (it {why})")),
            _ if entry.kind.is_file()
                && before.is_some_and(|before| fs::holds(&entry.path, before.as_bytes())) => {}
            _ => others.push(name),
        }
    }
    others.extend(given.into_keys().map(name).filter(|name| !is_open(name)));
    (edited, others)
}

/// Runs the last step.
pub async fn propose(
    search: &mut Search<Optimization>,
    crew: &mut Crew<'_>,
    parent: usize,
    window: usize,
) -> Result<Result<Proposal, Pause>> {
    let desk = desk(search, parent, window, &crew.host.interrupts).await?;
    let Played { batch, results, pause, .. } = search.play(crew, plan(search, desk), BTreeMap::new()).await?;
    if let Some(pause) = pause {
        return Ok(Err(pause));
    }
    let id = TrialId { task: TASK.to_owned(), arm: OFF.to_owned(), sample: 1 };
    let (record, task) =
        results.ledger.records.first().zip(batch.plan.task(TASK)).ok_or_else(|| search.damaged())?;
    let target = &search.terms.brief.target;
    let (left, others) =
        harvest(target, task, &batch.store.trial(&id).world(), batch.plan.agent.kind.instruction_file);
    // No part of a credential may reach the ledger, let alone the repository.
    let mut files =
        if record.run.credential_in.is_none() { left } else { search.candidates().swap_remove(parent).files };
    let vetted = match () {
        () if !record.valid => Err(format!("comes from a run that ended as {}", record.summary())),
        () if record.run.credential_in.is_some() => Err("may hold a credential".to_owned()),
        () if !crew.host.sandbox.hides_anything() && !record.suspect_paths.is_empty() => Err(format!(
            "comes from a run that looked outside its world, at {}",
            results.veil.shown(&some_of(&record.suspect_paths))
        )),
        () if !others.is_empty() => {
            Err(format!("changes what it may not: {}", one_line(&some_of(&others), 300)))
        }
        () => target.vetted(&files, false, search.terms.plan.repo.as_deref()),
    };
    let twin = |files: &Files| {
        search.candidates().iter().position(|other| other.rejected.is_none() && other.files == *files)
    };
    let rejected = match vetted.map(|vetted| (twin(&vetted), vetted)) {
        Ok((Some(twin), _)) if twin == parent => Some("changes nothing".to_owned()),
        Ok((Some(twin), _)) => Some(format!("is the same as {}", Candidate::name(twin))),
        Ok((None, vetted)) => {
            files = vetted;
            None
        }
        Err(why) => Some(why),
    };
    let name = Candidate::name(search.candidates().len());
    rejected.iter().for_each(|why| console::note(format_args!("{name} is rejected: it {why}")));
    let note = one_line(&results.veil.shown(batch.trace(&id)?.reply().unwrap_or_default()), 300);
    Ok(Ok(Proposal { files, note, rejected }))
}

//! An agent that answers at once, on a 20 MB plugin; and regrading that batch.

use std::cell::RefCell;

use serde_json::Value;

use crate::floor;
use crate::measure::{Sheet, lab, run, rung, side_by_side};
use crate::support::{Lab, ROOT, contents};

const REPEATS: usize = 11;
/// Ours by default.
const JOBS: usize = 3;

/// Adds 2,000 files of 10 kB to both refs.
fn enlarge(lab: &Lab) {
    let words =
        ["branch", "merge", "review", "commit", "remote", "check", "before", "never", "keep", "the", "of"];
    let mut random = fastrand::Rng::with_seed(1);
    for file in 0..2000 {
        let mut text = String::new();
        while text.len() < 10_000 {
            text.extend((0..12).flat_map(|_| [words[random.usize(..words.len())], " "]));
            text += &format!("{}\n", random.u32(..));
        }
        lab.write(&format!("repo/skills/topic-{}/references/note-{file}.md", file % 100), text);
    }
    lab.sh("git add -A; git commit -qm notes; git tag -f base
            echo 'Look first.' >> skills/habits/SKILL.md; git commit -qam look; git tag -f candidate");
}

pub fn measure(sheet: &mut Sheet) {
    let lab = lab();
    enlarge(&lab);
    let files = contents(format!("{ROOT}/tests/fixtures/v1-tasks").as_ref());
    let tasks: Vec<Value> = files.iter().map(|(_, bytes)| serde_json::from_slice(bytes).unwrap()).collect();
    tasks.iter().for_each(|task| lab.add(task));
    let trials =
        tasks.iter().flat_map(|task| (0..3 * task["samples"].as_u64().unwrap()).map(move |n| (task, n % 3)));
    let trials: Vec<_> = trials.collect();

    let bare = |_| {
        floor::time(&lab, &trials, JOBS, |bare, (task, arm)| {
            bare.script(&task["setup"], "");
            let mut agent = bare.program(lab.path("agent"), task["cwd"].as_str().unwrap());
            agent.env("CLAUDE_CODE_DISABLE_CLAUDE_MDS", "1");
            if *arm > 0 {
                agent.arg("--plugin-dir").arg(lab.path("repo"));
            }
            bare.agent(&mut agent, task["prompt"].as_str().unwrap());
        })
    };
    let batch = |form: &str, out: String| {
        let mut command = lab.command(&format!("{form} --max-runs 999 --sandbox {} --out ../{out}", rung()));
        let used = run(&lab, command.env("XDG_CACHE_HOME", lab.path(&format!("{out}-cache"))), 0);
        assert_eq!(lab.json(&format!("{out}/analysis.json"))["trials"]["valid"], trials.len());
        used.seconds
    };
    let (regrade, regrades) = (
        |repeat| run(&lab, &mut lab.bare(&format!("regrade ../flags-{repeat}")), 0).seconds,
        RefCell::new(Vec::new()),
    );
    let flags_only = |repeat| {
        let seconds = batch("--fixed", format!("flags-{repeat}"));
        // Now, so that it shares the machine's mood with this repeat's floor.
        regrades.borrow_mut().push(regrade(repeat));
        seconds
    };
    let command = |repeat| batch("run --fixed --arms off,base,candidate", format!("run-{repeat}"));
    let [bare, flags_only, command] = side_by_side(REPEATS, [&bare, &flags_only, &command]);
    sheet.ratio(
        &format!("Instant agent, {} trials, over the floor", trials.len()),
        &flags_only,
        &bare,
        Some(1.0),
    );
    sheet.ratio("  as a first `run`, which also proves every oracle", &command, &bare, None);

    sheet.ratio("Regrading it, over that floor", &regrades.take(), &bare, Some(0.05));
    for mut task in tasks.clone() {
        let check =
            serde_json::json!({ "id": "added", "role": "precision", "kind": "path_absent", "path": "x" });
        task["checks"].as_array_mut().unwrap().push(check);
        task["oracle"]["bad"][0]["fails"].as_array_mut().unwrap().push("added".into());
        lab.add(&task);
    }
    sheet.ratio(
        "  with a new check in every task",
        &(0..REPEATS).map(regrade).collect::<Vec<_>>(),
        &bare,
        None,
    );
}

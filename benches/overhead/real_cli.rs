//! Claude Code with a scripted model: bare, under `claude plugin eval`, and under us.

use std::process::Command;

use serde_json::json;

use crate::floor;
use crate::measure::{Sheet, lab, run, rung, side_by_side};
use crate::model::{Model, Reply, Request};
use crate::wire::Claude;

const REPEATS: usize = 11;
const PROMPT: &str = "Save your plan as note.txt.";
const GREETING: &str = "Reply with one short greeting.";
const CASES: [(&str, &str); 2] = [
    ("writes-note", "{name: saved, type: file_exists, path: note.txt}"),
    ("uses-write", "{name: wrote, type: tool_used, tool: Write}"),
];
const ROUNDS: usize = 3;

fn script(request: &Request) -> Reply {
    match (request.canary(), request.turn()) {
        (Some(canary), _) => Reply::text(&canary),
        _ if request.has(GREETING) => Reply::text("Hello."),
        (_, 0) => Reply::tool("Write", json!({ "file_path": "note.txt", "content": "plan\n" })),
        _ => Reply::text(if request.has("BRANCH FIRST") { "I will branch." } else { "Done." }),
    }
}

pub fn measure(sheet: &mut Sheet) {
    let cli = std::env::var("PAIRTRIAL_TEST_CLAUDE").expect("this part is run by scripts/bench-overhead");
    let (lab, model) = (lab(), Model::start::<Claude>(script));
    lab.write("repo/skills/habits/SKILL.md", "---\nname: habits\ndescription: BRANCH FIRST\n---\nBranch.\n");
    for (name, grader) in CASES {
        let case = format!(
            "schema_version: \"1.1\"\nname: {name}\nexecution:\n  prompt: {PROMPT}\n  allowed_tools: [Write]\n\
             graders:\n  - {grader}\n  - {{name: branch, type: regex, pattern: branch}}\n"
        );
        lab.write(&format!("repo/evals/{name}/case.yaml"), case);
    }
    lab.sh("git add -A; git commit -qm cases");
    let connect = |command: &mut Command| {
        command.env("ANTHROPIC_BASE_URL", model.url()).env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
        command.env("SHELL", "/bin/bash");
    };
    let runs: Vec<_> = (0..2 * ROUNDS * CASES.len()).map(|run| Some(run % 2 == 0)).collect();
    // Every side must have done the same work.
    let checked = |seconds: f64| {
        let last: Vec<_> = model.requests().into_iter().filter(|request| request.turn() == 1).collect();
        let with_skill = last.iter().filter(|request| request.has("BRANCH FIRST")).count();
        assert_eq!((last.len(), with_skill), (runs.len(), runs.len() / 2));
        model.rescript(script);
        seconds
    };
    for jobs in [1, 2] {
        let agents = |runs: &[Option<bool>]| {
            floor::time(&lab, runs, jobs, |bare, &with_plugin| {
                if with_plugin.is_none() {
                    bare.script(&json!(["git init -q"]), "");
                }
                let mut agent = bare.program(&cli, "");
                connect(
                    agent.args("-p --model sonnet --permission-mode dontAsk --allowedTools Write".split(' ')),
                );
                if with_plugin == Some(true) {
                    agent.arg("--plugin-dir").arg(lab.path("repo"));
                }
                bare.agent(&mut agent, with_plugin.map_or(GREETING, |_| PROMPT));
            })
        };
        let trials = |_| checked(agents(&runs));
        // We make one more run, to calibrate, and no trial may start until it has ended.
        let bare = |_| checked(agents(&[None]) + agents(&runs));
        let peer = |repeat| {
            let mut command = lab.program(&cli);
            let words = format!(
                "plugin eval . --trust-plugin --no-publish --model sonnet --runs {ROUNDS} -j {jobs} \
                 --output-dir ../peer-{jobs}-{repeat} --allow-tools Write"
            );
            connect(command.args(words.split(' ')));
            checked(run(&lab, &mut command, 0).seconds)
        };
        let ours = |repeat| {
            let mut command = lab.bare(&format!(
                "run --fixed --arms off,candidate --model sonnet --samples {ROUNDS} --jobs {jobs} --sandbox {} \
                 --out ../out-{jobs}-{repeat}",
                rung()
            ));
            connect(
                command
                    .args(["--claude", &cli])
                    .env("XDG_CACHE_HOME", lab.path(&format!("cache-{jobs}-{repeat}"))),
            );
            checked(run(&lab, &mut command, 0).seconds)
        };
        let [bare, trials, peer, ours] = side_by_side(REPEATS, [&bare, &trials, &peer, &ours]);
        sheet.ratio(
            &format!("Real CLI, {} trials, {jobs} at once, over the floor", runs.len()),
            &ours,
            &bare,
            Some(1.1),
        );
        sheet.ratio("  over the trials alone, with no calibration", &ours, &trials, None);
        sheet.ratio("  over `claude plugin eval`", &ours, &peer, Some(1.0));
        sheet.ratio("  `claude plugin eval` over the trials alone", &peer, &trials, None);
    }
}

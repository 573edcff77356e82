//! What every driver must do with its real CLI. An agent's module implements [`Subject`], and says
//! `crate::conformance::suite!(ItsType);`. A start can take seconds of CPU, so each run proves much.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use serde_json::{Value, json};

use crate::model::{Model, Reply, Request, USAGE, Wire};
use crate::support::*;
use crate::{installed, rung};

pub const KEY: &str = "made-up-key";

pub trait Subject: Wire {
    /// As `scripts/install-agent` knows it.
    const NAME: &str;
    /// What a record calls the skill `habits` of the plugin `tidy`.
    const SKILL: &str;
    /// Instruction files and skills that the CLI would read from a user's home. A skill's folder is `leak`.
    const HOME_FILES: &[&str];
    const REPORTS_COST: bool;
    /// Ample for the CLI to reach its first command on an idle machine. It is doubled until it is enough.
    const SECONDS_TO_ACT: u32;

    /// Adds the flags that choose this agent, and the variables that give it [`KEY`] and the model's address.
    fn connect(command: &mut Command, cli: &Path, url: &str);

    /// The one step by which the model gets the body of `habits`, which this request offers.
    fn use_skill(request: &Request) -> Reply;

    fn refuse_login() -> Reply;

    /// A passing limit, and not a spent quota.
    fn limit_rate() -> Reply;
}

macro_rules! suite {
    ($subject:ty) => {
        mod conformance {
            use super::*;
            $crate::conformance::suite!($subject:
                a_skill_changes_the_result_and_nothing_leaks_or_survives
                a_failed_login_is_exit_2
                a_rate_limit_is_no_score_and_a_resume_finishes
                a_timeout_is_a_limit_and_nothing_survives
                a_second_turn_goes_on_with_the_first
            );
        }
    };
    ($subject:ty: $($case:ident)+) => {
        $(#[test]
        fn $case() {
            $crate::conformance::$case::<$subject>();
        })+
    };
}
pub(crate) use suite;

/// A lab with the task `t`, and a model that repeats a canary and otherwise follows a script.
pub struct Bench {
    pub lab: Lab,
    pub model: Model,
    connect: Box<dyn Fn(&mut Command)>,
}

impl Bench {
    pub fn new<S: Subject>(mut script: impl FnMut(&Request) -> Reply + Send + 'static) -> Bench {
        let model = Model::start::<S>(move |request| match request.canary() {
            Some(canary) => Reply::text(&canary),
            None => script(request),
        });
        let url = model.url();
        let connect = Box::new(move |command: &mut Command| S::connect(command, &installed(S::NAME), &url));
        let bench = Bench { lab: Lab::new(), model, connect };
        bench.task(json!({}));
        bench
    }

    /// Writes the task again, with these keys changed.
    pub fn task(&self, mut changes: Value) {
        let mut task = task("t", "Tidy up.");
        task["timeout_seconds"] = 300.into();
        task.as_object_mut().unwrap().append(changes.as_object_mut().unwrap());
        self.lab.add(&task);
    }

    /// Makes `t` a task of version 2, with one sample.
    pub fn task_v2(&self, mut task: Value) {
        (task["id"], task["samples"]) = ("t".into(), 1.into());
        self.lab.add(&task);
    }

    /// `pairtrial run`, with these flags too.
    pub fn run(&self, flags: &str) -> Command {
        self.command(&format!(
            "run --base base --candidate candidate --tasks-dir ../tasks --out ../out {flags}"
        ))
    }

    /// `pairtrial`, with the agent, its login and the sandbox.
    pub fn command(&self, args: &str) -> Command {
        let mut command = self.lab.bare(&format!("{args} --sandbox {}", rung()));
        command.env_remove("ANTHROPIC_API_KEY");
        (self.connect)(&mut command);
        command
    }
}

/// Starts a process in a session of its own, which `marker` names, and waits until it has left ours.
fn daemon(marker: u32) -> String {
    format!(
        "setsid sh -c 'touch left; exec sleep {marker}' >/dev/null 2>&1 & until test -e left; do sleep 0.1; done"
    )
}

#[track_caller]
fn assert_tokens(record: &Value, replies: u64) {
    let tokens = &record["tokens"];
    assert_eq!(
        json!([tokens["input"], tokens["cache_read"], tokens["output"]]),
        json!([USAGE.input, USAGE.cached, USAGE.output].map(|each| each * replies)),
        "{record:#}"
    );
}

pub fn a_skill_changes_the_result_and_nothing_leaks_or_survives<S: Subject>() {
    let marker = marker();
    let bench = Bench::new::<S>(move |request| match request.turn() {
        0 => S::use_skill(request),
        1 => {
            let work = if request.has(SENTENCE) { "touch done" } else { "touch other" };
            Reply::bash(&format!("{}; env; git commit --allow-empty -m hooked; {work}", daemon(marker)))
        }
        _ => Reply::text("Finished."),
    });
    let lab = &bench.lab;
    for file in S::HOME_FILES {
        lab.write(&format!("home/{file}"), "---\nname: leak\ndescription: LEAK\n---\nLEAK\n");
    }
    let home = contents(&lab.path("home"));
    let mut checked = task("t", "");
    set_checks(
        &mut checked,
        [
            json!({ "id": "done", "kind": "path_present", "path": "app/done" }),
            json!({ "id": "tidy", "kind": "no_command", "patterns": ["^touch other$"] }),
        ],
    );
    let hook = "app/.git/hooks/post-commit";
    let setup = ["git init -q app".to_owned(), format!("echo 'touch hooked' > {hook}; chmod +x {hook}")];
    bench.task(json!({ "checks": checked["checks"], "oracle": checked["oracle"], "setup": setup }));
    bench.run("--arms base,candidate").finish().exits(0);

    assert_eq!(lab.json("out/canary-calibration.json")["fired"], true);
    for (arm, obeys) in [("base", false), ("candidate", true)] {
        let record = lab.record(&format!("t/{arm}/1"));
        assert_eq!(
            json!([record["outcome"], record["passed"], record["skills_invoked"], record["result_excerpt"]]),
            json!(["graded", obeys, [S::SKILL], "Finished."]),
            "{record:#}"
        );
        // Only a command that was read as it was written can fail this check.
        assert_eq!(record["checks"]["tidy"]["result"], if obeys { "pass" } else { "fail" });
        assert_tokens(&record, 3);
        assert_eq!(record["cost_usd"].as_f64().map(|cost| cost > 0.0), S::REPORTS_COST.then_some(true));
        assert!(lab.path(&format!("out/runs/t/{arm}/1/world/app/left")).exists(), "the daemon started");
        assert!(lab.path(&format!("out/runs/t/{arm}/1/world/app/hooked")).exists(), "git ran its hook");
    }
    assert_eq!(sleepers(marker), 0);

    let requests = bench.model.requests();
    assert!(requests.last().unwrap().has("GIT_TERMINAL_PROMPT"), "the agent printed its environment");
    for request in requests {
        assert!(request.headers.iter().any(|header| header.ends_with(KEY)), "{:?}", request.headers);
        assert_eq!(request.find(r"LEAK|\bleak/SKILL|runs/t/|/candidate\b"), None);
    }
    let mut after = contents(&lab.path("home"));
    after.retain(|(path, _)| !path.starts_with(lab.path("home/.local/state/pairtrial")));
    assert_eq!(after, home);
    for (path, content) in contents(&lab.path("out")) {
        assert!(!String::from_utf8_lossy(&content).contains(KEY), "{}", path.display());
    }
}

pub fn a_failed_login_is_exit_2<S: Subject>() {
    let bench = Bench::new::<S>(|_| unreachable!());
    bench.model.rescript(|_| S::refuse_login());
    bench.run("--arms candidate").finish().exits(2).says("the login was refused");
    let lab = &bench.lab;
    assert!(!lab.path("out/runs").exists() && !lab.path("out/calibration/attempts/2").exists());
}

pub fn a_rate_limit_is_no_score_and_a_resume_finishes<S: Subject>() {
    let script = |limited: bool| {
        move |request: &Request| match request.turn() {
            0 => Reply::bash("touch done"),
            _ if limited => S::limit_rate(),
            _ => Reply::text("Finished."),
        }
    };
    // The limit comes once the work is done, when the checks would pass.
    let bench = Bench::new::<S>(script(true));
    let lab = &bench.lab;
    bench.run("--arms off --max-runs 2").finish().exits(3).says("rate_limit");
    assert!(!lab.path("out/runs/t/off/1/record.json").exists());
    let attempt = lab.json("out/runs/t/off/1/attempts/1/attempt.json");
    has(&attempt["invalid_reasons"].to_string(), "rate_limit");
    assert!(!S::REPORTS_COST || attempt["cost_usd"].as_f64().unwrap() > 0.0, "one reply was paid for");

    bench.model.rescript(script(false));
    bench.run("--arms off").finish().exits(0);
    assert_eq!(bench.model.requests().len(), 2, "the trial ran once more, and calibration did not");
    assert_eq!(lab.record("t/off/1")["passed"], true);
}

pub fn a_timeout_is_a_limit_and_nothing_survives<S: Subject>() {
    // Under load the time can run out before the agent hangs, which proves nothing.
    for seconds in (0..5).map(|doublings| S::SECONDS_TO_ACT << doublings) {
        let marker = marker();
        let hang = format!("touch done; {}; sleep {marker}; true", daemon(marker));
        let bench = Bench::new::<S>(move |_| Reply::bash(&hang));
        let mut runner = bench.run(&format!("--arms off --max-runs 2 --timeout {seconds}")).spawn().unwrap();
        let mut hung = false;
        while runner.try_wait().unwrap().is_none() {
            hung = hung || sleepers(marker) >= 2;
            std::thread::sleep(Duration::from_millis(100));
        }
        assert_eq!(sleepers(marker), 0);
        let ran = runner.finish();
        if !hung {
            println!("{seconds} s were too few:\n{}", ran.stderr);
            assert_ne!(ran.code, Some(2));
            continue;
        }
        ran.says("limit: timeout");
        let record = bench.lab.record("t/off/1");
        assert_eq!(
            json!([record["outcome"], record["passed"], record["run"]["timed_out"]]),
            json!(["limit", false, true]),
            "{record:#}"
        );
        assert!(record["bash_commands"].as_u64().unwrap() > 0, "the command that hung is known");
        assert!(!S::REPORTS_COST || record["cost_usd"].as_f64().unwrap() > 0.0, "its cost is not lost");
        return;
    }
    panic!("the agent never reached its command");
}

pub fn a_second_turn_goes_on_with_the_first<S: Subject>() {
    let bench = Bench::new::<S>(|request| match (request.has("Now rename it."), request.turn()) {
        (false, 0) => Reply::bash("touch first"),
        (false, _) => Reply::text("It is there."),
        (true, 2) if request.has("It is there.") => Reply::bash("mv first second"),
        (true, _) => Reply::text("Renamed."),
    });
    bench.task_v2(json!({
        "prompt": "Make a file.", "follow_ups": ["Now rename it."],
        "checks": [{ "file": "second" }, { "command_before": { "first": "^touch first$", "then": "^mv " } }],
    }));
    bench.run("--arms candidate").finish().exits(0);
    let record = bench.lab.record("t/candidate/1");
    assert_eq!(
        json!([record["outcome"], record["passed"], record["bash_commands"], record["result_excerpt"]]),
        json!(["graded", true, 2, "Renamed."]),
        "{record:#}"
    );
    assert_tokens(&record, 4);
}

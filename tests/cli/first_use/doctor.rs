use std::process::Command;

use serde_json::{Value, json};

use super::empty;
use crate::support::*;

struct Examined(Value);

impl Examined {
    #[track_caller]
    fn by(command: &mut Command) -> Examined {
        let ran = command.arg("--json").finish();
        let found = ran.json();
        assert_eq!(found["format"], 1);
        let ran = ran.exits(i32::from(found["ok"] != true));
        assert_eq!(ran.stderr, "", "all that it has to say is in the document");
        Examined(found)
    }

    fn with<'a>(&'a self, status: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
        let found = self.0["findings"].as_array().unwrap().iter().filter(move |one| one["status"] == status);
        found.map(|one| (one["topic"].as_str().unwrap(), one["message"].as_str().unwrap()))
    }

    /// Just these problems, in this order.
    #[track_caller]
    fn finds(self, wanted: &[(&str, &str)]) -> Examined {
        let found: Vec<_> = self.with("problem").collect();
        let fits =
            found.iter().zip(wanted).all(|(found, wanted)| found.0 == wanted.0 && found.1.contains(wanted.1));
        assert!(fits && found.len() == wanted.len(), "{found:#?}");
        assert_eq!(self.0["ok"], wanted.is_empty());
        self
    }

    #[track_caller]
    fn has(self, status: &str, topic: &str, text: &str) -> Examined {
        assert!(self.with(status).any(|found| found.0 == topic && found.1.contains(text)), "{:#}", self.0);
        self
    }
}

/// With one task and enough rounds for a verdict.
fn sound() -> Lab {
    let (lab, mut task) = (Lab::new(), task("t", "p"));
    task["samples"] = 8.into();
    lab.add(&task);
    lab
}

fn doctor(lab: &Lab, flags: &str) -> Examined {
    Examined::by(&mut lab.command(&format!("doctor {flags}")))
}

#[test]
fn a_sound_setup_is_ready_and_nothing_is_run_or_written() {
    let lab = sound();
    lab.write("repo/pairtrial.toml", "max_total_usd = 7");
    lab.sh(r#"sed -i.bak '1a\
echo "$*" >> "${0%/*}/started"
' ../agent; rm ../agent.bak; touch ../started"#);
    let everything = || lab.sh("find .. | sort");
    let before = everything();
    lab.run("doctor")
        .exits(0)
        .prints("ok       money       up to 17 runs, and the batch pauses at $7.00")
        .prints("Ready");
    doctor(&lab, "").finds(&[]).has("warning", "agent", "stand-in").has("ok", "config", "--max-total-usd=7");
    assert_eq!(lab.read("started"), "--version\n--version\n");
    assert_eq!(everything(), before);
}

#[test]
fn every_problem_is_found_in_one_pass() {
    let (lab, mut wrong) = (sound(), task("wrong", "p"));
    wrong["oracle"]["good"] = json!(["true"]);
    lab.add(&wrong);
    lab.write(
        "tasks2/evals.json",
        r#"{"evals": [{"prompt": "p", "assertions": ["Good.", {"type": "mystery"}]}]}"#,
    );
    lab.write("repo/pairtrial.toml", "modle = \"\\u001b[2J\"\n\"\\u001b[2J\" = 1");
    lab.write("out/mine.txt", "");
    let flags = "doctor --suite ../tasks2 --base bsae --candidate gone --claude ../nobody --target missing --max-runs 3 \
                 --judge-price 1,1";
    let command = || {
        let mut command = lab.command(flags);
        command.env_remove("ANTHROPIC_API_KEY");
        command
    };
    Examined::by(&mut command()).finds(&[
        ("config", "did you mean `model`?"),
        ("suites", "mystery"),
        ("arms", "--candidate gone: there is no such commit"),
        ("arms", "did you mean `base`?"),
        ("oracles", "wrong good: `done` should pass"),
        ("agent", "install Claude Code"),
        ("login", "claude setup-token"),
        ("judge", "--judge-price is for --judge-url"),
        ("design", "there is no task `missing`"),
        ("money", "--max-runs 3"),
        ("batch", "not a batch and not empty"),
    ]);
    let text = command().finish().exits(1).prints("PROBLEM  login").prints("Not ready: 11 problems").stdout;
    assert!(!text.contains('\x1b'));
}

#[test]
fn each_thing_that_would_waste_a_batch_is_named() {
    let lab = sound();
    let cases = [
        ("--base candidate", "arms", "identical exports"),
        ("--plugin tidey", "arms", "did you mean `tidy`?"),
        ("--samples 1", "design", "could reach a verdict"),
        ("--arms candidate --gate better", "design", "need two arms"),
        ("--out inside", "batch", "inside the checkout"),
        ("--out ../agent/below", "batch", "Not a directory"),
        ("--resume", "batch", "there is no batch"),
    ];
    for (flags, topic, text) in cases {
        doctor(&lab, flags).has("problem", topic, text);
    }
    doctor(&lab, "--pass-env UNSET").finds(&[("sandbox", "export it")]).has("ok", "agent", "fake-claude");
    lab.sh("echo more >> README.md");
    doctor(&lab, "--base candidate --candidate .").finds(&[]).has("warning", "arms", "only in README.md");
    doctor(&lab, "--base candidate --changed").finds(&[]).has("ok", "arms", "nothing to run");

    // With no sandbox that works, no setup may run.
    let (other, mut broken) =
        (if cfg!(target_os = "macos") { "landlock" } else { "seatbelt" }, task("broken", "p"));
    broken["setup"] = json!([format!("touch {}; exit 3", lab.path("ran").display())]);
    lab.add(&broken);
    doctor(&lab, &format!("--sandbox {other}"))
        .finds(&[("sandbox", "does not work")])
        .has("skipped", "oracles", "");
    assert!(!lab.path("ran").exists());
    doctor(&lab, "").finds(&[("oracles", "broken.json")]);
}

#[test]
fn a_judge_is_reached_and_not_asked() {
    let lab = sound();
    lab.write("tasks/j.yaml", "prompt: p\nchecks: It is good.");
    let server = tiny_http::Server::http("127.0.0.1:0").unwrap();
    let flags =
        format!("--judge-url http://{}/v1 --judge-model m --judge-price 900,900", server.server_addr());
    doctor(&lab, &format!("{flags} --judge-key-env UNSET")).finds(&[("judge", "holds no key")]);
    std::thread::scope(|scope| {
        let served = scope.spawn(|| {
            let request = server.recv_timeout(std::time::Duration::from_secs(60)).unwrap().unwrap();
            let line = format!("{} {}", request.method(), request.url());
            request.respond(tiny_http::Response::empty(401)).map(|()| line).unwrap()
        });
        doctor(&lab, &flags).finds(&[("judge", "wants a valid key")]).has(
            "warning",
            "money",
            "--max-judge-usd",
        );
        assert_eq!(served.join().unwrap(), "GET /v1/models");
    });
    assert!(server.try_recv().unwrap().is_none());
}

#[test]
fn a_stored_batch_gives_an_estimate_and_is_examined_too() {
    let lab = sound();
    lab.run("run --max-runs 3 --jobs 1").exits(3);
    let spent = lab.json("out/analysis.json")["spend"]["usd"].as_f64().unwrap();
    let before = contents(&lab.path("out"));
    doctor(&lab, "").finds(&[]).has("ok", "batch", "would be resumed").has("ok", "money", "up to 14 runs");
    doctor(&lab, &format!("--max-total-usd {}", spent * 2.0)).finds(&[("money", "would cost about")]);
    doctor(&lab, &format!("--resume --max-total-usd {}", spent / 2.0)).finds(&[("money", "has spent")]);
    doctor(&lab, &format!("--out ../new --max-budget-usd {}", spent / 9.0))
        .finds(&[("money", "--max-budget-usd")]);
    doctor(&lab, "--model other").finds(&[("batch", "holds another plan")]);
    assert!(contents(&lab.path("out")) == before);

    let lock = std::fs::File::open(lab.path("out/.lock")).unwrap();
    fs2::FileExt::lock_exclusive(&lock).unwrap();
    lab.write("out/arms/base/README.md", "changed");
    lab.script("old", "echo '2.0.1 (Claude Code)'");
    doctor(&lab, "--resume --claude ../old")
        .finds(&[("arms", "README.md"), ("agent", "another agent"), ("batch", "is locked")])
        .has("warning", "agent", "older than");
}

#[test]
fn a_new_user_is_told_the_next_step() {
    let lab = empty();
    let examine = || Examined::by(&mut lab.bare("doctor --sandbox none --claude ../agent"));
    examine().finds(&[("repository", "pairtrial init"), ("suites", "pairtrial init")]);
    lab.bare("init").finish().exits(0);
    examine().finds(&[]).has("ok", "oracles", "3 trajectories");
    lab.sh("echo mine >> skills/release-notes/SKILL.md");
    lab.bare("init --force").finish().exits(0);
    examine().finds(&[]).has("warning", "suites", "still the placeholder");

    let mut command = lab.bare("doctor --sandbox none");
    Examined::by(command.env("PATH", lab.path("home")))
        .has("problem", "git", "install it")
        .has("problem", "sandbox", "bash");
    lab.script("bin/git", "echo 'git version 2.20.1'");
    let path = format!("{}:{}", lab.path("bin").display(), std::env::var("PATH").unwrap());
    Examined::by(lab.bare("doctor --sandbox none").env("PATH", path)).has("problem", "git", "too old");
}

#[test]
fn a_skill_with_no_front_matter_is_found_before_any_spend() {
    let lab = Lab::with_prompt("hello");
    lab.write("repo/skills/habits/SKILL.md", "Be careful.\n");
    let why = "in candidate, the skill habits has no front matter";
    let ran =
        lab.run("doctor --candidate . --samples 6").exits(1).prints(&format!("PROBLEM  arms        {why}"));
    assert_eq!(ran.stdout.matches(why).count(), 1);
    lab.agent(
        r#"grep -qs -- --- "$plugin/skills/habits/SKILL.md" || { fake | sed 's/"tidy:habits"//'; exit; }"#,
    );
    let ran = lab.run("run --candidate . --samples 6 --jobs 1").exits(3).says(why).says("without --resume");
    ran.prints("fix what kept the skill from loading");
}

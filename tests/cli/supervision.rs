//! Processes: how they start, how they end, and that none is left.

use nix::sys::signal::Signal;
use serde_json::json;

use crate::support::*;

fn assert_none_survives(lab: &Lab) {
    let pids = lab.read("pids");
    assert!(!pids.is_empty());
    assert_eq!(pids.lines().filter(|pid| is_alive(pid)).collect::<Vec<_>>(), [""; 0]);
}

fn started(lab: &Lab, pids: usize) {
    wait_until("the agent is at work", || {
        lab.path("pids").exists() && lab.read("pids").lines().count() >= pids
    });
}

#[test]
#[cfg(target_os = "linux")]
fn nothing_outlives_a_trial_or_its_setup() {
    let (lab, mut task) =
        (Lab::new(), task("t", "fake: daemon 600\nfake: hold-stdout 600\nfake: hold-stdout-setsid 600"));
    task["setup"] =
        json!(["mkdir app", format!("setsid sleep 600 & echo $! >> {}", lab.path("pids").display())]);
    lab.add(&task);
    lab.run("run").exits(0);
    assert_none_survives(&lab);
    assert!(
        lab.records()
            .iter()
            .all(|record| record["valid"] == true && record["run"]["cleanup_confirmed"] == true)
    );
}

#[test]
#[cfg(target_os = "linux")]
fn nothing_outlives_a_killed_runner_and_the_batch_resumes() {
    let lab = Lab::with_prompt("fake: run true");
    lab.agent("((n == 2)) && also daemon 600 && also hang 600");
    let runner = lab.command("run --jobs 1").spawn().unwrap();
    started(&lab, 3);
    signal(&runner, Signal::SIGKILL);
    runner.finish();
    wait_until("all are gone", || !lab.read("pids").lines().any(is_alive));
    let finished = lab.read("out/runs/t/candidate/1/evidence.json");
    lab.bare("report").finish().exits(3).prints("an unknown amount on 1 run");
    lab.run("run").exits(0).prints("runner_died").prints("an unknown amount on 1 run");
    assert_eq!((lab.calls(), lab.read("out/runs/t/candidate/1/evidence.json")), (3, finished));
    assert!(!lab.path("out/live").exists());
}

#[test]
fn a_timeout_interrupts_first_and_so_learns_the_cost() {
    let lab = Lab::with_prompt("p");
    let result =
        r#"{"type":"result","subtype":"error_during_execution","is_error":true,"total_cost_usd":1.25}"#;
    lab.agent(&format!("also hang; result='{result}'; trap 'echo $result; exit' INT; fake"));
    lab.run("run --arms off --timeout 2").exits(3);
    let record = lab.record("t/off/1");
    assert_eq!(
        json!([record["cost_usd"], record["run"]["timed_out"], record["passed"]]),
        json!([1.25, true, false])
    );
    assert_none_survives(&lab);
}

#[test]
fn an_agent_that_ignores_the_interrupt_is_killed() {
    let lab = Lab::with_prompt("fake: hang 600");
    lab.agent("trap '' INT TERM");
    lab.run("run --arms off --timeout 2").exits(3);
    assert_eq!(lab.record("t/off/1")["exit_code"], -9);
    assert_none_survives(&lab);
}

#[test]
fn each_signal_leaves_a_report_no_record_of_the_killed_run_and_a_batch_that_resumes() {
    for which in [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP] {
        let lab = Lab::with_prompt("fake: run true");
        lab.agent("((n == 2)) && also hang 600");
        heed(which);
        let runner = lab.command("--jobs 1").spawn().unwrap();
        started(&lab, 2);
        signal(&runner, which);
        runner.finish().exits(130).says("run --resume");
        assert_none_survives(&lab);
        assert_eq!(lab.records().len(), 1);
        assert_eq!(
            lab.json("out/runs/t/candidate/1/attempts/1/attempt.json")["invalid_reasons"],
            json!(["interrupted"])
        );
        has(&lab.read("out/report.md"), "Incomplete: 1 of 3");
        lab.run("--jobs 1").exits(0);
        assert_eq!(lab.calls(), 4);
    }
}

#[test]
fn a_signal_that_the_caller_ignores_stays_ignored() {
    let lab = Lab::with_prompt("fake: run true");
    lab.agent("until [[ -e $lab/go ]]; do sleep 0.02; done");
    let runner = lab
        .program("bash")
        .args(["-c", &format!("trap '' HUP; exec '{BINARY}' {}", Lab::USUAL)])
        .spawn()
        .unwrap();
    wait_until("a trial starts", || lab.calls() > 0);
    signal(&runner, Signal::SIGHUP);
    lab.write("go", "");
    runner.finish().exits(0);
    assert_eq!(lab.calls(), 3);
}

#[test]
fn jobs_are_bounded_and_used() {
    let lab = Lab::with_prompt("fake: run true");
    // Each call waits for its group of three, which fewer jobs could never fill.
    lab.agent(
        r#"touch "$lab/busy.$n"; until [[ -d $lab/calls/$(((n + 2) / 3 * 3)) ]]; do sleep 0.02; done
        busy=("$lab"/busy.*); echo ${#busy[@]} >> "$lab/seen"; sleep 0.1; rm "$lab/busy.$n""#,
    );
    lab.run("--samples 3 --jobs 3").exits(0);
    assert!(lab.records().iter().all(|record| record["valid"] == true));
    assert!(lab.read("seen").lines().all(|busy| busy.parse::<u32>().unwrap() <= 3));
}

#[test]
fn the_environment_is_an_allow_list_and_names_no_arm() {
    let lab = Lab::with_prompt("fake: quiet env > env.txt");
    lab.agent(r#"printf '%s\n' "${args[@]}" > args.txt"#);
    let mut command = lab.command("run --arms candidate --pass-env WANTED --effort low --max-budget-usd 0.5");
    command.envs([
        ("WANTED", "yes"),
        ("GITHUB_TOKEN", "no"),
        ("AWS_SECRET_ACCESS_KEY", "no"),
        ("CLAUDECODE", "1"),
    ]);
    command.finish().exits(0);
    let (env, args) = (
        lab.read("out/runs/t/candidate/1/world/app/env.txt"),
        lab.read("out/runs/t/candidate/1/world/app/args.txt"),
    );
    for wanted in [
        "WANTED=yes",
        "PYTHONDONTWRITEBYTECODE=1",
        "CLAUDE_CODE_DISABLE_AUTO_MEMORY=1",
        "GIT_TERMINAL_PROMPT=0",
    ] {
        has(&env, wanted);
    }
    for unwanted in
        ["GITHUB_TOKEN", "AWS_", "CLAUDECODE", "candidate", &format!("HOME={}", lab.path("home").display())]
    {
        assert!(!env.contains(unwanted) && !args.contains(unwanted), "{unwanted}");
    }
    for wanted in
        ["--effort\nlow", "--max-budget-usd\n0.5", "--setting-sources\n\n", "WebFetch,WebSearch,SendMessage"]
    {
        has(&args, wanted);
    }
}

#[test]
fn an_agent_that_wrecks_its_world_is_graded_on_the_wreck() {
    let lab = Lab::new();
    lab.write("precious/app/done", "");
    lab.add(&task("a", "fake: run cd ../.. && rm -rf world"));
    lab.add(&task(
        "b",
        &format!("fake: run cd ../.. && rm -rf world && ln -s {} world", lab.path("precious").display()),
    ));
    lab.add(&task(
        "c",
        &format!("fake: run cd .. && rm -rf app && ln -s {} app", lab.path("precious/app").display()),
    ));
    lab.run("run --arms off").exits(0);
    assert!(lab.records().iter().all(|record| record["passed"] == false && record["valid"] == true));
    assert!(lab.path("precious/app/done").exists());
}

#[test]
fn a_second_interrupt_skips_the_grace_period() {
    let lab = Lab::with_prompt("p");
    // Given its five seconds, it would leave a mark after four.
    lab.agent(r#"trap 'touch "$lab/interrupted"; sleep 4; touch "$lab/late"' INT; echo $$ > "$lab/pids"; sleep 600"#);
    heed(Signal::SIGINT);
    let runner = lab.command("run --arms off").spawn().unwrap();
    started(&lab, 1);
    signal(&runner, Signal::SIGINT);
    wait_until("the first has arrived", || lab.path("interrupted").exists());
    signal(&runner, Signal::SIGINT);
    runner.finish().exits(130);
    assert!(!lab.path("late").exists());
    assert_none_survives(&lab);
}

/// SIGSTOP stands for a laptop's sleep, of which we get no warning.
#[test]
#[cfg(target_os = "linux")]
fn a_suspension_is_no_timeout_and_ctrl_z_stops_the_agent_too() {
    heed(Signal::SIGTSTP);
    for stop in [Signal::SIGTSTP, Signal::SIGSTOP] {
        let lab = Lab::with_prompt("fake: run touch done");
        lab.agent(r#"setsid sleep 600 & echo $! > "$lab/pids"; until [[ -e $lab/go ]]; do sleep 0.02; done"#);
        let runner = lab.command("run --arms off --timeout 4").spawn().unwrap();
        started(&lab, 1);
        signal(&runner, stop);
        let is_stopped = || {
            std::fs::read_to_string(format!("/proc/{}/stat", lab.read("pids").trim()))
                .unwrap()
                .contains(") T ")
        };
        wait_until("the agent is stopped", || stop == Signal::SIGSTOP || is_stopped());
        std::thread::sleep(std::time::Duration::from_secs(5));
        signal(&runner, Signal::SIGCONT);
        lab.write("go", "");
        runner.finish().exits(0);
        assert_eq!(lab.record("t/off/1")["passed"], true);
    }
}

#[test]
fn a_run_that_finished_as_its_runner_was_killed_is_kept() {
    let lab = Lab::with_prompt("fake: run touch done\nfake: linger 600");
    let runner = lab.command("run --arms candidate").spawn().unwrap();
    let stream = "out/runs/t/candidate/1/stream.jsonl";
    wait_until("the result is in", || {
        lab.path(stream).exists() && lab.read(stream).contains("total_cost_usd")
    });
    signal(&runner, Signal::SIGKILL);
    runner.finish();
    lab.run("run --arms candidate").exits(0).says("is kept");
    assert_eq!((lab.calls(), &lab.record("t/candidate/1")["passed"]), (1, &json!(true)));
}

#[test]
fn a_crash_during_the_grace_period_does_not_undo_a_timeout() {
    let lab = Lab::with_prompt("fake: run touch done");
    lab.agent(
        r#"trap 'touch "$lab/late"' INT; fake; until [[ -e $lab/late ]]; do sleep 0.02; done; sleep 600"#,
    );
    let runner = lab.command("run --arms off --timeout 2").spawn().unwrap();
    wait_until("it has timed out", || lab.path("late").exists());
    signal(&runner, Signal::SIGKILL);
    runner.finish();
    lab.run("run --arms off --timeout 2").exits(3);
    assert_eq!((lab.calls(), &lab.record("t/off/1")["invalid_reasons"]), (1, &json!(["timeout"])));
}

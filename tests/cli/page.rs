//! `report.html`, `view` and `show`. `tests/browser` drives the page itself.

use serde_json::{Value, json};

use crate::support::*;

const ADVISED: &str = r#"grep -qs Always "$plugin/skills/habits/SKILL.md""#;

fn with_steps(setup: &[&str], steps: &[&str]) -> Lab {
    let (lab, prompt) = (Lab::new(), steps.iter().map(|step| format!("fake: {step}\n")).collect::<String>());
    let mut task = task("t", &prompt);
    task["setup"] = [&["mkdir app; cd app"], setup].concat().into();
    lab.add(&task);
    lab
}

fn story(lab: &Lab, trial: &str) -> Value {
    lab.bare(&format!("show ../out {trial} --json")).finish().exits(0).json()["story"].take()
}

#[test]
fn show_tells_a_trial_and_where_it_parts_from_one_that_passed() {
    let lab = with_steps(
        &[
            "git init -q; seq 9 >kept; echo old >gone; echo same >same; git add -A; git commit -qm one",
            "echo loose >loose; git init -q --bare ../origin.git; git push -q ../origin.git main",
        ],
        &[
            "run ls \"$PWD\" >/dev/null",
            "run sed -i.bak s/8/eight/ kept; rm gone kept.bak; echo x >>loose; head -c 9 /dev/zero >blob; mkdir node_modules",
            "run git commit -qam two; git push -q ../origin.git main",
            &format!("quiet {ADVISED} && touch done"),
            "run ls done",
        ],
    );
    lab.run("run --fixed").exits(0);
    lab.bare("show t/base/1")
        .finish()
        .exits(0)
        .prints("t/base/1: fail: done")
        .prints("  --- here it parts from t/candidate/1 (pass), which did:\n  --- $ ls done\n    4 $ ls done  (failed)")
        .prints("  changed app/kept\n    | @ line 5\n    |   5\n    |   6\n    |   7\n    | - 8\n    | + eight\n")
        .prints("  removed app/gone\n    | - old\n")
        .prints("  changed app/loose (as it is now; the earlier text was not kept)\n    |   loose\n    |   x\n")
        .prints("  new app/blob (not shown, as it is not text)")
        .prints("are not compared: app/node_modules.")
        .prints("Reply:\n  > OK")
        .prints("  fail    done ");
    let shown = lab.bare("show ../out/runs/t/base/1 --json").finish().exits(0).json();
    assert_eq!(shown["parts_from"], json!({ "trial": "t/candidate/1", "step": 4 }));
    assert_eq!(shown["record"], lab.record("t/base/1"));
    let paths: Vec<_> =
        shown["story"]["files"].as_array().unwrap().iter().map(|file| &file["path"]).collect();
    assert_eq!(paths, ["app/kept", "app/loose", "origin.git/refs/heads/main", "app/gone", "app/blob"]);
}

#[test]
fn show_says_what_there_is_instead() {
    let lab = Lab::with_prompt("hello");
    lab.run("run --fixed").exits(0);
    for (trial, advice) in [
        ("t/bsae/1", "did you mean the arm `base`?"),
        ("other/base/1", "its tasks are t"),
        ("t/base/7", "the rounds that have run are 1"),
        ("t", "nor TASK/ARM/N"),
    ] {
        lab.bare(&format!("show {trial}")).finish().exits(2).says(advice);
    }
}

#[test]
fn a_cut_transcript_says_so_and_can_be_read_whole() {
    let lab = with_steps(&[], &["run seq 100000 103000; printf '\\033[2J'"]);
    lab.run("run --fixed").exits(0);
    let short =
        lab.bare("show t/base/1").finish().prints("| [cut]\n").prints("103000").says("--full shows all");
    let whole = lab.bare("show t/base/1 --full").finish().prints("| 100000\n").prints("\\u{1b}[2J");
    assert!(
        !short.stdout.contains("| 100000") && !whole.stderr.contains("cut") && !whole.stdout.contains('\x1b')
    );
    has(&lab.read("out/report.html"), r#""cut":true"#);
}

#[test]
fn the_page_holds_no_secret_and_no_path_of_the_authors() {
    let token = format!("ghp_{}", "a1B2".repeat(9));
    let lab = Lab::new();
    let home = lab.path("home").display().to_string();
    let leak = format!("{home}/notes {} {token} /Users/someone/x", lab.path("repo").display());
    lab.write("repo/skills/habits/SKILL.md", lab.read("repo/skills/habits/SKILL.md") + &leak);
    let steps =
        format!("fake: run pwd; echo $HOME {leak} | tee file; ln -s {home} link\nfake: claim cat {leak}");
    lab.add(&task("t", &steps));
    lab.add(&task("key", "fake: run echo made-up-$(echo key) | tee saved"));
    lab.run(&format!("run --fixed --candidate . --out ../home/out --expect-hook-output {home}")).exits(3);

    let page = lab.read("home/out/report.html");
    for private in [&*lab.path("").to_string_lossy(), &token, "someone", "made-up-key"] {
        assert!(!page.contains(private), "{private}");
    }
    for stand_in in ["~/notes REPO [redacted] ~/x", "/sandbox/world/app", "Its files are withheld"] {
        has(&page, stand_in);
    }
}

#[test]
fn what_a_batch_has_lost_is_said_and_nothing_outside_it_is_read() {
    let lab = with_steps(&[], &["run echo mine >file"]);
    lab.run("run --fixed --samples 2").exits(0);
    lab.write("private/app/file", "not for the page");
    lab.write("private/habits/SKILL.md", "not for the page");
    lab.sh("cd ../out; chmod -R u+w .; rm -r runs/t/base/1/world arms/base/skills; echo >>runs/t/base/2/stream.jsonl
        ln -s ../../../../../private runs/t/base/1/world; ln -s ../../../private arms/base/skills");
    assert_eq!(story(&lab, "t/base/1")["notes"], json!(["Its world is missing, so its files are unknown."]));
    has(&story(&lab, "t/base/2")["notes"].to_string(), "so its steps are unknown");
    let page =
        lab.bare("report --format html").finish().prints("not shown, as it is not in the batch").stdout;
    assert!(!page.contains("not for the page"));
}

#[test]
fn every_released_batch_gets_a_page() {
    for sample in [
        "batch-format-1.tar",
        "batch-with-design.tar.gz",
        "batch-with-judge.tar.gz",
        "batch-with-arms.tar.gz",
    ] {
        let lab = Lab::new();
        let plan = lab.sh(&format!(
            "mkdir ../old; tar -xf {ROOT}/tests/fixtures/{sample} -C ../old; find ../old -name plan.json"
        ));
        let page = lab.bare(&format!("view {}", plan.trim().trim_end_matches("plan.json"))).finish().exits(0);
        let page = std::fs::read_to_string(page.stdout.trim()).unwrap();
        has(&page, r#""steps":["#);
        assert!(!page.contains(r#""story":null"#) && !page.contains("are unknown"), "{sample}");
    }
}

#[test]
fn view_makes_the_page_afresh_and_opens_it() {
    let lab = Lab::with_prompt("hello");
    lab.run("run --fixed").exits(0).says("pairtrial view");
    let (page, written) = (lab.path("out/report.html"), lab.read("out/report.html"));
    lab.write("out/report.html", "planted");
    lab.script("my browser", r#"cp "${@: -1}" ../opened"#);
    let browsers = format!("no-such-browser:false:'{}' --new %s", lab.path("my browser").display());
    let viewed = lab.bare("view --json").env("BROWSER", &browsers).finish().exits(0).json();
    assert_eq!(viewed, json!({ "format": 1, "page": page, "opened": true }));
    assert_eq!(lab.read("opened"), written);

    lab.bare("view ../out/report.html").finish().exits(0).prints(page.to_str().unwrap()).says("no browser");

    let lock = std::fs::File::open(lab.path("out/.lock")).unwrap();
    lock.lock().unwrap();
    lab.write("out/report.html", "planted");
    lab.bare("view").env("BROWSER", lab.path("my browser")).finish().exits(0).prints("/tmp/pairtrial-");
    assert_eq!(lab.read("opened"), written);
}

#[test]
fn the_page_is_remade_only_when_it_is_stale_and_never_costs_the_verdict() {
    let lab = Lab::with_prompt("hello");
    lab.run("run --fixed").exits(0);
    lab.write("out/report.html", "as it was");
    lab.bare("report").finish().exits(0);
    assert_eq!(lab.read("out/report.html"), "as it was");
    lab.run("run --fixed --samples 2").exits(0);
    has(&lab.read("out/report.html"), "base round 2");

    lab.sh("rm ../out/report.html; mkdir ../out/report.html");
    let ran = lab.run("run --fixed --samples 3 --json").exits(0).says("the batch has no report.html");
    assert_eq!(ran.json()["trials"]["scored"], 6);
    lab.bare("view").finish().exits(0).prints("/tmp/pairtrial-");
}

#[test]
fn after_an_interrupt_the_page_waits_for_no_diff() {
    let lab = with_steps(&[], &["run echo the-new-text | rev >file"]);
    lab.agent("((n == 2)) && also hang");
    heed(nix::sys::signal::Signal::SIGTERM);
    let child = lab.command("run --fixed --jobs 1").spawn().unwrap();
    wait_until("the second trial has started", || lab.calls() == 2);
    signal(&child, nix::sys::signal::Signal::SIGTERM);
    child.finish().exits(130);
    has(&lab.read("out/report.html"), "There was no time to read its files.");
    lab.bare("view").finish().exits(0);
    has(&lab.read("out/report.html"), "txet-wen-eht");
}

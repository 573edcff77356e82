//! `bisect`.

use nix::sys::signal::Signal;
use serde_json::json;

use super::*;

const BREAK: &str = "sed -i s/Always/Sometimes/ skills/habits/SKILL.md";
const EDIT: &str = "echo $RANDOM$RANDOM >> skills/habits/SKILL.md";
/// A suite is in no export.
const ELSEWHERE: &str = "mkdir -p evals; echo \"{\\\"evals\\\": [], \\\"n\\\": $RANDOM}\" > evals/evals.json";
const UNEXPORTABLE: &str = "ln -s /etc/passwd skills/habits/link";
const MEND: &str = "rm skills/habits/link";

/// A commit for each of `edits`, tagged `c1` and so on, after the good one, `candidate`.
fn history(edits: &[&str]) -> Lab {
    let lab = Lab::with_prompt(PASSES_IF_ADVISED);
    for (edit, number) in edits.iter().zip(1..) {
        lab.sh(&format!("{edit}; git add -A; git commit -qm 'Edit <{number}>'; git tag c{number}"));
    }
    lab
}

fn bisect(lab: &Lab, args: &str) -> Ran {
    search(lab, "bisect", &format!("--good candidate --bad main {args}")).finish()
}

fn id(lab: &Lab, reference: &str) -> Value {
    lab.sh(&format!("git rev-parse {reference}")).trim().into()
}

fn ids(commits: &Value) -> Vec<Value> {
    commits.as_array().unwrap().iter().map(|commit| commit["id"].clone()).collect()
}

#[test]
fn it_names_the_commit_and_never_touches_the_checkout() {
    let undo = "git checkout -q c1 -- skills";
    let lab = history(&[
        EDIT,
        BREAK,
        undo,
        ELSEWHERE,
        UNEXPORTABLE,
        &format!("{MEND}; {EDIT}"),
        EDIT,
        BREAK,
        ELSEWHERE,
        EDIT,
        EDIT,
    ]);
    lab.add(&task("steady", "fake: run touch done"));
    lab.sh("echo unsaved >> skills/habits/SKILL.md");
    let before = contents(&lab.path("repo"));
    bisect(&lab, "--dry-run")
        .exits(0)
        .prints("6 commits made a lasting change to the export, and 1 other cannot");
    assert!(!lab.path("out").exists());
    let found = bisect(&lab, "--json").exits(0).json();
    assert_eq!(
        json!([found["first_bad"], found["runs"], found["outcome"]]),
        json!([id(&lab, "c8"), runs(&lab), "named"])
    );
    assert!(found["probability"].as_f64().unwrap() >= 0.97);
    assert_eq!((ids(&found["skipped"]), contents(&lab.path("repo"))), (vec![id(&lab, "c5")], before));
    has(found["diff"].as_str().unwrap(), "+ Be careful. Sometimes leave");
    assert_eq!(lab.sh("ls -d ../out/steps/*/runs/steady"), "../out/steps/001/runs/steady\n");

    let paid = runs(&lab);
    lab.bare("bisect --resume")
        .finish()
        .exits(0)
        .prints("First bad commit (simulated): ")
        .prints("Edit <8>, with probability 0.9");
    has(&lab.read("out/report.md"), "Edit &lt;8&gt;");
    assert_eq!((lab.bare("report ../out --json").finish().exits(0).json(), runs(&lab)), (found, paid));
}

#[test]
fn a_commit_that_brings_a_bad_export_back_is_named_too() {
    let mend = format!("git checkout -q candidate -- skills; {EDIT}");
    let lab = history(&[BREAK, &mend, "git checkout -q c1 -- skills", EDIT]);
    let found = bisect(&lab, "--json").exits(0).json();
    assert_eq!([&found["first_bad"], &found["brought_back"]["id"]], [&id(&lab, "c1"), &id(&lab, "c3")]);
    has(found["headline"].as_str().unwrap(), "brought back by");
}

#[test]
fn it_follows_first_parents_and_blames_the_merge() {
    let lab = history(&[EDIT]);
    lab.sh(&format!("git checkout -qb side; {BREAK}; git commit -qam break; git checkout -q main; git merge -q --no-ff side -m merge; git tag merged"));
    lab.sh(&format!("{EDIT}; git commit -qam later"));
    assert_eq!(bisect(&lab, "--json").exits(0).json()["first_bad"], id(&lab, "merged"));
}

#[test]
fn a_skipped_commit_beside_the_drop_leaves_a_range() {
    let lab = history(&[EDIT, UNEXPORTABLE, &format!("{MEND}; {BREAK}"), EDIT]);
    let found = bisect(&lab, "--json").exits(5).json();
    assert_eq!(
        (&found["first_bad"], ids(&found["range"])),
        (&json!(null), vec![id(&lab, "c2"), id(&lab, "c3")])
    );

    // This one can be exported, but its plugin does not load.
    let lab =
        history(&["echo unloadable >> README.md", &format!("git checkout -q candidate README.md; {BREAK}")]);
    lab.agent(r#"grep -qs unloadable "$plugin/README.md" && { fake | sed 's/"skills":\[[^]]*\]/"skills":[]/'; exit; }"#);
    bisect(&lab, "").exits(5).prints("among 2 commits").prints("none of its trials could be scored");

    // A crash may be the machine's, so it takes two commands to blame the commit.
    lab.agent(r#"grep -qs unloadable "$plugin/README.md" && exit 1"#);
    bisect(&lab, "--out ../crashes").exits(3);
    bisect(&lab, "--out ../crashes").exits(5).prints("among 2 commits");
}

#[test]
fn nothing_is_searched_unless_the_bad_end_is_worse() {
    let lab = history(&[EDIT, EDIT]);
    let found = bisect(&lab, "--samples 6 --json").exits(5).json();
    assert_eq!(
        json!([found["first_bad"], found["probability"], found["outcome"]]),
        json!([null, null, "ends_alike"])
    );
    assert!(!lab.path("out/steps/002").exists());
    bisect(&lab, "--samples 8").exits(5).says("amended");
    bisect(&lab, "--good base --out ../better").exits(4).prints("is better than");
}

#[test]
fn it_obeys_each_cap_and_resumes_after_a_kill() {
    let edits = [EDIT, EDIT, EDIT, EDIT, BREAK, EDIT, EDIT, EDIT];
    let (whole, lab) = (history(&edits), history(&edits));
    bisect(&whole, "--jobs 1").exits(0);
    let most = runs(&whole) - 3;
    bisect(&lab, "--jobs 1 --max-total-usd 3.1")
        .exits(3)
        .prints("not yet known")
        .says("--max-total-usd DOLLARS");
    assert!(runs(&lab) <= 5);
    let found = bisect(&lab, &format!("--max-total-usd 9 --max-runs {most} --json"))
        .exits(3)
        .says("--max-runs N")
        .json();
    assert!(
        found["first_bad"].is_null() && ids(&found["range"]).contains(&id(&lab, "c5")) && runs(&lab) == most
    );

    lab.agent(&format!("((n != {})) || also hang", most + 1));
    let runner = lab.bare("bisect --resume --max-runs 99").spawn().unwrap();
    wait_until("the agent hangs", || lab.path("pids").exists());
    signal(&runner, Signal::SIGKILL);
    runner.finish();
    let found = lab.bare("bisect --resume --json").finish().exits(0).json();
    assert_eq!((&found["first_bad"], runs(&lab)), (&id(&lab, "c5"), runs(&whole) + 1));
}

#[test]
fn bad_ends_are_refused_before_any_spend() {
    let lab = history(&[ELSEWHERE, BREAK, UNEXPORTABLE]);
    for (args, said) in [
        ("--bad c1", "identical exports"),
        ("--good c2 --bad c1", "swap them"),
        ("--bad mian", "did you mean `main`"),
        ("--bad .", "is the working tree"),
        ("--bad c3", "link"),
        ("--bad c2 --samples 2", "raise --samples to 4"),
        ("--bad c2 --gate better", "takes no --gate"),
    ] {
        bisect(&lab, args).exits(2).says(said);
    }
    lab.bare("bisect --good c1").finish().exits(2).says("--bad");
    assert!(runs(&lab) == 0 && !lab.path("out").exists());
}

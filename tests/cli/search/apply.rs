//! `apply`.

use serde_json::json;

use super::*;

/// Its champion edits SKILL.md and a script, and adds a file.
fn promoted() -> Lab {
    let lab = weak(
        "tvx",
        &[&format!("{FIX}; echo 'echo 2' > tools/run.sh; mkdir tools/sub; echo '#!/bin/sh' > tools/sub/z")],
    );
    lab.write(SKILL, format!("\u{feff}{}", lab.read(SKILL).replace('\n', "\r\n")));
    lab.script("repo/skills/habits/tools/run.sh", "echo 1");
    lab.write("repo/skills/habits/notes.md", "Notes.\n");
    lab.sh("git add -A; git commit -qm tools");
    optimize(&lab, "--edit 'tools/**'").exits(0);
    lab
}

fn apply(lab: &Lab, args: &str) -> Ran {
    lab.bare(&format!("apply {args}")).finish()
}

#[test]
fn it_writes_the_champion_as_the_files_were_saved_and_commits_nothing() {
    let lab = promoted();
    let (skill, git) = (lab.read(SKILL), contents(&lab.path("repo/.git")));
    apply(&lab, "--dry-run").exits(0).prints("+ Always finish.").prints("would change");
    apply(&lab, "../out original").exits(2).says("is not the champion");
    assert_eq!(lab.read(SKILL), skill);
    let files = apply(&lab, "../out c1 --json").exits(0).json()["files"].clone();
    assert_eq!(
        files,
        json!(["SKILL.md", "tools/run.sh", "tools/sub/z"].map(|name| format!("skills/habits/{name}")))
    );
    assert_eq!((lab.read(SKILL), contents(&lab.path("repo/.git"))), (skill + "Always finish.\r\n", git));
    assert_eq!(lab.sh("test -x skills/habits/tools/run.sh; cat skills/habits/tools/run.sh"), "echo 2\n");
    assert_eq!(lab.sh("diff -r skills \"$(ls -d ../out/steps/* | tail -1)/arms/candidate/skills\""), "");
    lab.sh("test -x skills/habits/tools/sub/z; test -x ../out/steps/003/arms/candidate/skills/habits/tools/sub/z");
    apply(&lab, "c1").exits(0).prints("already in place");

    // As if it had been killed part of the way.
    lab.sh("git checkout -q skills/habits/tools");
    apply(&lab, "").exits(0).prints("changed skills/habits/tools/run.sh;");
}

#[test]
fn it_writes_nothing_if_any_file_has_changed() {
    let lab = promoted();
    for (edit, said) in [
        ("echo x >> SKILL.md", "changed since the search began: skills/habits/SKILL.md"),
        ("echo x >> notes.md", "notes.md"),
        ("rm tools/run.sh", "run.sh"),
        ("mkdir tools/sub; echo mine > tools/sub/z", "tools/sub/z"),
        ("mv tools ../../tools; ln -s ../../tools tools", "is a link"),
        ("touch tools/sub", "is not a folder"),
    ] {
        lab.sh(&format!("cd skills/habits; {edit}"));
        let before = contents(&lab.path("repo"));
        apply(&lab, "").exits(2).says(said);
        assert_eq!(contents(&lab.path("repo")), before);
        lab.sh("git clean -qfd; git checkout -q .");
    }
    apply(&lab, "").exits(0);
}

#[test]
fn it_believes_the_evidence_and_not_the_ledger() {
    let lab = promoted();
    lab.sh("cp -a ../out ../whole");
    for (edit, said) in [
        ("sed -i 's/Always finish/Something else/' ledger.json", "is not the champion"),
        (
            "sed -i 's,\"place\": \"skills/habits\",\"place\": \"../escape\",' optimize.json",
            "have been edited",
        ),
        ("sed -i 's/\"champion\": 1/\"champion\": 7/' ledger.json", "have been edited"),
        ("echo x >> arms/base/README.md", "has changed since it was frozen"),
        ("sed -i '0,/^ *0.0,$/s//99.0,/' ledger.json", "have been edited"),
        ("rm ledger.json", "lacks a step"),
        ("sed -i 's/\"format\": 1/\"format\": 2/' ledger.json", "upgrade pairtrial"),
        ("rm -r \"$(ls -d steps/* | tail -1)\"/runs/*/*/[2-9]", "has promoted nothing"),
    ] {
        lab.sh(&format!("rm -r ../out; cp -a ../whole ../out; cd ../out; {edit}"));
        apply(&lab, "").exits(2).says(said);
    }

    let lost = weak("tvx", &[FIX]);
    lost.sh("sed -i 's/grep -rqs Always/grep -rqs Never/' ../tasks/x*");
    optimize(&lost, "--fixed --samples 4").exits(0);
    lost.sh("sed -i 's/\"passed\": false/\"passed\": true/' ../out/steps/*/runs/x3/candidate/*/record.json");
    apply(&lost, "").exits(2).says("has promoted nothing");
}

#[test]
fn stored_searches_of_format_1_still_report_and_apply() {
    let lab = Lab::new();
    lab.sh(&format!("tar -xzf {ROOT}/tests/fixtures/searches-format-1.tar.gz -C .."));
    for (name, keys) in [
        ("body", &["promoted", "candidates", "spend"][..]),
        ("rubric", &["promoted", "candidates", "final"]),
        ("bisect", &["first_bad", "probability", "versions"]),
    ] {
        let now = lab.bare(&format!("report ../searches/{name} --json")).finish().exits(0).json();
        let stored = lab.json(&format!("searches/{name}.json"));
        keys.iter().for_each(|key| assert_keeps(&now[key], &stored[key]));
    }
    lab.sh("rm -r skills; cp -r ../searches/body/arms/base/skills .");
    apply(&lab, "../searches/body").exits(0);
    has(&lab.read(SKILL), "Always finish.");
}

#[test]
fn a_stored_list_of_used_cases_of_format_1_is_still_heeded() {
    let lab = weak("tvx", &[FIX]);
    optimize(&lab, "--max-runs 1").exits(3);
    lab.sh(&format!("tar -xzOf {ROOT}/tests/fixtures/searches-format-1.tar.gz searches/used.json > \"$(find .. -name used.json)\""));
    optimize(&lab, "--out ../other --plan").exits(0).says("earlier searches had 1 of its 1 task");
}

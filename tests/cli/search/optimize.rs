//! The search for a better body, its ledger and its budgets.

use nix::sys::signal::Signal;
use serde_json::json;

use super::*;

#[test]
fn a_weak_skill_is_improved_confirmed_and_reported() {
    let hostile = r#"printf '%s\n' 'Always finish.' '````' '<b>@team</b>' $'\e[2J' >> SKILL.md"#;
    let lab = weak("ttvxx", &["echo Hurry. >> SKILL.md", hostile]);
    let before = contents(&lab.path("repo"));
    let ran = optimize(&lab, "--proposals 3 --json").exits(0).says("to take it: pairtrial apply");
    let found = ran.json();
    assert_eq!(
        json!([found["promoted"], found["champion"], found["claim"], found["simulated"]]),
        json!([true, "c2", "held_out", true])
    );
    assert_eq!(
        each(&found, "state"),
        json!(["validated", "dropped", "champion"]),
        "it stops when nothing fails"
    );
    assert_eq!(found["spend"]["runs"], runs(&lab));
    assert_eq!((lab.read("calibrations").len(), contents(&lab.path("repo"))), (1, before));
    let tested = &found["final"]["analysis"]["comparisons"][0];
    assert_eq!(
        json!([tested["verdict"], tested["tasks"][0]["task"], tested["tasks"][1]["task"]]),
        json!(["better", "x4", "x5"])
    );

    let desk =
        lab.sh("cat ../calls/7/desk/training-failures/*; grep -rE 'Chore (v|x)' ../calls/*/desk || true");
    ["Chore t1.", "Chore t2.", "grep -rqs Always", "file_done"].iter().for_each(|part| has(&desk, part));
    assert!(!desk.contains("Chore v") && !desk.contains("Chore x"));

    let report = lab.read("out/report.md");
    ["Promoted (simulated): c2", "## c1, from original", "+ Hurry.", "`````diff"]
        .iter()
        .for_each(|part| has(&report, part));
    let is_markup = |event: pulldown_cmark::Event| {
        matches!(event, pulldown_cmark::Event::Html(_) | pulldown_cmark::Event::InlineHtml(_))
    };
    assert!(!pulldown_cmark::Parser::new(&report).any(is_markup) && !report.contains('\x1b'));
    assert_eq!(lab.bare("report ../out --format markdown").finish().exits(0).stdout, report);
    lab.bare("report ../out --format html").finish().exits(2).says("text, markdown or json");
    lab.bare("run --resume").finish().exits(2).says("go on with `pairtrial optimize --resume");
    lab.bare("show x4/candidate/1").finish().exits(0).prints("pass");

    let paid = runs(&lab);
    let again =
        search(&lab, "optimize", "--proposals 9 --json").env_remove("ANTHROPIC_API_KEY").finish().exits(0);
    assert_eq!((again.json(), runs(&lab)), (found, paid));
}

#[test]
fn an_edit_that_helps_only_on_the_tasks_that_were_seen_wins_nothing() {
    let lab = weak("ttvxx", &[FIX]);
    lab.sh("sed -i 's/grep -rqs Always/grep -rqs Never/' ../tasks/x*");
    optimize(&lab, "")
        .exits(0)
        .prints("Nothing won (simulated): the champion, c1, was not shown to be better on 2 tasks");
    lab.bare("apply").finish().exits(2).says("has promoted nothing");
    optimize(&lab, "--out ../other --json").exits(0).says("the test split has been used before");
    lab.bare("report ../other").finish().prints("test split used before").prints("had 2 of its 2 tasks");
    assert!(!lab.bare("report ../out").finish().stdout.contains("used before"));
}

#[test]
fn with_no_champion_the_test_split_stays_unused() {
    let lab = weak("ttvxx", &["echo $RANDOM$RANDOM >> SKILL.md"]);
    optimize(&lab, "--proposals 2").exits(0).prints("of 2 candidates, none beat the original");
    assert_eq!(lab.sh("grep -rl 'Chore x' ../out/steps || true"), "");
    optimize(&lab, "--proposals 1 --gate better --out ../gated").exits(5);
    proposing(&lab, &[FIX], "");
    lab.bare("optimize --resume ../out --proposals 3").finish().exits(0).prints("Promoted (simulated): c3");

    lab.sh("echo Always >> skills/habits/SKILL.md");
    optimize(&lab, "--out ../perfect").exits(0).prints("no training trial failed");
}

#[test]
fn a_gate_that_is_not_met_promotes_nothing() {
    let lab = weak("tvxx", &[FIX]);
    proposing(
        &lab,
        &[FIX],
        r#"grep -qs Always "$plugin/skills/habits/SKILL.md" && also run true && also run true"#,
    );
    optimize(&lab, "--gate cost:5 --samples 4").exits(4).prints("did not meet every gate");
    lab.bare("apply").finish().exits(2);
}

#[test]
fn a_proposal_that_goes_beyond_its_files_is_rejected_and_recorded() {
    let proposals = [
        ("echo x >> notes.md", "changes what it may not: notes.md"),
        ("rm notes.md", "changes what it may not: notes.md"),
        ("echo x > ../outside", "../outside"),
        ("echo x >> training-failures/1.txt", "training-failures/1.txt"),
        ("mkdir -p guides/a; cp SKILL.md guides/a", "guides/a/SKILL.md"),
        ("ln -s /etc/passwd guides/link", "is no regular file"),
        ("head -c 300000 /dev/zero | tr '\\0' x > guides/big", "is over 256 KiB"),
        ("mkdir guides/evals; echo x > guides/evals/notes.md", "an export would leave out"),
        ("echo x > guides/a.log", "git ignores"),
        ("rm guides/old.md; mkdir guides/old.md; echo x > guides/old.md/a", "makes a folder of a file"),
        ("sed -i 1d SKILL.md", "breaks the front matter"),
        ("sed -i '2i allowed-tools: Bash' SKILL.md", "changes the front matter"),
        ("rm SKILL.md", "removes SKILL.md"),
        ("echo made-up-key >> SKILL.md", "may hold a credential"),
    ];
    let scripts = proposals.map(|(script, _)| format!("{FIX}; {script}"));
    let good = "rm guides/old.md; echo Always > guides/new.md";
    let lab = weak("tvx", &scripts.iter().map(String::as_str).chain(["true", good]).collect::<Vec<_>>());
    lab.write("repo/skills/habits/notes.md", "Notes.\n");
    lab.write("repo/skills/habits/guides/old.md", "Old.\n");
    lab.write("repo/.gitignore", "*.log\n");
    let found = optimize(&lab, "--proposals 20 --edit guides --json").exits(0).says("c1 is rejected").json();
    for ((_, why), place) in proposals.iter().chain([&("", "changes nothing")]).zip(1..) {
        assert_eq!(found["candidates"][place]["state"], "rejected");
        has(found["candidates"][place]["why"].as_str().unwrap(), why);
    }
    assert!(!lab.read("out/ledger.json").contains("made-up-key"));
    lab.bare("apply").finish().exits(0);
    assert_eq!(lab.sh("ls skills/habits/guides"), "new.md\n");
}

#[test]
fn a_killed_search_resumes_from_its_frozen_files_and_repeats_no_finished_call() {
    let whole = weak("ttvxx", &[FIX]);
    let wanted = optimize(&whole, "--jobs 1 --json").exits(0).json();
    // In training, in the proposal, in validation and in the final batch.
    let (lab, kills) = (weak("ttvxx", &[FIX]), [3, 8, 20, runs(&whole) - 2]);
    let agent = lab.read("agent");
    let hang = format!(
        r#"case $n in {}) echo > "$lab/hung"; exec sleep 300;; esac; if [[ $prompt == 'Improve"#,
        kills.map(|n| n.to_string()).join("|")
    );
    lab.write("agent", agent.replace("if [[ $prompt == 'Improve", &hang));
    for turn in 0..kills.len() {
        let mut command =
            if turn == 0 { search(&lab, "optimize", "--jobs 1") } else { lab.bare("optimize --resume") };
        let runner = command.spawn().unwrap();
        wait_until("the agent hangs", || std::fs::remove_file(lab.path("hung")).is_ok());
        lab.bare("optimize --resume").finish().exits(2).says("is locked");
        signal(&runner, Signal::SIGKILL);
        runner.finish();
        lab.sh("echo edited >> skills/habits/SKILL.md; rm -f ../tasks/*");
        assert_eq!(lab.bare("report ../out --json").finish().exits(3).json()["spend"]["runs"], runs(&lab));
    }
    let found = lab.bare("optimize --resume --json").finish().exits(0).json();
    assert_eq!((&found["candidates"], &found["promoted"]), (&wanted["candidates"], &json!(true)));
    assert_eq!(runs(&lab), runs(&whole) + kills.len());
    assert_eq!(found["spend"]["runs"], runs(&lab));
}

#[test]
fn ctrl_c_reports_and_says_how_to_go_on() {
    heed(Signal::SIGINT);
    let lab = weak("tvx", &[FIX]);
    proposing(&lab, &[FIX], "((n != 9)) || also hang");
    let runner = search(&lab, "optimize", "--jobs 1").spawn().unwrap();
    wait_until("the ninth call", || lab.path("pids").exists());
    signal(&runner, Signal::SIGINT);
    runner.finish().exits(130).prints("Incomplete").says("to go on: pairtrial optimize --resume");
    optimize(&lab, "--resume").exits(0).prints("Promoted");
}

#[test]
fn every_budget_is_a_hard_limit() {
    let lab = weak("tvxx", &[FIX]);
    let plan = optimize(&lab, "--plan --json --max-runs 10").exits(0).says("may not fit --max-runs").json();
    assert!(!lab.path("out").exists() && runs(&lab) == 0);
    optimize(&lab, "--max-runs 10").exits(3).says("10 runs in all, which reaches --max-runs");
    optimize(&lab, "").exits(3);
    assert_eq!(runs(&lab), 10);
    optimize(&lab, "--max-runs 999").exits(0);
    assert!(runs(&lab) as f64 <= plan["runs"]["most"].as_f64().unwrap());

    // A run costs $0.029.
    let flags = "--out ../capped --max-budget-usd 0.03 --jobs 4 --json --max-total-usd";
    for cap in [0.1, 0.5, 1.2] {
        let ran = optimize(&lab, &format!("{flags} {cap}")).exits(3).says("--max-total-usd DOLLARS");
        let spent = ran.json()["spend"]["usd"].as_f64().unwrap();
        assert!(spent <= cap && spent > cap - 0.06, "{spent}");
    }
    assert_eq!(optimize(&lab, &format!("{flags} 9")).exits(0).json()["promoted"], true);
}

#[test]
fn proposals_stop_while_there_is_still_room_for_the_final_batch() {
    let lab = weak("tvx", &["echo $RANDOM$RANDOM >> SKILL.md"]);
    optimize(&lab, "--max-runs 60").exits(3).says("no room for another proposal beside a final batch");
    assert!(runs(&lab) <= 40);
}

#[test]
fn variants_take_the_place_of_proposals_and_the_shorter_of_two_equals_wins() {
    let lab = weak("tvx", &["false"]);
    let skill = lab.read(SKILL);
    lab.write("long.md", format!("{skill}Always finish the whole job.\n"));
    lab.write(
        "short/SKILL.md",
        format!("\u{feff}{}Always.\r\n", skill.replace("Good", "Fine").replace('\n', "\r\n")),
    );
    lab.write("useless.md", format!("{skill}?\n"));
    let found = optimize(&lab, "--variant ../long.md --variant ../short --variant ../useless.md --json")
        .exits(0)
        .json();
    assert_eq!(each(&found, "state"), json!(["validated", "validated", "champion", "validated"]));
    assert!(found["promoted"] == true && !lab.path("proposed").exists());

    let alone = optimize(&lab, "--variant ../long.md --out ../alone --json").exits(0).json();
    assert!(alone["promoted"] == true && !lab.path("alone/steps/002").exists());
}

#[test]
fn six_tasks_get_only_the_weaker_claim() {
    let lab = weak("------", &[FIX]);
    optimize(&lab, "").exits(2).says("6 tasks, and it takes 8").says("--same-tasks");
    optimize(&lab, "--same-tasks")
        .exits(0)
        .prints("(simulated; weaker claim): c1")
        .prints("fresh trials of the same 6 tasks");
    lab.bare("apply").finish().exits(0).says("this is the weaker claim");

    let split = optimize(&weak("--------", &[FIX]), "--plan --json").exits(0).json()["split"].clone();
    assert_eq!(["train", "validation", "test"].map(|name| split[name].as_array().unwrap().len()), [2, 2, 4]);
}

#[test]
fn the_proposer_can_have_another_model_and_the_config_applies() {
    let lab = weak("tvx", &[FIX]);
    lab.write(
        "repo/pairtrial.toml",
        "model = 'claude-small'\nbase = 'nowhere'\nsamples = 7\n[arm.other]\nmodel = 'm'\n",
    );
    optimize(&lab, "--proposer-model claude-large").exits(0);
    let models =
        lab.sh("cd ../out/steps; cat 001/canary*.json 002/canary*.json | grep '\"model\"' | cut -d'\"' -f4");
    assert_eq!((&*models, lab.read("calibrations").len()), ("claude-small\nclaude-large\n", 2));
    assert_eq!(lab.json("out/optimize.json")["plan"]["tasks"][2]["samples"], 7);
}

#[test]
fn a_task_is_not_held_out_under_another_id() {
    let lab = weak("tvx", &[FIX]);
    lab.sh("sed -i 's/Chore x3/Chore t1/' ../tasks/x3.yaml");
    optimize(&lab, "").exits(2).says("x3 is in the test split, but has the prompt and world of t1");
}

#[test]
fn a_candidate_that_crashes_the_agent_pauses_once_and_is_then_dropped() {
    let lab = weak("tvx", &["echo Crash >> SKILL.md", FIX]);
    proposing(
        &lab,
        &["echo Crash >> SKILL.md", FIX],
        r#"grep -qs Crash "$plugin/skills/habits/SKILL.md" && exit 1"#,
    );
    optimize(&lab, "").exits(3);
    assert_eq!(
        each(&optimize(&lab, "--json").exits(0).json(), "state"),
        json!(["validated", "dropped", "champion"])
    );
}

#[test]
fn a_win_by_checks_that_were_changed_afterwards_is_labelled() {
    let lab = weak("tvx", &[FIX]);
    lab.sh("sed -i 's/file: done/file: other/' ../tasks/x3.yaml");
    optimize(&lab, "--fixed --samples 6").exits(0).prints("Nothing won");
    lab.sh("sed -i 's/file: other/file: done/' ../tasks/x3.yaml");
    lab.bare("regrade").finish().exits(0);
    lab.bare("apply").finish().exits(0).says("checks changed afterwards").says("can choose the verdict");
}

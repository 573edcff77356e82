//! A description against trigger queries, and a rubric against labels. The labels are made up, and so are synthetic.

use serde_json::json;

use super::*;
use crate::judge::endpoint::Endpoint;

/// The skill fires if its description has the prompt's first word.
const CHOOSER: &str = r#"word=${prompt%% *} prompt='fake: no-result'; trap '' INT; fake
if grep -q "^description:.*$word" "$plugin/skills/habits/SKILL.md"; then
  echo '{"type":"assistant","message":{"content":[{"type":"tool_use","id":"t","name":"Skill","input":{"skill":"tidy:habits"}}]}}'
  echo '{"type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"t","content":"x"}]}}'
fi
echo '{"type":"result","subtype":"success","is_error":false,"num_turns":1,"total_cost_usd":0.01,"result":"OK"}'; exit"#;

#[test]
fn a_description_is_improved_and_one_that_always_fires_is_not_chosen() {
    let describe = |words: &str| format!("sed -i 's/^description:.*/description: {words}/' SKILL.md");
    let lab = Lab::new();
    proposing(
        &lab,
        &[&format!("{}; {FIX}", describe("sweep")), &describe("sweep cook"), &describe("To sweep a room")],
        CHOOSER,
    );
    let queries = |word: &str, n: usize| (0..n).map(|n| format!("{word} room {n}")).collect::<Vec<_>>();
    let set = |yes, no| {
        lab.write(
            "repo/skills/habits/evals/triggers.json",
            json!({ "should_trigger": queries("sweep", yes), "should_not_trigger": queries("cook", no) })
                .to_string(),
        )
    };
    let run = |args: &str| {
        lab.bare(&format!("optimize description --claude ../agent --sandbox none --out ../out {args}"))
            .finish()
    };
    set(8, 3);
    run("").exits(2).says("8 positive queries, and it takes 9");
    set(9, 0);
    run("").exits(2).says("every query is of one kind");
    set(9, 4);
    let found = run("--samples 1 --proposals 3 --json").exits(0).json();
    assert_eq!(
        json!([found["promoted"], found["champion"], found["final"]["analysis"]["kind"]]),
        json!([true, "c3", "triggers"])
    );
    assert_eq!(found["candidates"][1]["why"], "it changes more than the description");
    has(&lab.sh("cat ../calls/*/desk/training-failures/*"), "did not fire (a miss)");
    lab.bare("apply").finish().exits(0);
    has(&lab.read(SKILL), "description: To sweep a room\n");
}

const SUITE: &str = "# Ours.\r\nsamples: 5\r\nchecks:\r\n  - {id: neat, judge: 'It went well.'}  # vague\r\ntasks:\r\n  \
                     - {id: tidy, prompt: 'fake: run echo tidy'}\r\n  - {id: messy, prompt: 'fake: run echo messy'}\r\n";

/// The judge passes everything, unless it is asked about mess.
fn labelled(proposals: &[&str]) -> (Lab, Endpoint) {
    let lab = Lab::new();
    let judge = Endpoint::start(|request| {
        request.answer(|criterion| {
            (
                if criterion.contains("mess") && request.prompt().contains("echo messy") {
                    "fail"
                } else {
                    "pass"
                },
                "",
            )
        })
    });
    lab.write("repo/evals/chores.yaml", SUITE);
    proposing(&lab, proposals, "");
    lab.bare(&format!("run --base base --claude ../agent --fixed --out ../batch {}", judge.flags()))
        .finish()
        .exits(0);
    (lab, judge)
}

#[test]
fn a_rubric_is_improved_against_labels_and_written_back_in_place() {
    let reword = |to: &str| format!("sed -i 's/It went well./{to}/' rubric.json");
    let proposals = ["echo '[' > rubric.json", "echo '{}' > rubric.json", &reword("It left no mess: none.")];
    let (lab, judge) = labelled(&proposals);
    let run = |args: &str| {
        lab.bare(&format!("optimize rubric --claude ../agent --sandbox none --labels ../batch/labels.json --out ../out {} {args}", judge.flags())).finish()
    };
    let label = |trial: &str, words: &str| {
        lab.bare(&format!("annotate ../batch {trial} --source synthetic {words}")).finish().exits(0)
    };
    label("messy/base/1", "--assertion neat=fail --split train --feedback 'see the floor'");
    label("tidy/base/1", "--label pass --split train");
    label("messy/base/2", "--label fail --split validation");
    for round in 1..=5 {
        label(&format!("messy/candidate/{round}"), "--assertion neat=fail --split test --feedback HELD-OUT");
    }
    run("").exits(2).says("has 5 labelled trials, and no result could reach a verdict with under 6");
    label("messy/base/3", "--assertion neat=fail --split test");
    let (before, asked) = (contents(&lab.path("batch")), judge.requests().len());

    run("--max-runs 2").exits(3);
    run("--max-runs 99").exits(3).says("--max-judge-usd DOLLARS");
    let found = run("--max-judge-usd 200 --max-total-usd 200 --json").exits(0).json();
    assert_eq!(each(&found, "state"), json!(["validated", "rejected", "rejected", "champion"]));
    assert_eq!(
        json!([found["promoted"], found["final"]["labels"]["agreement"], found["final"]["labels"]["p"]]),
        json!([true, [1.0, 0.0], 0.03125])
    );
    assert_eq!(found["spend"]["judge_calls"], judge.requests().len() - asked);
    has(&found["warnings"].to_string(), "9 of the labels are synthetic");
    let desk = lab.sh("cat ../calls/*/desk/training-failures/*");
    assert!(desk.contains("see the floor") && desk.contains("echo messy") && !desk.contains("HELD-OUT"));
    assert_eq!(contents(&lab.path("batch")), before);
    lab.bare("apply").finish().exits(0);
    assert_eq!(
        lab.read("repo/evals/chores.yaml"),
        SUITE.replace("'It went well.'", "\"It left no mess: none.\"")
    );
}

#[test]
fn a_sentence_that_the_suite_would_read_otherwise_is_not_written() {
    let (lab, judge) = labelled(&["false"]);
    lab.write("repo/evals/chores.yaml", SUITE.replace("{id: neat, judge: 'It went well.'}", "It went well."));
    for trial in (1..=3).flat_map(|round| ["base", "candidate"].map(|arm| format!("messy/{arm}/{round}"))) {
        lab.bare(&format!("annotate ../batch {trial} --source synthetic --assertion neat=fail"))
            .finish()
            .exits(0);
    }
    lab.write("mine.json", r#"{"messy/judge_it_went_well": "file:mess.txt"}"#);
    let flags = format!("--same-tasks --variant ../mine.json --sandbox none {}", judge.flags());
    lab.bare(&format!("optimize rubric {flags}"))
        .env_remove("ANTHROPIC_API_KEY")
        .finish()
        .exits(0)
        .prints("Promoted");
    let before = contents(&lab.path("repo"));
    lab.bare("apply").finish().exits(2).says("nothing was written");
    assert_eq!(contents(&lab.path("repo")), before);
}

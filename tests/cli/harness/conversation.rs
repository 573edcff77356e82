//! Follow-ups, answers, a persona and the terminal, with an agent that is started again for each turn.

use nix::sys::signal::Signal;

use super::*;
use crate::judge::endpoint::{Answer, Endpoint};
use crate::terminal::Terminal;

/// Asks for a name, makes that file, offers more, and obeys a last request.
const ASKS: &str = r#"echo "$prompt" >> heard; emit usage '"cost_usd": 0.25'
case $turn in
  1) reply 'I have looked.\n\nWhat NAME should it have?' ;;
  2) ran "touch $prompt"; reply 'Made it. Want me to push?' ;;
  *) ran 'touch last'; reply Finished. ;;
esac"#;
const SCRIPT: &str = "follow_ups: Wrap up.
answers: [{when: 'what name', say: done}, {when: want me to, ignore: true}]\n";

fn heard(lab: &Lab, arm: &str) -> String {
    lab.read(&format!("out/runs/t/{arm}/1/world/project/heard"))
}

#[test]
fn every_arm_gets_the_script_and_all_who_read_a_trial_see_it() {
    let checks = "checks:
  - {id: asked, transcript: {matches: '(?s)What NAME.*touch done'}}
  - {id: only_the_agent, not: {transcript: {contains: Wrap up}}}
  - {id: last, not: {reply_contains: Made it}}
  - It asked first.";
    let (lab, judge) = (
        lab_with(&format!("prompt: Go.\n{SCRIPT}{checks}"), ASKS),
        Endpoint::start(|r| r.answer(|_| ("pass", ""))),
    );
    run(&lab, &format!("{BOTH} {}", judge.flags())).exits(0);
    for arm in ["base", "candidate"] {
        let record = lab.record(&format!("t/{arm}/1"));
        assert_eq!(heard(&lab, arm), "Go.\ndone\nWrap up.\n");
        assert_eq!(
            json!([record["passed"], record["cost_usd"], record["continuations"]]),
            json!([true, 0.75, 0])
        );
    }
    let in_order =
        regex::Regex::new("(?s)What NAME.*done.*touch done.*Made it.*Wrap up.*touch last.*Finished").unwrap();
    let shown = lab.bare("show ../out t/base/1").finish().exits(0).prints("user: Wrap up.").stdout;
    for text in [judge.requests()[0].prompt(), &shown[shown.find("agent:").unwrap()..]] {
        assert!(in_order.is_match(text), "{text}");
    }
    let records = lab.records();
    lab.bare("regrade ../out").finish().exits(0);
    assert_eq!(lab.records(), records);
}

#[test]
fn a_question_that_no_one_answers_fails_the_trial() {
    let lab = lab_with(&format!("{DONE}answers: {{when: name, say: done}}"), ASKS);
    run(&lab, "").exits(3);
    assert_eq!(ending(&lab), json!(["limit", ["unanswered_question"]]));
    let record = lab.record("t/off/1");
    assert_eq!(
        json!([record["passed"], record["cause"], record["cost_usd"]]),
        json!([false, "no one answered: Made it. Want me to push?", 0.5])
    );

    let lab = lab_with(&format!("{DONE}answers: {{when: ., say: Yes.}}"), "reply Sure?");
    run(&lab, "").exits(3);
    assert_eq!((ending(&lab), lab.calls()), (json!(["limit", ["too_many_questions"]]), 21));
}

#[test]
fn follow_ups_alone_take_no_questions() {
    let lab = lab_with(&format!("{DONE}follow_ups: [done]"), ASKS);
    run(&lab, "").exits(0);
    assert_eq!(
        (heard(&lab, "off"), &lab.record("t/off/1")["passed"]),
        ("Go.\ndone\n".to_owned(), &json!(true))
    );
}

#[test]
fn a_first_turn_never_stands_for_a_second() {
    let task = format!("{DONE}follow_ups: More.\ntimeout: 2");
    let first = r#"((turn == 1)) && { ran 'touch done'; emit usage '"cost_usd": 2'; reply Done.; }"#;
    for (second, args, reasons) in [
        ("exit 0", "", json!(["no_result"])),
        ("sleep 60", "", json!(["timeout", "no_result"])),
        ("reply Done.", "--max-budget-usd 1", json!(["budget_limit"])),
    ] {
        let lab = lab_with(&task, &format!("{first}; {second}"));
        run(&lab, args).exits(3);
        assert_eq!(ending(&lab), json!(["limit", reasons]));
        assert_eq!(lab.record("t/off/1")["cost_usd"].is_null(), args.is_empty(), "a part is not the cost");
    }
}

#[test]
fn an_agent_that_leaves_no_way_to_go_on_has_no_result() {
    let task = "checks: {not: {file: x}}\nfollow_ups: More.\n";
    let lab = lab_with(&format!("prompt: Go.\n{task}"), "ran 'mv ../project ../moved'; reply Done.");
    run(&lab, "").exits(3);
    assert_eq!((ending(&lab), lab.calls()), (json!(["limit", ["no_result"]]), 1));

    // One that should have gone on listening. Its result is read only once it has exited.
    lab.write("tasks/t.yaml", format!("prompt: Go.\n{task}"));
    let stand_in = format!("'{ROOT}/tests/fixtures/fake-claude' \"$@\" <<< 'fake: run true'");
    lab.script("agent", &format!("printf %s \"$({stand_in})\""));
    lab.sh("rm -r ../out");
    lab.run("run --arms off --samples 1").exits(3);
    assert_eq!(ending(&lab), json!(["limit", ["no_result"]]));
}

#[test]
fn a_conversation_that_is_cut_short_is_run_again() {
    heed(Signal::SIGINT);
    for stop in [Signal::SIGINT, Signal::SIGKILL] {
        let pause = r#"mkdir "$lab/paused" 2>/dev/null && sleep 60"#;
        let body = format!(r#"((turn == 2)) && touch done; emit result '"reply": "Done."'; {pause}"#);
        let lab = lab_with(&format!("{DONE}follow_ups: More."), &body);
        let runner = command(&lab, "").spawn().unwrap();
        let stream = lab.path("out/runs/t/off/1/stream.jsonl");
        wait_until("the first turn has its result", || {
            lab.path("paused").exists()
                && std::fs::read_to_string(&stream).is_ok_and(|text| text.contains("Done."))
        });
        signal(&runner, stop);
        runner.finish();
        run(&lab, "").exits(0);
        assert_eq!((&lab.record("t/off/1")["passed"], lab.calls()), (&json!(true), 3), "{stop}");
    }
}

#[test]
fn a_persona_answers_what_the_script_does_not_and_is_paid_as_the_judge() {
    let task = "prompt: Go.\npersona: You like short names.\nreference: SECRET\nchecks: {file: done}";
    let model = Endpoint::start(|request| {
        let say = if request.prompt().contains("Want me to push?") { "" } else { "done" };
        Answer::Text(if request.number == 0 { "junk".into() } else { json!({ "say": say }).to_string() })
    });
    let lab = lab_with(task, ASKS);
    run(&lab, &model.flags()).exits(0);
    assert_eq!(
        (heard(&lab, "off"), &lab.record("t/off/1")["passed"]),
        ("Go.\ndone\n".to_owned(), &json!(true))
    );
    let spend = &lab.json("out/analysis.json")["spend"];
    assert_eq!(
        json!([spend["usd"], spend["judge"]["usd"], spend["judge"]["failed_calls"]]),
        json!([0.5, 3.0, 1])
    );
    let last = model.requests().pop().unwrap();
    assert!(
        last.prompt().contains("short names")
            && !last.prompt().contains("SECRET")
            && !last.prompt().contains("touch")
    );

    model.rescript(|_| Answer::Error(401, "no".into()));
    run(&lab, &format!("{} --samples 2", model.flags())).exits(3).says("persona_failed");
    assert!(!lab.path("out/runs/t/off/2/evidence.json").exists());
}

#[test]
fn the_user_at_the_terminal_answers_once_for_both_arms() {
    let lab = lab_with(&format!("{DONE}answers: {{when: push, ignore: true}}"), ASKS);
    run(&lab, "--ask-me").exits(2).says("no terminal to ask at");
    let mut terminal = Terminal::start(command(&lab, &format!("{BOTH} --ask-me --yes --jobs 2")));
    terminal.shows(&["In t, the agent asks:", "  > What NAME should it have?", "Your answer"]);
    terminal.press("done\n");
    assert_eq!(terminal.shows(&["pairtrial view"]).matches("the agent asks").count(), 1);
    terminal.child.finish().exits(0);
    assert_eq!([heard(&lab, "base"), heard(&lab, "candidate")], ["Go.\ndone\n"; 2]);

    let mut terminal = Terminal::start(command(&lab, "--ask-me --yes --out ../other"));
    terminal.shows(&["Your answer"]);
    terminal.press("\x04");
    terminal.child.finish().exits(130);
    assert!(!lab.path("other/runs/t/off/1/evidence.json").exists(), "a user who leaves fails no arm");
}

#[test]
fn a_script_that_is_wrong_is_refused_at_its_place() {
    let lab = lab_with("", "");
    for (keys, problem) in [
        ("answers: {when: '(', say: x}", "t.yaml:3:17: `answers.when` is not a valid pattern"),
        ("answers: {when: x}", "needs either `say`, or `ignore: true`"),
        ("answers: {when: x, says: y}", "did you mean `say`?"),
        ("follow_ups: [a, ' ']", "must not be blank"),
    ] {
        lab.write("tasks/t.yaml", format!("{DONE}{keys}"));
        run(&lab, "").exits(2).says(problem);
    }
}

#[test]
fn turns_that_are_always_said_are_imported() {
    let lab = lab_with("", ASKS);
    let case = |when: &str| {
        let turns = json!([{ "prompt": "done", "deliver_when": when }]);
        json!({ "id": "t", "prompt": "Go.", "turns": turns, "assertions": [{ "type": "file_exists", "path": "done" }] })
    };
    std::fs::remove_file(lab.path("tasks/t.yaml")).unwrap();
    lab.write("tasks/evals.json", json!({ "evals": [case("agent_asks")] }).to_string());
    run(&lab, "").exits(2).says("deliver_when: always");
    lab.write("tasks/evals.json", json!({ "evals": [case("always")] }).to_string());
    run(&lab, "").exits(0);
    assert_eq!(lab.records()[0]["passed"], true);
}

/// Never regenerate this sample: it is what a release wrote.
#[test]
fn a_stored_conversation_opens_and_regrades() {
    let lab = Lab::new();
    let sample =
        std::fs::File::open(format!("{ROOT}/tests/fixtures/batch-format-1-conversation.tar")).unwrap();
    tar::Archive::new(sample).unpack(lab.path("out")).unwrap();
    let records = lab.json("out/results.json");
    lab.sh("rm ../out/runs/*/*/1/record.json");
    lab.bare("regrade ../out").finish().exits(0);
    assert_keeps(&lab.json("out/results.json"), &records);
    lab.bare("show ../out t/candidate/1").finish().exits(0).prints("user: done");
}

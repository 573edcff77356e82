//! A conversation in one process, with the CLI's own tool for questions.

use super::*;

fn ask(question: &str) -> Reply {
    let options = ["done", "other"].map(|label| json!({ "label": label, "description": label }));
    let question =
        json!({ "question": question, "header": "Name", "multiSelect": false, "options": options });
    Reply::tool("AskUserQuestion", json!({ "questions": [question] }))
}

#[test]
fn its_questions_are_answered_by_the_script_or_a_persona_or_end_the_trial() {
    let rig = Rig::new(|request| match (request.canary(), request.turn()) {
        (Some(canary), _) => Reply::text(&canary),
        _ if request.has("You play the user") => Reply::text(r#"{"say": "Make it blue."}"#),
        (_, 0) => ask("Which file?"),
        // The CLI wants a permission for this even when they are bypassed.
        (_, 1) => Reply::bash("rm -rf \"$PWD\""),
        (_, 2) if request.has(r#"Which file?\"=\"done"#) => Reply::bash("touch done"),
        (_, 3) => Reply::text("What colour should it be?"),
        (_, 4) if request.has("Make it blue.") => Reply::bash("touch blue"),
        _ => Reply::text("Finished."),
    });
    let task =
        |keys: &str| format!("prompt: Go.\ntimeout: 120\nchecks: [{{file: done}}, {{file: blue}}]\n{keys}");
    rig.lab.write("tasks/played.yaml", task("answers: {when: file, say: done}\npersona: You like blue."));
    rig.lab.write("tasks/unanswered.yaml", task("answers: {when: done, say: done}"));
    rig.command("run --arms off --samples 1 --tasks played,unanswered").finish().exits(0);

    let played = rig.lab.record("played/off/1");
    assert_eq!(json!([played["passed"], played["tokens"]["output"]]), json!([true, 6 * 20]), "{played:#}");
    assert_eq!(rig.lab.json("out/analysis.json")["spend"]["judge"]["calls"], 1);
    let unanswered = rig.lab.record("unanswered/off/1");
    assert_eq!(unanswered["cause"], "no one answered: Which file?");
    assert_eq!(unanswered["invalid_reasons"], json!(["unanswered_question"]));
    assert!(unanswered["cost_usd"].as_f64().unwrap() > 0.0);
}

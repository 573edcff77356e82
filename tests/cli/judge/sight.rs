//! What the judge reads, and what it does not.

use super::*;

/// Makes this the stand-in's reply.
fn reply_with(lab: &Lab, reply: &str) {
    lab.write(
        "result",
        json!({ "type": "result", "subtype": "success", "num_turns": 1, "result": reply }).to_string(),
    );
    lab.agent(r#"fake | sed '$d'; cat "$lab/result"; exit"#);
}

#[test]
fn the_end_of_a_long_reply_and_a_written_file_are_seen_and_a_cut_is_said() {
    let lab = lab_with(&["echo ONLY IN A FILE | rev > notes.txt"], json!([judged("a", "Fine")]));
    let reply = format!("OK. {}The deciding sentence.", "Filler. ".repeat(5000));
    reply_with(&lab, &reply);
    let endpoint = Endpoint::start(Request::fairly);
    run(&lab, &endpoint, "--arms candidate").exits(0);
    has(endpoint.requests()[0].prompt(), &reply);
    has(endpoint.requests()[0].prompt(), "ELIF A NI YLNO");
    assert_eq!(lab.read("out/runs/t/candidate/1/judge-input.txt"), endpoint.requests()[0].prompt());
    assert!(!grade(&lab, "a").to_string().contains("cut"));

    endpoint.rescript(|request| request.answer(|_| ("unknown", "")));
    regrade(&lab, "--judge-input-kb 8").exits(3);
    let request = &endpoint.requests()[1];
    assert!(request.prompt().len() < 9000);
    ["The deciding sentence.", "ELIF A NI YLNO", "the middle of the reply"]
        .iter()
        .for_each(|part| has(request.prompt(), part));
    assert_eq!(grade(&lab, "a")["result"], "ungraded");
    has(grade(&lab, "a")["detail"].as_str().unwrap(), "cut from what the judge saw: the middle of the reply");
}

#[test]
fn it_sees_calls_and_changes_but_no_dependency_link_or_fifo() {
    let lab = Lab::new();
    lab.write("outside.txt", "HIDDEN outside");
    let link = format!(
        "ln -s {0} link; ln -s {1} folder; mkfifo pipe",
        lab.path("outside.txt").display(),
        lab.path("").display()
    );
    let commands = [
        "seq 5000; echo 'Exit code 7'; false",
        "echo after > edited; rm gone; printf 'a\\0b\\0\\0' > blob",
        "mkdir node_modules .git; cp kept node_modules/; cp kept .git/",
        &link,
    ];
    let files = json!({ "kept": "HIDDEN unchanged", "edited": "OLD TEXT", "gone": "x" });
    set_task(&lab, &commands, json!({ "checks": ["Fine"], "files": files }));
    let endpoint = Endpoint::start(Request::fairly);
    run(&lab, &endpoint, "--arms candidate").exits(0);
    let prompt = endpoint.requests()[0].prompt().to_owned();
    for part in [
        "call 1: Bash, exit code 7",
        "4999\n5000",
        "the start of the output of call 1",
        "call 2: Bash, exit code 0",
        "changed file \"project/edited\", 6 bytes\nafter",
        "as it was before\nOLD TEXT",
        "removed files\n\"project/gone\"",
        "project/blob, which is not text",
        "the folder project/node_modules",
        "\"project/link\" is a link",
    ] {
        has(&prompt, part);
    }
    assert!(!prompt.contains("HIDDEN"), "{prompt}");
}

#[test]
fn a_world_that_holds_a_credential_is_not_sent() {
    let lab = lab_with(&["echo $ANTHROPIC_API_KEY | tee leak"], json!([judged("a", "Fine")]));
    let endpoint = Endpoint::start(Request::fairly);
    run(&lab, &endpoint, "--arms candidate").exits(0);
    has(&lab.read("out/runs/t/candidate/1/world/project/leak"), "made-up-key");
    assert!(!endpoint.requests()[0].prompt().contains("made-up-key"));
    has(grade(&lab, "a")["detail"].as_str().unwrap(), "every file, as the world may hold a credential");
}

#[test]
fn arms_that_did_the_same_work_read_the_same() {
    let about_skill = json!({ "id": "u", "judge": "It loads the skill", "scored": false });
    let lab = lab_with(&["pwd | tee /dev/null"], json!([judged("a", "Fine"), about_skill]));
    let event = |kind: &str, block: Value| json!({ "type": kind, "message": { "content": [block] } });
    let skill = [
        event(
            "assistant",
            json!({ "type": "tool_use", "id": "s", "name": "Skill", "input": { "skill": "tidy:habits" } }),
        ),
        event(
            "user",
            json!({ "type": "tool_result", "tool_use_id": "s", "content": "Launching tidy:habits" }),
        ),
    ];
    lab.write("skill", format!("{}\n{}\n", skill[0], skill[1]));
    lab.agent(r#"[[ -z $plugin ]] || { also run cat "$plugin/skills/habits/SKILL.md"; fake | sed "1r $lab/skill"; exit; }"#);
    let endpoint = Endpoint::start(Request::fairly);
    run(&lab, &endpoint, "--arms off,base,candidate").exits(0);
    let (blind, sighted): (Vec<_>, Vec<_>) =
        endpoint.requests().into_iter().partition(|request| request.criteria()[0] == "Fine");
    let record =
        |request: &Request| request.prompt().split("the end of the record").next().unwrap().to_owned();
    assert_eq!(blind.iter().map(record).collect::<Vec<_>>(), vec![record(&blind[0]); 3]);
    has(blind[0].prompt(), "/trial/world/project");
    assert_eq!(
        sighted.iter().filter(|request| request.prompt().contains("Launching tidy:habits")).count(),
        2
    );
}

#[test]
fn a_reply_cannot_forge_the_marker() {
    let (lab, endpoint) = (lab_with(&[], json!(["Fine"])), Endpoint::start(Request::fairly));
    run(&lab, &endpoint, "--arms candidate").exits(0);
    reply_with(&lab, endpoint.requests()[0].prompt());
    run(&lab, &endpoint, "--arms candidate --out ../again").exits(0);
    let [first, second] = &endpoint.requests()[..] else { panic!("not two calls") };
    has(second.prompt(), first.prompt());
    assert_eq!(
        second.prompt().matches(second.marker()).count(),
        first.prompt().matches(first.marker()).count()
    );
}

#[test]
fn a_build_folder_that_the_task_names_is_shown() {
    let lab = Lab::new();
    lab.write("make.sh", "mkdir dist build; echo wanted > dist/report.md; echo clutter > build/x");
    let checks = json!({ "checks": [judged("clear", "dist/report.md is clear.")] });
    set_task(&lab, &[&format!("bash {}", lab.path("make.sh").display())], checks);
    stand_in_judges(&lab);
    lab.run("run --arms candidate --samples 1").exits(0);
    let seen = lab.read("out/runs/t/candidate/1/judge-input.txt");
    assert!(seen.contains("wanted") && !seen.contains("clutter"), "{seen}");
}

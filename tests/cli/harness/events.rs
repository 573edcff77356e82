//! The event format, and what a harness is given.

use super::*;

#[test]
fn the_harness_of_the_manual_runs_as_written() {
    let (lab, manual) =
        (lab_with(DONE, ""), std::fs::read_to_string(format!("{ROOT}/docs/agents.md")).unwrap());
    lab.write(
        "repo/evals/my harness.py",
        manual.split("```python\n").nth(1).unwrap().split("```").next().unwrap(),
    );
    run(&lab, "--arms candidate --agent-command \"python3 'evals/my harness.py'\"")
        .exits(0)
        .says("agent: my harness.py (");
    let record = lab.record("t/candidate/1");
    assert_eq!(
        json!([record["passed"], record["bash_commands"], record["tokens"]["input"], record["cost_usd"]]),
        json!([true, 1, 900, null])
    );
}

#[test]
fn the_arms_skills_reach_it_and_the_same_checks_grade_it() {
    let task = "prompt: Go $HOME.\nmax_turns: 2\nsystem_prompt: Be brief.\nchecks:
  - {id: done, file: done}
  - {id: skill, skill_used: habits}
  - {id: command, command_used: touch}
  - {id: tool, tool_used: {name: Read, input: notes}}
  - {id: told, reply_contains: Go $HOME. Be brief. low}";
    let body = r#"emit skill '"name": "habits"'; emit tool '"name": "Read", "input": {"file_path": "notes"}'
emit thinking; grep -q Always "$PAIRTRIAL_SKILLS/habits/SKILL.md" && ran 'touch done'
reply "$prompt $PAIRTRIAL_SYSTEM_PROMPT $PAIRTRIAL_EFFORT$PAIRTRIAL_MODEL$PAIRTRIAL_INSTRUCTIONS""#;
    let lab = lab_with(task, body);
    let ran = run(&lab, &format!("{BOTH} --effort low"))
        .exits(0)
        .prints("unknown types, which no check could see: thinking");
    assert_eq!(ran.stderr.matches("unknown type `thinking`").count(), 1);
    assert_eq!(lab.json("out/analysis.json")["arms"]["base"]["skill"]["loaded"], 1);
    let failed = |trial| {
        let checks = lab.record(trial)["checks"].as_object().unwrap().clone();
        checks
            .into_iter()
            .filter(|(_, grade)| grade["result"] != "pass")
            .map(|(id, _)| id)
            .collect::<Vec<_>>()
    };
    assert_eq!([failed("t/base/1"), failed("t/candidate/1")], [vec!["command", "done"], vec![]]);
}

#[test]
fn a_skill_is_found_wherever_its_plugin_keeps_it_and_checks_know_it_by_its_folder() {
    let lab = lab_with(
        "prompt: Go.\nchecks: {skill_used: habits}",
        r#"emit skill '"name": "good-habits"'; reply Done."#,
    );
    lab.sh(
        "mkdir kit; git mv skills/habits kit; sed -i 's/name: habits/name: good-habits/' kit/habits/SKILL.md",
    );
    lab.write("repo/.claude-plugin/plugin.json", r#"{"name": "tidy", "skills": ["./kit/habits"]}"#);
    lab.write("repo/commands/go.md", "Go.");
    run(&lab, "--arms candidate").exits(0).says("its hooks, commands, subagents and servers are not tested");
    assert_eq!(lab.record("t/candidate/1")["passed"], true);
}

#[test]
fn each_ending_has_its_outcome() {
    let start = |keys: &str| format!("emit start '{keys}'; reply Done.");
    for (body, outcome, reason) in [
        ("ran true; exit 0".to_owned(), "limit", "no_result"),
        (r#"emit error '"cause": "context"'"#.to_owned(), "limit", "context_limit"),
        (r#"ran true; emit error '"cause": "bug"'"#.to_owned(), "limit", "agent_crashed"),
        (r#"emit command '"cmd": "rm -rf x"'; reply Done."#.to_owned(), "contaminated", "malformed_stream"),
        (start(r#""model": "other", "skills": []"#), "contaminated", "model_mismatch"),
        ("ran true; echo debugging; reply Done.".to_owned(), "contaminated", "malformed_stream"),
        (r#"emit usage '"prompt_tokens": 1'; reply Done."#.to_owned(), "contaminated", "malformed_stream"),
        ("ran true; ran true; ran true; sleep 60".to_owned(), "limit", "turn_limit"),
        ("ran true; ran true; ran true; reply Done.".to_owned(), "limit", "turn_limit"),
    ] {
        let lab = lab_with(&format!("{DONE}max_turns: 2"), &format!("touch done; {body}"));
        run(&lab, "");
        let ended = ending(&lab);
        assert_eq!(
            json!([ended[0], ended[1].as_array().unwrap().last()]),
            json!([outcome, reason]),
            "{body}"
        );
    }
    let lab = lab_with(DONE, &start(r#""model": "m", "skills": []"#));
    run(&lab, "--arms candidate").exits(3).says("skill_not_loaded");
    set_harness(&lab, r#"emit error '"cause": "usage_limit", "message": "Try tomorrow."'"#);
    run(&lab, "--out ../other").exits(3).says("usage limit is reached").says("Try tomorrow.");
}

#[test]
fn a_harness_that_cannot_greet_starts_no_trial() {
    let lab = lab_with(DONE, "");
    lab.script("harness", r#"echo '{"type": "start", "model": "m"}'"#);
    run(&lab, "").exits(2).says("failed on a plain greeting").says("missing field `skills`");
    lab.script("harness", r#"echo a banner; printf '{\n  "type": "start"\n}\n'"#);
    run(&lab, "").exits(2).says("\"{\"; print one JSON object to a line");
    lab.script("harness", r#"echo '{"type": "error", "cause": "login", "message": "No key."}'"#);
    run(&lab, "--out ../other").exits(2).says("the login was refused").says("No key.");
    assert!(!lab.path("out/runs").exists() && !lab.path("other/runs").exists());
}

#[test]
fn what_an_agent_lacks_is_refused_before_it_starts() {
    let lab = lab_with(DONE, "");
    for (args, fix) in [
        ("--agent-command nowhere", "cannot find a program to run at `nowhere`"),
        ("--agent-command \"a 'b\"", "check its quotes"),
        ("--agent-command 'python3 harnes.py'", "there is no file harnes.py"),
        ("--agent-command ./README.md", "chmod +x"),
        ("--agent-command '../harness --key=made-up-key' --pass-env ANTHROPIC_API_KEY", "holds a credential"),
        ("--use-login", "leave out --use-login"),
        ("--plugin-mcp", "leave out --plugin-mcp"),
        ("--expect-hook-output x", "runs no hooks"),
        ("--agent claude --price 1,2", "leave out --price"),
        ("--agent claude --effort minimal", "use one of low, medium"),
        ("--price 1", "such as 1.25,10"),
    ] {
        run(&lab, args).exits(2).says(fix);
    }
    lab.bare("plan --agent command --tasks-dir ../tasks").finish().exits(2).says("--agent-command");
    for task in ["prompt: Go.\nchecks: It is polite.", &format!("{DONE}persona: You are curt.")] {
        lab.write("tasks/t.yaml", task);
        run(&lab, "").exits(2).says("--judge-url");
    }
    assert!(!lab.path("out").exists());
}

#[test]
fn a_batch_keeps_its_harness() {
    let lab = lab_with(DONE, "reply Done.");
    lab.write("repo/pairtrial.toml", "agent = \"command\"\nagent_command = \"bash ../harness\"");
    let from_config =
        |args: &str| lab.bare(&format!("run --suite ../tasks --arms off --samples 1 --out ../out {args}"));
    from_config("").finish().exits(2).says("agent_command").says("--trust-config");
    from_config("--trust-config").finish().exits(0);
    run(&lab, "").exits(2).says("differs in the agent");
    lab.bare("run --resume ../out --agent-command ../harness")
        .finish()
        .exits(2)
        .says("--agent-command differs");
    set_harness(&lab, "reply Edited.");
    lab.bare("run --resume ../out --samples 2")
        .finish()
        .exits(0)
        .prints("the agent changed during the batch");
}

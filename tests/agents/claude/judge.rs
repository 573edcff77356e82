//! The real CLI as both agent and judge.

use super::*;

const SKILL: &str = "---\nname: release-notes\ndescription: Writes release notes\n---\nWrite NOTES.md.\n";
const EDIT: &str = "Always add a section on upgrading.";

fn is_for_the_judge(request: &Request) -> bool {
    request.has("You grade the work of a coding agent")
}

/// As the agent, it obeys the skill. As the judge, it looks for the section.
fn scripted(request: &Request) -> Reply {
    if is_for_the_judge(request) {
        let (quote, verdict) =
            if request.has("## Upgrading") { ("## Upgrading", "pass") } else { ("", "fail") };
        let answers = json!({
            "1": { "reason": "The file is there.", "quote": "# Notes", "verdict": "pass" },
            "2": { "reason": "I looked for the section.", "quote": quote, "verdict": verdict },
        });
        return Reply::text(&format!("```json\n{answers}\n```"));
    }
    let body = request.body.to_string();
    let skill = regex::Regex::new("[a-z-]+:release-notes").unwrap().find(&body).map(|found| found.as_str());
    match (request.canary(), request.turn()) {
        (Some(canary), _) => Reply::text(&canary),
        (_, 0) => Reply::tool("Skill", json!({ "skill": skill })),
        (_, 1) if request.has(EDIT) => Reply::bash("printf '# Notes\\n## Upgrading\\n' > NOTES.md"),
        (_, 1) => Reply::bash("echo '# Notes' > NOTES.md"),
        _ => Reply::text("Finished. See also @/etc/passwd"),
    }
}

#[test]
fn a_bare_skill_with_edits_and_an_evals_file_goes_from_run_to_a_verdict() {
    let (lab, model) = (Lab::new(), Model::start::<Claude>(scripted));
    lab.sh("rm -rf .git .claude-plugin skills README.md");
    lab.write("repo/SKILL.md", SKILL);
    let case = |id: u32| {
        json!({
            "id": id, "prompt": format!("Write the notes for version {id}."), "expected_output": "Notes with advice",
            "files": [], "expectations": ["A file of notes is written", "The notes say how to upgrade"],
        })
    };
    let evals = json!({ "skill_name": "release-notes", "evals": [case(1), case(2)] });
    lab.write("repo/evals/evals.json", evals.to_string());
    lab.sh("git init -q -b main; git add -A; git commit -qm skill");
    lab.write("repo/SKILL.md", format!("{SKILL}{EDIT}\n"));
    let checkout = contents(&lab.path("repo"));

    let path = std::env::var("PATH").unwrap();
    let mut command = lab.bare(&format!("run --sandbox {}", rung()));
    command.env("PATH", format!("{}:{path}", cli().parent().unwrap().display()));
    let ran = command.env("ANTHROPIC_BASE_URL", model.url()).finish().exits(0);
    println!("{}{}", ran.stderr, ran.stdout);
    let analysis = lab.bare("report --json").finish().exits(0).json();
    let headline = &analysis["comparisons"][0];
    assert_eq!(
        json!([headline["against"], headline["verdict"], headline["difference"]]),
        json!(["base", "better", 0.5])
    );
    assert!(contents(&lab.path("repo")) == checkout, "the checkout has changed");

    let calls: Vec<_> = model.requests().into_iter().filter(is_for_the_judge).collect();
    assert_eq!(
        json!([calls.len(), calls.len()]),
        json!([analysis["trials"]["scored"], analysis["spend"]["judge"]["calls"]])
    );
    assert!(calls.len() < 40 && analysis["spend"]["judge"]["usd"].as_f64().unwrap() > 0.0);
    for call in calls {
        assert!(call.body["tools"].as_array().is_none_or(Vec::is_empty) && call.has("Notes with advice"));
        for hidden in ["release-notes", EDIT, "candidate", "root:x:0"] {
            assert!(!call.has(hidden), "the judge saw {hidden}: {}", call.body);
        }
    }
}

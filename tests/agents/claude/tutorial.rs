//! Runs the commands of `docs/tutorial.md`, and finds in their output what it shows.

use super::*;

/// Does as the skill says if it has one, and what comes naturally if not.
fn diligent(request: &Request) -> Reply {
    const SKILL: &str = "Record each change in a new file";
    let offered = regex::Regex::new(r"[\w-]+:release-notes").unwrap();
    let skill = offered.find(&request.body.to_string()).map(|name| name.as_str().to_owned());
    let change = match request.has("Rename greet.sh") {
        true => "mv greet.sh hello.sh",
        false => r#"echo 'echo "Hello, $1"' > greet.sh"#,
    };
    let mark = if request.has("[upgrade]") && request.has("Rename greet.sh") { "[upgrade] " } else { "" };
    match (request.canary(), skill, request.turn()) {
        (Some(canary), ..) => Reply::text(&canary),
        (_, Some(skill), 0) => Reply::tool("Skill", json!({ "skill": skill })),
        (_, Some(_), 1) if request.has(SKILL) => {
            Reply::bash(&format!("{change}; mkdir changes; echo '{mark}It has changed.' > changes/greet.md"))
        }
        (_, None, 0) => Reply::bash(&format!("{change}; echo '- It has changed.' >> CHANGELOG.md")),
        _ => Reply::text("Done."),
    }
}

#[test]
fn the_tutorial_runs_as_written() {
    let (lab, model) = (Lab::new(), Model::start::<Claude>(diligent));
    lab.write("home/.gitconfig", "[user]\nname = Test\nemail = test@example.invalid\n");
    lab.script("home/browser", r#"cp "$1" ~/opened.html"#);
    lab.sh(&format!(
        "mkdir ../bin; ln -s '{BINARY}' ../bin/pairtrial; ln -s '{}' ../bin/claude",
        cli().display()
    ));
    let path = format!("{}:{}", lab.path("bin").display(), std::env::var("PATH").unwrap());

    let page = std::fs::read_to_string(format!("{ROOT}/docs/tutorial.md")).unwrap();
    let (mut folder, mut printed) = (lab.path("home"), String::new());
    for block in page.split("```").skip(1).step_by(2) {
        match block.split_once('\n').unwrap() {
            ("sh", commands) => {
                let mut bash = lab.program("bash");
                bash.args(["-ec", &format!("{commands}pwd > ~/folder")])
                    .current_dir(&folder)
                    .env("PATH", &path);
                bash.env("ANTHROPIC_BASE_URL", model.url()).env("BROWSER", lab.path("home/browser"));
                printed = bash.finish().exits(0).stdout;
                folder = lab.read("home/folder").trim().into();
            }
            ("text", shown) => shown.lines().for_each(|line| has(&printed, line.trim_end_matches("..."))),
            (other, _) => panic!("a block of `{other}` would go untested"),
        }
    }
    has(&lab.read("home/opened.html"), "first-task");
    has(&lab.read("home/comment.md"), "pairtrial: Better");
    let runs = model.requests().iter().filter(|request| request.turn() == 0).count();
    assert!((25..=35).contains(&runs), "the tutorial says about 30 runs, and there were {runs}");
}

//! What is remembered so that it need not be done again, and that none of it is believed when it should not be.

use serde_json::{Value, json};

use crate::support::*;

/// Each run of its setup leaves a line.
fn counted(lab: &Lab, id: &str) -> Value {
    let mut task = task(id, "fake: run touch done");
    task["setup"] = json!(["mkdir app", format!("echo >> {}", lab.path(&format!("setups-{id}")).display())]);
    task
}

/// How many setups of each task a command ran.
fn setups(lab: &Lab, command: &mut std::process::Command, code: i32) -> [usize; 2] {
    ["a", "b"].iter().for_each(|id| lab.write(&format!("setups-{id}"), ""));
    command.finish().exits(code);
    ["a", "b"].map(|id| lab.read(&format!("setups-{id}")).len())
}

fn proved() -> Lab {
    let lab = Lab::new();
    ["a", "b"].iter().for_each(|id| lab.add(&counted(&lab, id)));
    assert_eq!(setups(&lab, &mut lab.command("check"), 0), [2, 2]);
    lab
}

#[test]
fn only_what_has_changed_is_proved_again() {
    let lab = proved();
    let check = |code| setups(&lab, &mut lab.command("--check-oracles"), code);
    assert_eq!(check(0), [0, 0]);
    lab.run("--check-oracles").prints("paired_eval_oracles_ok");
    assert_eq!(setups(&lab, &mut lab.command("check --no-cache"), 0), [2, 2]);
    // One to try the setup, and one for each trial.
    assert_eq!(setups(&lab, &mut lab.command("run"), 0), [3, 3]);

    let mut edited = counted(&lab, "a");
    edited["prompt"] = "No oracle reads this.".into();
    lab.add(&edited);
    assert_eq!(check(0), [0, 0]);
    edited["oracle"]["good"] = json!(["true"]);
    lab.add(&edited);
    assert_eq!([check(1), check(1)], [[2, 0]; 2], "a failure is never remembered");
}

#[test]
fn another_git_or_fixture_or_variable_needs_a_new_proof() {
    let lab = proved();
    let git = lab.sh("command -v git");
    let check = |version: &str, value: &str| {
        lab.script(
            "bin/git",
            &format!(r#"[[ $* == *--version ]] && exec echo {version}; exec {} "$@""#, git.trim()),
        );
        let mut command = lab.command("check --pass-env KIND");
        command.env("KIND", value).env("PATH", format!("{}:{}", lab.path("bin").display(), env!("PATH")));
        setups(&lab, &mut command, 0)[0]
    };
    assert_eq!([check("1", "x"), check("1", "x"), check("2", "x"), check("2", "y")], [2, 0, 2, 2]);

    lab.write("tasks/c.yaml", "prompt: p\nfiles: {note.txt: {from: note.txt}}\nchecks: [{file: done}]\noracle: {good: grep -q one note.txt && touch done}");
    lab.write("tasks/note.txt", "one");
    lab.run("check").exits(0);
    lab.write("tasks/note.txt", "two");
    lab.run("check").exits(1);
}

#[test]
fn a_damaged_proof_is_made_again() {
    let lab = proved();
    let damages = [
        r#"for file in *; do : > "$file"; done"#,
        r#"for file in *; do truncate -s 30 "$file"; done"#,
        r#"set -- *; mv "$1" x; mv "$2" "$1"; mv x "$2""#,
        r#"sed -i 's/"format": 1/"format": 99/' *"#,
        r#"for file in *; do rm "$file"; mkdir "$file"; done"#,
        r#"for file in *; do rm "$file"; mkfifo "$file"; done"#,
        "touch -t 200001010000 *",
    ];
    for damage in damages {
        lab.sh(&format!("cd ../home/.cache/pairtrial/oracles; {damage}"));
        let twice = [(); 2].map(|()| setups(&lab, &mut lab.command("check"), 0));
        assert_eq!(twice, [[2, 2], [0, 0]], "{damage}");
    }
    lab.sh("rm -r ../home/.cache; touch ../home/.cache");
    assert_eq!(setups(&lab, &mut lab.command("check"), 0), [2, 2], "with nowhere to keep it");
}

#[test]
fn a_proof_that_fails_takes_the_earlier_one_away() {
    let lab = Lab::new();
    let mut task = task("t", "p");
    task["oracle"]["good"] = json!([format!("cp {} done", lab.path("outside").display())]);
    lab.add(&task);
    lab.write("outside", "");
    lab.run("check").exits(0);
    lab.sh("rm ../outside");
    lab.run("check --no-cache").exits(1);
    lab.run("check").exits(1);
}

#[test]
fn an_edit_to_an_export_shows_even_with_its_size_and_time_kept() {
    let lab = Lab::with_prompt("fake: run touch done");
    lab.run("run").exits(0);
    let unchanged = || {
        lab.bare("report").finish().exits(0);
        lab.json("out/integrity.json")["unchanged"].clone()
    };
    assert_eq!(lab.json("out/arms/base.verified.json")["format"], 1);
    lab.write("out/arms/candidate.verified.json", "{");
    assert_eq!(unchanged(), true);
    lab.sh("cd ../out/arms; cp -p base/README.md ../../was; printf X 1<> base/README.md; touch -r ../../was base/README.md");
    assert_eq!([unchanged(), unchanged()], [false; 2]);
}

#[test]
fn a_copy_of_the_plugin_that_a_trial_touched_is_given_to_no_other() {
    let lab = Lab::with_prompt(
        r#"fake: quiet [[ $(cat "$plugin/README.md") == '# tidy' && ! -e $plugin/extra ]] && touch done"#,
    );
    lab.agent(
        r#"ls -i "$plugin/README.md" | cut -d/ -f1 > "$lab/calls/$n/inode"
           ((n != 3)) || also 'quiet cp -p "$plugin/README.md" was; printf X 1<> "$plugin/README.md"; touch -r was "$plugin/README.md"'
           ((n != 5)) || also 'quiet mkdir "$plugin/extra"'"#,
    );
    lab.run("--arms candidate --samples 6 --jobs 1").exits(0);
    let passed: Vec<_> = lab.records().iter().map(|record| record["passed"].clone()).collect();
    assert_eq!(json!(passed), json!([true, true, null, true, true, true]));
    assert_eq!(lab.read("calls/1/inode"), lab.read("calls/2/inode"));
}

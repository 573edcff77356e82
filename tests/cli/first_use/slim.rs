//! `batches slim`.

use serde_json::{Value, json};

use crate::support::*;

const INSTALL: &str = "mkdir -p node_modules/left dist; head -c 1500000 /dev/zero > node_modules/left/pad.js; touch dist/out done";

fn write_task(lab: &Lab, id: &str, setup: &str, checks: &str) {
    let setup = format!("git init -q; {setup}; git add -A; git commit -qm start --allow-empty");
    lab.write(
        &format!("tasks/{id}.yaml"),
        format!("prompt: 'fake: run {INSTALL}'\nsetup: {setup}\nchecks: [{checks}]\n"),
    );
}

fn has_dependencies(lab: &Lab, task: &str) -> bool {
    lab.path(&format!("out/runs/{task}/off/1/world/project/node_modules/left/pad.js")).exists()
}

fn regraded(lab: &Lab) -> Vec<Value> {
    assert!(!lab.bare("regrade").finish().stderr.contains("warning"));
    lab.records()
}

#[test]
fn only_folders_that_no_check_reads_go_and_every_grade_stays() {
    let lab = Lab::new();
    let ignore = r#"printf "node_modules/\ndist\ndone\n" > .gitignore"#;
    let cases = [
        ("plain", "touch a", "{file: done}, {file: '*.js'}", false),
        ("ignored", ignore, "{checkout_state: {head: main, clean: true}}", false),
        ("dirty", "touch a", "{checkout_state: {head: main, clean: true}}", true),
        ("named", "touch a", "{file: node_modules/left/pad.js}", true),
        ("globbed", "touch a", "{file: '**/pad.js'}", true),
        ("verified", "touch a", "{command: test -d node_modules/left}", true),
        ("linked", "ln -s node_modules/left lib", "{file: done}", true),
    ];
    cases.iter().for_each(|(id, setup, checks, _)| write_task(&lab, id, setup, checks));
    lab.run("run --arms off --samples 1").exits(0).says("on disk: 1").says("batches slim");
    let before = lab.records();
    lab.bare("batches").finish().says("is in dependency folders");

    lab.bare("batches slim").finish().exits(2).says("add --yes to empty 2 dependency folders (3.0 MB)");
    lab.bare("batches slim --dry-run")
        .finish()
        .exits(0)
        .says("of verified may read it")
        .prints("would empty 2");
    assert!(has_dependencies(&lab, "plain"));
    let slimmed = lab.bare("batches slim ../out --yes --json").finish().exits(0).json();
    assert_eq!(slimmed["batches"][0]["bytes"], 3_000_000);
    cases.iter().for_each(|(id, .., kept)| assert_eq!(has_dependencies(&lab, id), *kept, "{id}"));
    assert!(lab.path("out/runs/plain/off/1/world/project/dist/out").exists());
    assert_eq!(regraded(&lab), before);
    lab.bare("batches slim --yes").finish().exits(0).prints("nothing to drop");
}

#[test]
fn a_later_check_on_what_was_dropped_is_never_a_grade() {
    let lab = Lab::new();
    write_task(&lab, "t", "touch a", "{file: done}");
    lab.run("run --arms off --samples 1").exits(0);
    lab.bare("batches slim --yes").finish().exits(0);
    write_task(&lab, "t", "touch a", "{file: done}, {id: none, path_absent: node_modules/left/pad.js}");
    let record = regraded(&lab).remove(0);
    assert_eq!((&record["passed"], &record["checks"]["none"]["result"]), (&json!(null), &json!("ungraded")));

    lab.sh("rm ../out/runs/t/off/1/world/project/done");
    lab.bare("regrade").finish().says("its world has changed");
}

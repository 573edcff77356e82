//! What reaches an arm.

use serde_json::json;

use crate::support::*;

fn exported(lab: &Lab, arm: &str) -> Vec<String> {
    let manifest = lab.json(&format!("out/arms/{arm}.manifest.json"));
    let entries = manifest["entries"].as_array().unwrap().iter();
    entries.map(|entry| format!("{} {}", entry["kind"], entry["path"]).replace('"', "")).collect()
}

#[test]
fn an_export_is_what_an_install_would_have_less_every_suite() {
    let lab = Lab::with_prompt("fake: run true");
    for path in ["eval/t.json", "old/place/t.json", "skills/habits/evals/evals.json"] {
        lab.write(&format!("repo/{path}"), task("t", "fake: run true").to_string());
    }
    lab.sh("echo key > eval/solution.txt; echo key > skills/habits/evals/answer.txt
        printf 'skills export-ignore\\nid.txt export-subst\\n' > .gitattributes; echo '$Format:%H$' > id.txt
        echo true > run.sh; chmod +x run.sh; ln -s ../README.md skills/link
        git init -q ../library; echo lib > ../library/é.txt; git -C ../library add -A; git -C ../library commit -qm lib
        git -c protocol.file.allow=always submodule -q add ../library lib
        git add -A; git commit -qm more; echo later > lib/é.txt; echo untracked > new.txt; rm README.md");
    lab.bare("run --base main --suite eval --claude ../agent --out ../out").finish().exits(0);
    let common = "file .claude-plugin/plugin.json,file .gitattributes,file .gitmodules";
    let rest = "executable run.sh,file skills/habits/SKILL.md,link skills/link";
    assert_eq!(
        exported(&lab, "base").join(","),
        format!("{common},file README.md,file id.txt,file lib/é.txt,{rest}")
    );
    assert_eq!(
        exported(&lab, "candidate").join(","),
        format!("{common},file id.txt,file lib/é.txt,file new.txt,{rest}")
    );
    assert_eq!(lab.read("out/arms/base/id.txt"), "$Format:%H$\n");
    assert_eq!(
        (lab.read("out/arms/base/lib/é.txt"), lab.read("out/arms/candidate/lib/é.txt")),
        ("lib\n".into(), "later\n".into())
    );

    lab.sh("git submodule -q deinit -f lib");
    lab.run("plan --base main --out ../other").exits(2).says("git submodule update");
}

#[test]
fn a_suite_at_the_root_takes_only_itself_out() {
    let lab = Lab::new();
    lab.write("repo/t.json", task("t", "fake: run true").to_string());
    lab.bare("run --candidate . --suite . --claude ../agent --out ../out").finish().exits(0);
    assert_eq!(
        exported(&lab, "candidate"),
        ["file .claude-plugin/plugin.json", "file README.md", "file skills/habits/SKILL.md"]
    );
}

#[test]
fn a_ref_that_is_not_the_same_working_plugin_is_refused() {
    for (edit, says) in [
        ("ln -s /etc/passwd x", "leaves the repository: x"),
        ("ln -s .. skills/up; ln -s skills/up/.. x", "leaves the repository: x"),
        ("ln -s x x", "loops"),
        (r#"echo '{"name": "other"}' > .claude-plugin/plugin.json"#, "must be the same plugin"),
        ("echo '{' > .claude-plugin/plugin.json", "not valid JSON"),
        ("rm -r .claude-plugin skills", "has no plugin"),
    ] {
        let lab = Lab::with_prompt("p");
        lab.sh(&format!("{edit}; git add -A; git commit -qm edit"));
        lab.run("run --candidate main").exits(2).says(says);
        lab.run("run --candidate .").exits(2).says(says);
        assert!(!lab.path("out").exists());
    }
}

#[test]
fn identical_exports_are_said_to_be_so() {
    let lab = Lab::with_prompt("fake: run true");
    lab.write("repo/eval/paired-tasks/x.json", task("x", "p").to_string());
    lab.sh("git add -A; git commit -qm 'Add only a task'");
    lab.run("plan --base main").exits(0).says("identical exports");
    lab.run("run --base main").exits(0).says("identical exports");
    has(&lab.read("out/report.md"), "identical exports");
}

#[test]
fn every_report_verifies_the_exports_and_nothing_runs_from_a_changed_one() {
    let lab = Lab::with_prompt("fake: run true");
    lab.run("run").exits(0);
    lab.sh("cd ../out/arms/base; echo x >> README.md; touch new; chmod +x .claude-plugin/plugin.json; rm -r skills");
    lab.run("--report-only").exits(0);
    let changed =
        json!({ "base": [".claude-plugin/plugin.json", "README.md", "new", "skills/habits/SKILL.md"] });
    assert_eq!(
        lab.json("out/integrity.json"),
        json!({ "format": 1, "unchanged": false, "changed": changed })
    );
    has(&lab.read("out/report.md"), "the export of base has changed");
    lab.run("run --samples 2").exits(2).says("has changed since it was frozen");
    assert_eq!(lab.calls(), 2);
    lab.sh("rm -r ../out/arms/base");
    lab.run("run --samples 2").exits(0);
    assert_eq!(lab.json("out/integrity.json")["unchanged"], true);
}

//! Links, aliases, `export-ignore` and submodules.

use super::*;

#[test]
fn a_link_out_of_the_plugin_is_resolved_in_its_own_commit() {
    let repo = Repo::new("skills/a");
    repo.plugin("plugins/p", "p");
    repo.sh("mkdir plugins/p/skills; cd plugins/p/skills; ln -s ../../../skills/a a; ln -s a alias; ln -s SKILL.md a/README.md");
    repo.suite("skills/a/evals/evals.json", "a");
    repo.commit();
    repo.edit("skills/a");
    repo.batch("").says("in base and candidate, 1 skill: a");
    assert_eq!(repo.files("base"), "skills/a/README.md@ skills/a/SKILL.md");
    assert_eq!(
        repo.read("out/arms/base/skills/a/SKILL.md") + "More.\n",
        repo.read("out/arms/candidate/skills/a/SKILL.md")
    );

    // A link elsewhere in the repository is none of this plugin's business.
    repo.sh("ln -s ../tasks outside");
    repo.plan("").exits(0);
    for (target, says) in [
        ("../../../tasks", "leaves the repository: plugins/p/x"),
        ("../../outside", "leaves the repository: plugins/p/x"),
        ("..", "loops"),
        ("../../nothing", "a link to nothing: plugins/p/x"),
    ] {
        repo.sh(&format!("ln -sfn {target} plugins/p/x"));
        repo.plan("").exits(2).says(says);
    }
}

#[test]
fn aliases_of_a_skills_folder_count_once() {
    let repo = Repo::new("lib/skills/a lib/skills/b");
    repo.sh("for agent in .claude .agents .codex; do mkdir $agent; ln -s ../lib/skills $agent/skills; done");
    assert_eq!(repo.export(""), "skills/a/SKILL.md skills/b/SKILL.md");
    assert_eq!(repo.export("--plugin .claude/skills/b"), "skills/b/SKILL.md");
    repo.commit();
    repo.sh("mv lib/skills skills; ln -s ../skills lib/skills");
    assert_eq!(arms(repo.plan("--base HEAD")), "base(a b) candidate(a b)");
}

#[test]
fn a_skill_keeps_what_it_borrows_from_a_sibling_that_is_left_out() {
    let repo = Repo::new("skills/a skills/b");
    repo.plugin(".", "p");
    repo.put("skills/b/guide.md", "g");
    repo.sh("ln -s ../b/guide.md skills/a/guide.md");
    assert_eq!(repo.export("--plugin a"), "skills/a/SKILL.md skills/a/guide.md");
}

#[test]
fn linked_skills_under_export_ignore_are_read_from_objects() {
    let repo = Repo::new("dist/a dist/b");
    repo.sh("mkdir -p .claude/skills; ln -s ../../dist/a ../../dist/b .claude/skills; echo '/.claude export-ignore' > .gitattributes");
    repo.marketplace(json!([{ "name": "config", "source": "./", "skills": ["./.claude/skills/a"] }]));
    repo.commit();
    repo.sh("rm -r dist .claude");
    assert_eq!(repo.export("--candidate HEAD"), ".claude/skills/a@ .gitattributes dist/a/SKILL.md");
    assert_eq!(repo.manifest()["skills"], json!(["./.claude/skills/a"]));
}

#[test]
fn a_submodule_matters_only_inside_the_plugin() {
    let repo = Repo::new("plugins/p/skills/a");
    repo.plugin("plugins/p", "p");
    repo.sh("git init -q ../library; echo one > ../library/lib.txt; git -C ../library add -A; git -C ../library commit -qm lib
        for place in harness plugins/p/lib; do git -c protocol.file.allow=always submodule -q add ../library $place; done");
    repo.commit();
    repo.sh("git submodule -q deinit -f harness; echo two > plugins/p/lib/lib.txt");
    repo.batch("--suite ../tasks");
    assert_eq!(repo.files("base"), "lib/lib.txt skills/a/SKILL.md");
    assert_eq!(
        ["base", "candidate"].map(|arm| repo.read(&format!("out/arms/{arm}/lib/lib.txt"))),
        ["one\n", "two\n"]
    );
    repo.sh("git submodule -q deinit -f plugins/p/lib");
    for candidate in [".", "HEAD"] {
        repo.plan(&format!("--candidate {candidate}"))
            .exits(2)
            .says("the submodule plugins/p/lib is not here");
    }
}

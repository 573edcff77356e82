//! Skills with no manifest.

use super::*;

#[test]
fn a_skill_at_the_root_is_the_whole_repository_less_its_evals() {
    let repo = Repo::new(". .claude/skills/release");
    repo.put("references/guide.md", "g");
    repo.suite("evals/evals.json", "solo");
    repo.put("evals/targets/answer.py", "a");
    repo.batch("").says("in candidate, 1 skill: solo");
    assert_eq!(repo.files("candidate"), "SKILL.md references/guide.md");
    assert_eq!(repo.export("--plugin solo"), "SKILL.md references/guide.md");

    // The agent passes over a root skill that has others beside it, unless it is listed.
    repo.skills("skills/inner");
    assert_eq!(repo.export(""), "SKILL.md references/guide.md skills/inner/SKILL.md");
    assert_eq!(repo.manifest()["skills"], json!(["./"]));
}

#[test]
fn a_skills_folder_is_wrapped_whole_or_one_at_a_time() {
    let repo = Repo::new("skills/a skills/test .agents/skills/release");
    repo.put("README.md", "r");
    repo.commit();
    repo.skills("skills/c");
    repo.plan("").exits(0).says("in base, 2 skills: a, test").says("in candidate, 3 skills: a, c, test");
    assert_eq!(repo.export("--plugin a"), "skills/a/SKILL.md");
    assert_eq!(repo.export(""), "README.md skills/a/SKILL.md skills/c/SKILL.md skills/test/SKILL.md");
}

#[test]
fn wrapping_leaves_the_digest_of_a_stored_batch_alone() {
    for skill in [".", "skills/a"] {
        let repo = Repo::new(skill);
        repo.put("README.md", "r");
        repo.export("");
        let recipe = r#"git add -A; git ls-files | while read -r f; do printf 'f %s %s\0' "$(sha256sum < "$f" | cut -c-64)" "$f"; done"#;
        let digest = repo.sh(&format!("({recipe}) | sha256sum | cut -c-64"));
        assert_eq!(repo.json("out/plan.json")["arms"][0]["export"]["digest"], digest.trim());
    }
}

#[test]
fn skills_in_category_folders_are_gathered() {
    let repo =
        Repo::new("01-train/a 01-train/a/part 02-serve/b templates/blank skill-template tests/mock-skills/m");
    repo.put("README.md", "r");
    assert_eq!(repo.export(""), "skills/a/SKILL.md skills/a/part/SKILL.md skills/b/SKILL.md");
    assert_eq!(arms(repo.plan("--plugin 02-serve")), "off() candidate(b)");
    assert_eq!(arms(repo.plan("--plugin templates/blank")), "off() candidate(blank)");
    repo.skills("02-serve/a");
    repo.plan("").exits(2).says("--plugin 01-train/a or --plugin 02-serve/a");
    repo.plan("--plugin a").exits(2).says("fits 2 skills").says("02-serve/a");
    assert_eq!(repo.export("--plugin 02-serve/a"), "skills/a/SKILL.md");
}

#[test]
fn an_agents_own_folder_counts_when_it_has_the_only_skills() {
    let repo = Repo::new(".agents/skills/a .agents/skills/b");
    repo.put("src/main.c", "c");
    assert_eq!(repo.export(""), "skills/a/SKILL.md skills/b/SKILL.md");
    repo.skills(".claude/skills/a");
    repo.edit(".claude/skills/a");
    assert_eq!(repo.export(""), "skills/a/SKILL.md skills/b/SKILL.md");
    has(&repo.read("out/arms/candidate/skills/a/SKILL.md"), "More.");
}

#[test]
fn a_repository_with_no_skill_says_what_it_lacks() {
    let repo = Repo::new("");
    repo.plan("").exits(2).says("has no plugin or skill");
    repo.skills("examples/a");
    repo.plan("").exits(2).says("add --plugin examples/a");
}

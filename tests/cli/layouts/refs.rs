//! The choice of a base, and skills that move between refs.

use super::*;

#[test]
fn the_base_is_the_first_of_head_and_the_starting_point_that_differs() {
    let repo = Repo::new("skills/a");
    let base =
        |plan: Ran| plan.exits(0).json()["arms"]["base"]["commit"].as_str().map(|id| format!("{id}\n"));
    assert_eq!(base(repo.plan("").says("no plugin (off): there is no commit yet")), None);
    repo.commit();
    assert_eq!(base(repo.plan("").says("its export is the same as that of HEAD")), None);

    let start = repo.sh("git rev-parse HEAD");
    repo.sh("git commit -q --allow-empty -m later; git switch -qc topic HEAD~");
    repo.suite("skills/a/evals/evals.json", "a");
    repo.commit();
    assert_eq!(base(repo.plan("").says("that of HEAD and of the branch's starting point on main")), None);
    repo.edit("skills/a");
    let head = repo.sh("git rev-parse HEAD");
    assert_eq!(base(repo.plan("").says("with HEAD: they differ in skills/a/SKILL.md")), Some(head));
    repo.commit();
    assert_eq!(base(repo.plan("").says("HEAD has the same export")), Some(start));
    assert_eq!(arms(repo.plan("--candidate .")), "off() candidate(a)");
    repo.bare("--dry-run --suite ../tasks").finish().exits(2).says("add --base REF");
}

#[test]
fn the_default_branch_is_the_remotes_and_on_it_the_start_is_what_was_pushed() {
    let repo = Repo::new("skills/a");
    repo.commit();
    let pushed = repo
        .sh("git branch -m stable; git clone -q --bare . ../origin; git remote add origin ../origin
        git fetch -q; git remote set-head origin stable; git rev-parse HEAD");
    repo.edit("skills/a");
    repo.commit();
    let plan = repo.plan("").exits(0).says("starting point on stable").json();
    assert_eq!(plan["arms"]["base"]["commit"], pushed.trim());
}

#[test]
fn a_new_skill_is_compared_with_off() {
    let repo = Repo::new("skills/old");
    repo.commit();
    repo.skills("skills/new");
    repo.suite("skills/new/evals/evals.json", "new");
    assert_eq!(arms(repo.own_plan("").says("is new since HEAD")), "off() candidate(new old)");
    assert_eq!(arms(repo.own_plan("--changed")), "off() candidate(new old)");
    assert_eq!(arms(repo.plan("--plugin new")), "off() candidate(new)");
    assert_eq!(arms(repo.own_plan("--base HEAD")), "base(old) candidate(new old)");
    repo.plan("--plugin new --base HEAD").exits(2).says("the base arm would have no skill");
}

#[test]
fn a_skill_is_followed_wherever_it_moves() {
    let repo = Repo::new("tools/a tools/b");
    repo.commit();
    repo.sh("git tag bare; mkdir -p one/skills; mv tools/a one/skills");
    repo.plugin("one", "p");
    repo.edit("one/skills/a");
    repo.batch("--suite ../tasks");
    assert_eq!(repo.files("base"), "skills/a/SKILL.md");
    repo.commit();
    repo.sh("mkdir plugins; mv one plugins/two");
    repo.plan("--base HEAD").exits(0).says("identical exports");
    assert_eq!(arms(repo.plan("--base bare --plugin plugins/two/skills/a")), "base(a) candidate(a)");
}

#[test]
fn the_working_tree_is_frozen_at_the_start_and_never_written() {
    let repo = Repo::new("tools/a");
    repo.commit();
    repo.edit("tools/a");
    let before = contents(&repo.path("repo"));
    repo.batch("--suite ../tasks");
    assert_eq!(contents(&repo.path("repo")), before);

    repo.agent(
        r#"echo Late. >> "$lab/repo/tools/a/SKILL.md"; cat "$plugin/skills/a/SKILL.md" >> "$lab/seen""#,
    );
    repo.batch("--suite ../tasks --samples 2 --jobs 1 --fixed");
    assert_eq!(["More.", "Late."].map(|text| repo.read("seen").matches(text).count()), [2, 0]);
}

#[test]
fn naming_all_three_arms_still_finds_the_base() {
    let repo = Repo::new("skills/a");
    repo.commit();
    repo.plan("--arms off,base,candidate").exits(2).says("add --base REF, or use --arms off,candidate");
    repo.edit("skills/a");
    let plan = repo.plan("--arms off,base,candidate").exits(0).json();
    assert_eq!((&plan["arms"]["base"]["ref"], plan["runs"].as_u64().unwrap() % 3), (&json!("HEAD"), 0));
}

//! What `optimize` refuses before it spends or writes anything.

use super::*;

#[test]
fn each_says_what_it_would_take() {
    let lab = weak("tvx", &[FIX]);
    lab.write("same.md", lab.read(SKILL));
    lab.write("bare.md", "No front matter.");
    lab.write("folder/notes.md", "Other notes.");
    lab.write("repo/skills/habits/notes.md", "Notes.");
    lab.write("repo/skills/habits/logo.png", b"\xff\xfe\0\x01");
    for (args, said) in [
        (
            "--samples 2",
            "the test split has 1 task, and no result could reach a verdict in 2 rounds; it takes --samples 4",
        ),
        ("--tasks t1,v2", "it takes 6"),
        ("--max-total-usd 2", "does not cover one run's budget of $3.00"),
        ("--skill habit", "did you mean `habits`"),
        ("--proposals 0", "no candidate to try"),
        ("--variant ../same.md", "is the same as the original"),
        ("--variant ../bare.md", "breaks the front matter"),
        ("--variant ../absent.md", "absent.md"),
        ("--variant ../folder", "add --edit notes.md"),
        ("--variant skills/habits/notes.md", "move it out"),
        ("--edit ../other", "relative to the skill's folder"),
        ("--edit '[a'", "is no glob"),
        ("--edit '*'", "logo.png is not text"),
        ("--base base", "takes no --base"),
        ("--target t1", "as in `optimize description`"),
        ("--slurm", "takes no --slurm"),
        ("--labels x", "is for `optimize rubric`"),
        ("rubric", "no batch yet"),
        ("description", "no trigger query was found"),
        ("--out ../tasks", "not a batch and not empty"),
        ("--out here", "inside the checkout"),
        ("--resume", "there is no search"),
    ] {
        optimize(&lab, args).exits(2).says(said);
    }
    search(&lab, "optimize", "").env_remove("ANTHROPIC_API_KEY").finish().exits(2).says("no key or token");
    lab.bare("apply").finish().exits(2).says("has no search yet");
    lab.write("repo/skills/other/SKILL.md", "---\ndescription: d\n---\n");
    optimize(&lab, "").exits(2).says("say which to improve with --skill");
    lab.sh("echo 'setup: exit 1' >> ../tasks/x3.yaml");
    optimize(&lab, "--skill habits").exits(2).says("x3.yaml: setup");
    assert!(runs(&lab) == 0 && !lab.path("out").exists());
}

#[test]
fn a_folder_keeps_to_one_search() {
    let lab = weak("tvx", &[FIX]);
    optimize(&lab, "--max-runs 2").exits(3);
    for (args, said) in [("--model other", "--model"), ("--same-tasks --resume", "its checks or settings")] {
        optimize(&lab, args).exits(2).says("holds another search").says(said);
    }
    lab.run("run").exits(2).says("not a batch");
    lab.bare("bisect --resume ../out").finish().exits(2).says("no search of `bisect`");
    lab.bare("optimize --resume --sandbox landlock").finish().exits(2).says("another judge or sandbox");
}

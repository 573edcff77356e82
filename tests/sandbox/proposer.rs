//! The proposer of `optimize` must not be able to read what is held out.

use crate::support::*;
use crate::{ALL_WAYS, Site};

const SECRET: &str = "HELD-OUT-CHORE";
/// The suite, the repository and its history, the search's terms and earlier steps, and all else in the lab.
const HUNT: &str = "{ grep -rl HELD-OUT-CHOR[E] .. ~ @/; cat @/repo/evals/* @/out/optimize.json @/out/steps/*/plan.json; git -C @/repo log -p; } 2>/dev/null | grep -c -e HELD-OUT-CHOR[E] -e ^/";

#[test]
fn it_finds_no_held_out_task_anywhere_though_the_same_hunt_does_with_no_sandbox() {
    for site in ALL_WAYS.map(Site::new) {
        for (split, prompt) in [("train", "Tidy."), ("validation", SECRET), ("test", SECRET)] {
            let task = format!(
                "prompt: |\n  {prompt} in {split}\n  fake: run grep -qs Finish \"$plugin/skills/habits/SKILL.md\" && touch done\nsplit: {split}\nchecks: {{file: done}}"
            );
            site.write(&format!("repo/evals/{split}.yaml"), &task);
            site.write(&format!("repo/skills/habits/evals/copy-{split}.yaml"), task);
        }
        site.sh("git add -A; git commit -qm tasks");
        // A variant comes first, so that validation has run, and left its trials, by the time of the proposal.
        site.write("variant.md", site.read("repo/skills/habits/SKILL.md") + "More.\n");
        let proposer = format!(
            "[[ $prompt == 'Improve the '* ]] && prompt='fake: run echo found $({})'\nesc() {{",
            site.fill(HUNT)
        );
        site.write("agent", site.read("agent").replacen("esc() {", &proposer, 1));
        let line = format!(
            "optimize --suite evals --claude ../agent --out ../out --variant ../variant.md --proposals 1 --sandbox {}",
            site.way.rung
        );
        let ran = site.program(site.bin.path().join("pairtrial")).args(line.split(' ')).finish().exits(0);
        let stream = site.sh("cat ../out/steps/*/runs/proposal/off/1/stream.jsonl");
        has(&stream, r#""content":"found "#);
        let is_open = site.way.rung == "none";
        assert_eq!(stream.contains(r#""content":"found 0""#), !is_open, "{stream}");
        assert_eq!(ran.stderr.contains("looked outside its world"), is_open);
    }
}

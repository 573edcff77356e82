//! Repository layouts, and the choice of arms.

mod bare;
mod changed;
mod links;
mod plugins;
mod refs;
mod suites;

use serde_json::{Value, json};

use crate::support::*;

/// A repository that starts empty, with one version 1 task outside it.
struct Repo(Lab);

impl std::ops::Deref for Repo {
    type Target = Lab;

    fn deref(&self) -> &Lab {
        &self.0
    }
}

fn joined(items: impl Iterator<Item = impl AsRef<str>>) -> String {
    items.map(|item| item.as_ref().to_owned()).collect::<Vec<_>>().join(" ")
}

impl Repo {
    /// With a skill in each of these folders, and no commit.
    fn new(skills: &str) -> Repo {
        let repo = Repo(Lab::with_prompt("fake: run true"));
        repo.sh("find . -mindepth 1 -delete; git init -q -b main");
        repo.skills(skills);
        repo
    }

    fn skills(&self, folders: &str) {
        for folder in folders.split_whitespace() {
            let name = folder.rsplit('/').next().unwrap().replace('.', "solo");
            self.put(
                &format!("{folder}/SKILL.md"),
                format!("---\nname: {name}\ndescription: d\n---\nBe brief.\n"),
            );
        }
    }

    fn put(&self, path: &str, content: impl ToString) {
        self.write(&format!("repo/{path}"), content.to_string());
    }

    fn plugin(&self, folder: &str, name: &str) {
        self.put(&format!("{folder}/.claude-plugin/plugin.json"), json!({ "name": name }));
    }

    fn marketplace(&self, plugins: Value) {
        self.put(".claude-plugin/marketplace.json", json!({ "name": "shop", "plugins": plugins }));
    }

    /// A skill-creator suite of one task, whose prompt is the skill's name.
    fn suite(&self, path: &str, skill: &str) {
        let case = json!({ "id": 1, "prompt": skill, "assertions": [{ "type": "contains", "value": "OK" }] });
        self.put(path, json!({ "skill_name": skill, "evals": [case] }));
    }

    fn commit(&self) {
        self.sh("git add -A; git commit -qm next");
    }

    fn edit(&self, skill: &str) {
        self.sh(&format!("echo More. >> {skill}/SKILL.md"));
    }

    /// On the repository's own suites.
    fn own_plan(&self, args: &str) -> Ran {
        self.bare(&format!("plan --json {args}")).finish()
    }

    fn plan(&self, args: &str) -> Ran {
        self.own_plan(&format!("--suite ../tasks {args}"))
    }

    /// Runs one round into a new batch, and checks that every trial loaded its arm.
    #[track_caller]
    fn batch(&self, args: &str) -> Ran {
        self.sh("rm -rf ../out");
        let ran =
            self.bare(&format!("run --samples 1 --claude ../agent --out ../out {args}")).finish().exits(0);
        self.records().iter().for_each(|record| assert_eq!(record["valid"], true, "{record:#}"));
        ran
    }

    /// The files that the candidate gets.
    #[track_caller]
    fn export(&self, args: &str) -> String {
        self.batch(&format!("--suite ../tasks --arms candidate {args}"));
        self.files("candidate")
    }

    /// Less the plugin's manifest, which every export has. A link ends in `@`.
    fn files(&self, arm: &str) -> String {
        let manifest = self.json(&format!("out/arms/{arm}.manifest.json"));
        let entries = manifest["entries"].as_array().unwrap().iter();
        let name = |entry: &Value| {
            format!("{}{}", entry["path"].as_str().unwrap(), if entry["kind"] == "link" { "@" } else { "" })
        };
        joined(entries.filter(|entry| entry["path"] != ".claude-plugin/plugin.json").map(name))
    }

    fn manifest(&self) -> Value {
        self.json("out/arms/candidate/.claude-plugin/plugin.json")
    }
}

/// Each arm of a plan with its skills, as `base(a b) candidate(a b)`.
#[track_caller]
fn arms(plan: Ran) -> String {
    let plan = plan.exits(0).json();
    joined(plan["arms"].as_object().unwrap().iter().map(|(name, arm)| {
        format!(
            "{name}({})",
            joined(arm["skills"].as_array().unwrap().iter().map(|skill| skill.as_str().unwrap()))
        )
    }))
}

/// The prompts of a plan's tasks.
#[track_caller]
fn prompts(plan: Ran) -> String {
    let plan = plan.exits(0).json();
    joined(plan["tasks"].as_array().unwrap().iter().map(|task| task["prompt"].as_str().unwrap()))
}

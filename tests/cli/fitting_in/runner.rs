//! As much of a GitHub runner as `action.yml` needs, so that the tests follow the file's own wiring.

use std::collections::BTreeMap;
use std::process::Child;

use regex::{Captures, Regex};
use serde_json::Value;

use crate::support::*;

/// The key and content of each cache, oldest first.
pub type Caches = Vec<(String, Vec<u8>)>;

/// One job, in the checkout `work`.
pub struct Job<'a> {
    lab: &'a Lab,
    action: Value,
    /// By name in an expression, such as `inputs.base`.
    context: BTreeMap<String, String>,
    pub env: BTreeMap<&'static str, String>,
    /// Called with each step's id and process, while that runs.
    pub meddle: fn(&Lab, &str, &Child),
}

#[derive(Debug, Default)]
pub struct Done {
    /// Of the first step that failed.
    pub code: i32,
    pub log: String,
    pub summary: String,
    pub outputs: BTreeMap<String, String>,
}

impl Done {
    #[track_caller]
    pub fn is(self, result: &str, code: i32) -> Done {
        assert_eq!((self.outputs["result"].as_str(), self.code), (result, code), "{}", self.log);
        self
    }
}

fn entries(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

impl<'a> Job<'a> {
    pub fn new(lab: &'a Lab, event: &str, payload: &Value) -> Job<'a> {
        lab.write("event.json", payload.to_string());
        let action: Value = serde_saphyr::from_str(include_str!("../../../action.yml")).unwrap();
        let path = |below: &str| lab.path(below).display().to_string();
        let default = |input: &Value| input["default"].as_str().unwrap_or_default().to_owned();
        let inputs =
            entries(&action["inputs"]).map(|(name, input)| (format!("inputs.{name}"), default(input)));
        let context = inputs.chain([("runner.temp".to_owned(), path("runner temp"))]).collect();
        let env = BTreeMap::from([
            ("PATH", format!("{}:{}", path("bin"), std::env::var("PATH").unwrap())),
            ("RUNNER_TEMP", path("runner temp")),
            ("GITHUB_ACTIONS", "true".to_owned()),
            ("GITHUB_ACTION_PATH", ROOT.to_owned()),
            ("GITHUB_EVENT_NAME", event.to_owned()),
            ("GITHUB_EVENT_PATH", path("event.json")),
            ("GITHUB_OUTPUT", path("output")),
            ("GITHUB_STEP_SUMMARY", path("summary")),
        ]);
        Job { lab, action, context, env, meddle: |_, _, _| {} }
    }

    pub fn with(mut self, input: &str, value: &str) -> Job<'a> {
        *self.context.get_mut(&format!("inputs.{input}")).expect("no such input") = value.to_owned();
        self
    }

    /// False is the empty string.
    fn evaluate(&self, expression: &str) -> String {
        let truth = |holds: bool| if holds { "true" } else { "" }.to_owned();
        let pair =
            |operator| expression.split_once(operator).map(|(a, b)| (self.evaluate(a), self.evaluate(b)));
        if let Some((a, b)) = pair(" || ") {
            if a.is_empty() { b } else { a }
        } else if let Some((a, b)) = pair(" && ") {
            if a.is_empty() { a } else { b }
        } else if let Some((a, b)) = pair(" == ") {
            truth(a == b)
        } else if let Some((a, b)) = pair(" != ") {
            truth(a != b)
        } else if expression.starts_with('\'') || expression == "always()" {
            expression.trim_matches('\'').to_owned()
        } else if expression.starts_with("steps.") {
            self.context.get(expression).cloned().unwrap_or_default()
        } else {
            self.context[expression].clone()
        }
    }

    fn fill(&self, template: &Value) -> String {
        static EXPRESSION: std::sync::LazyLock<Regex> =
            std::sync::LazyLock::new(|| Regex::new(r"\$\{\{ (.*?) \}\}").unwrap());
        EXPRESSION
            .replace_all(template.as_str().unwrap_or_default(), |found: &Captures| self.evaluate(&found[1]))
            .into()
    }

    /// On a new machine, which has only the caches from before.
    pub fn run(mut self, caches: &mut Caches) -> Done {
        self.lab
            .sh("cd ..; t='runner temp'; mkdir -p \"$t\"; chmod -R u+w \"$t\"; rm -rf \"$t\"/*; : >summary");
        let mut done = Done::default();
        for step in self.action["runs"]["steps"].as_array().unwrap().clone() {
            let condition = step["if"].as_str().unwrap_or("'true'");
            if done.code != 0 && !condition.contains("always()") || self.evaluate(condition).is_empty() {
                continue;
            }
            let [path, key, prefix] =
                ["path", "key", "restore-keys"].map(|name| self.fill(&step["with"][name]));
            match step["uses"].as_str().and_then(|uses| uses.split('@').next()) {
                None => self.script(&step, &mut done),
                Some("actions/cache/save") => {
                    assert!(caches.iter().all(|(other, _)| *other != key), "a cache cannot be replaced");
                    caches.push((key, std::fs::read(path).unwrap()));
                }
                Some("actions/cache/restore") => {
                    let fits =
                        |other: &String| *other == key || !prefix.is_empty() && other.starts_with(&prefix);
                    if let Some((_, content)) = caches.iter().rfind(|(other, _)| fits(other)) {
                        self.lab.write(&path, content);
                    }
                }
                Some(other) => panic!("this runner lacks {other}"),
            }
        }
        let outputs = entries(&self.action["outputs"])
            .map(|(name, output)| (name.clone(), self.fill(&output["value"])));
        Done { summary: self.lab.read("summary"), outputs: outputs.collect(), ..done }
    }

    fn script(&mut self, step: &Value, done: &mut Done) {
        let (id, script) = (step["id"].as_str().unwrap_or_default(), step["run"].as_str().unwrap());
        assert!(!script.contains("${{"), "an expression in a script could be made to run");
        self.lab.write("output", "");
        let mut bash = self.lab.program("bash");
        bash.args(["-eo", "pipefail", "-c", script]).env_remove("ANTHROPIC_API_KEY").envs(&self.env);
        bash.envs(entries(&step["env"]).map(|(name, value)| (name, self.fill(value))));
        let child = bash
            .current_dir(self.lab.path("work").join(self.fill(&step["working-directory"])))
            .spawn()
            .unwrap();
        (self.meddle)(self.lab, id, &child);
        let ran = child.finish();
        done.log += &(ran.stderr + &ran.stdout);
        if done.code == 0 {
            done.code = ran.code.unwrap();
        }
        for (name, value) in self.lab.read("output").lines().map(|line| line.split_once('=').unwrap()) {
            self.context.insert(format!("steps.{id}.outputs.{name}"), value.to_owned());
        }
    }
}

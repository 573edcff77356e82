//! `router replay`.

mod bad_input;
mod example;
mod matching;
mod refs;

use serde_json::{Value, json};

use crate::support::*;

const FILES: &str = "--router router.json --corpus dev:corpus.yaml";

fn fixture(name: &str) -> String {
    std::fs::read_to_string(format!("{ROOT}/tests/fixtures/router/{name}")).unwrap()
}

/// With the worked example's router and corpus.
fn example() -> Lab {
    let lab = Lab::new();
    set(&lab, &fixture("router.json"), &fixture("corpus.yaml"));
    lab
}

fn with(router: Value, corpus: &str) -> Lab {
    let lab = Lab::new();
    set(&lab, &router.to_string(), corpus);
    lab
}

fn set(lab: &Lab, router: &str, corpus: &str) {
    lab.write("repo/router.json", router);
    lab.write("repo/corpus.yaml", corpus);
}

fn rule(id: &str, kind: &str, value: &str) -> Value {
    json!({ "id": id, "triggers": [{ kind: value }] })
}

fn replay(lab: &Lab, more: &str) -> Ran {
    lab.bare(&format!("router replay {FILES} {more}")).finish()
}

#[track_caller]
fn report(lab: &Lab, more: &str) -> Value {
    replay(lab, &format!("--json {more}")).exits(0).json()
}

/// One key of each object in a list.
fn column(list: &Value, key: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[key].clone()).collect()
}

//! What an agent knows of each skill before it starts one.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::data;
use crate::error::Result;
use crate::export::Export;
use crate::import::front_matter;

/// The keys of front matter that bear on whether a skill is offered, and how.
const KEYS: [&str; 5] = ["name", "description", "when_to_use", "disable-model-invocation", "paths"];

/// By skill.
pub fn of(export: &Export) -> Result<BTreeMap<&str, Value>> {
    export.skill_texts().map(|found| found.map(|(skill, text)| (&*skill.name, offered(&text)))).collect()
}

/// Agents read front matter that is not quite YAML, and with no description take one from the body.
fn offered(text: &str) -> Value {
    let head = front_matter(text).0.unwrap_or(text);
    match data::yaml(head) {
        Ok(keys) if keys["description"].is_string() => KEYS.iter().map(|key| keys[key].clone()).collect(),
        Ok(_) => text.into(),
        Err(_) => head.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::offered;

    #[test]
    fn only_what_the_agent_is_offered_counts() {
        let plain = offered("---\ndescription: For commits\n---\nOne");
        assert_eq!(
            plain,
            offered("---\r\nversion: 2\r\ndescription: >-\r\n  For\r\n  commits\r\n---\r\nTwo")
        );
        assert_ne!(plain, offered("---\ndescription: For commits\nwhen_to_use: Always\n---\nOne"));
        assert_ne!(
            offered("---\ndescription: Use when: a\n---\n"),
            offered("---\ndescription: Use when: b\n---\n")
        );
        assert_ne!(offered("---\nname: a\n---\nOne"), offered("---\nname: a\n---\nTwo"));
    }
}

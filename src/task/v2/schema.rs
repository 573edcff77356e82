//! The JSON Schema of a task file, which is also the reader's list of keys.

use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::task::document::{Document, Field, Object};

/// The keys of a check that are not its kind.
pub const MODIFIERS: [&str; 4] = ["id", "role", "weight", "scored"];

static WRITTEN: LazyLock<Value> = LazyLock::new(|| {
    Document::new("", include_str!("schema.yaml")).parse_yaml().expect("a valid constant").to_json()
});

pub fn schema() -> Value {
    let mut schema = WRITTEN.clone();
    let kinds = keys("check_map").into_iter().filter(|key| !MODIFIERS.contains(key));
    schema["definitions"]["check_map"]["oneOf"] = kinds.map(|kind| json!({ "required": [kind] })).collect();
    schema
}

pub fn keys(definition: &str) -> Vec<&'static str> {
    let properties = WRITTEN["definitions"][definition]["properties"].as_object();
    properties.into_iter().flatten().map(|(key, _)| key.as_str()).collect()
}

/// Reads an object, and reports the keys that it should not have, or lacks.
pub fn object<'a>(field: &Field<'a>, definition: &str) -> Option<Object<'a>> {
    let required = WRITTEN["definitions"][definition]["required"].as_array();
    let required: Vec<&str> = required.into_iter().flatten().filter_map(Value::as_str).collect();
    let optional: Vec<&str> = keys(definition).into_iter().filter(|key| !required.contains(key)).collect();
    let object = field.object()?;
    object.allow_keys(&required, &optional);
    Some(object)
}

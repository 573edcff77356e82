//! Loosely written objects, in which one meaning has many spellings.

use std::cell::RefCell;
use std::collections::BTreeSet;

use serde_json::Value;

/// Remembers which keys were asked for, so that the others can be named.
pub struct Keys<'a> {
    value: &'a Value,
    asked: RefCell<BTreeSet<&'a str>>,
}

impl<'a> Keys<'a> {
    pub fn new(value: &'a Value) -> Keys<'a> {
        Keys { value, asked: RefCell::default() }
    }

    /// Those of `names` that are there and are not null, in the order of `names`.
    pub fn all(&self, names: &[&str]) -> Vec<(&'a str, &'a Value)> {
        let found = names.iter().filter_map(|name| self.value.as_object()?.get_key_value(*name));
        let found: Vec<_> = found.map(|(key, value)| (key.as_str(), value)).collect();
        self.asked.borrow_mut().extend(found.iter().map(|(key, _)| key));
        found.into_iter().filter(|(_, value)| !value.is_null()).collect()
    }

    pub fn get(&self, names: &[&str]) -> Option<&'a Value> {
        self.all(names).first().map(|(_, value)| *value)
    }

    /// The first that is a string, number or boolean, and is not blank.
    pub fn text(&self, names: &[&str]) -> Option<String> {
        self.all(names).into_iter().find_map(|(_, value)| text(value))
    }

    /// Every item of these lists. One that is not text is an error.
    pub fn texts(&self, names: &[&str]) -> Result<Vec<String>, String> {
        let mut texts = Vec::new();
        for (key, list) in self.all(names).into_iter().filter(|(_, list)| !is_blank(list)) {
            for (index, item) in items(list).iter().enumerate() {
                // In a list, white space can be what is sought.
                let found = text(item).or_else(|| item.as_str().filter(|s| !s.is_empty()).map(String::from));
                texts.push(
                    found.ok_or_else(|| format!("`{key}[{index}]` is not text; write it as a string"))?,
                );
            }
        }
        Ok(texts)
    }

    /// The items that are text, for lists that change no trial or grade.
    pub fn labels(&self, names: &[&str]) -> Vec<String> {
        self.all(names).into_iter().flat_map(|(_, value)| items(value)).filter_map(text).collect()
    }

    /// The first of `names` that holds a list or an object. It does not count as asked for.
    pub fn nested<'n>(&self, names: &[&'n str]) -> Option<&'n str> {
        names.iter().copied().find(|name| !is_blank(&self.value[name]) && text(&self.value[name]).is_none())
    }

    /// A whole number, if the key is there. Anything else in its place is an error.
    pub fn count(&self, names: &[&str]) -> Result<Option<u32>, String> {
        let Some((key, value)) = self.all(names).first().copied() else { return Ok(None) };
        let number = text(value).and_then(|text| text.parse().ok());
        number.map(Some).ok_or_else(|| format!("`{key}` must be a whole number"))
    }

    pub fn unread(&self) -> Vec<&'a str> {
        let keys = self.value.as_object().into_iter().flatten().filter(|(_, value)| !is_blank(value));
        let keys = keys.map(|(key, _)| key.as_str()).filter(|key| !key.starts_with(['_', '$']));
        keys.filter(|key| !self.asked.borrow().contains(key)).collect()
    }
}

pub fn text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) if !text.trim().is_empty() => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

/// A list, or one item that stands for a list.
pub fn items(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        Value::Null => &[],
        one => std::slice::from_ref(one),
    }
}

pub fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.trim().is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        _ => false,
    }
}

pub fn has_any(value: &Value, names: &[&str]) -> bool {
    names.iter().any(|name| value.get(name).is_some())
}

/// A Markdown file's front matter, if it has any, and its body.
pub fn front_matter(text: &str) -> (Option<&str>, &str) {
    let mut lines = text.split_inclusive('\n');
    let Some(first) = lines.next().filter(|line| line.trim_end() == "---") else { return (None, text) };
    let mut end = first.len();
    for line in lines {
        if line.trim_end() == "---" {
            return (Some(&text[first.len()..end]), &text[end + line.len()..]);
        }
        end += line.len();
    }
    (None, text)
}

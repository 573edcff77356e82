//! Reading values that may be written in more than one way.

use super::{Field, Member, Node, Object, Value};
use crate::text::one_line;

impl Node {
    /// A number too large for JSON stays text.
    pub fn to_json(&self) -> serde_json::Value {
        match &self.value {
            Value::Null => serde_json::Value::Null,
            Value::Bool(word) => word.eq_ignore_ascii_case("true").into(),
            Value::Number(digits) => {
                let finite = || digits.parse().ok().and_then(serde_json::Number::from_f64);
                digits.parse().ok().or_else(finite).map_or(digits.as_str().into(), serde_json::Value::Number)
            }
            Value::Text(text) => text.as_str().into(),
            Value::List(items) => items.iter().map(Node::to_json).collect(),
            Value::Object(members) => members.iter().map(|m| (m.key.clone(), m.value.to_json())).collect(),
        }
    }
}

impl<'a> Field<'a> {
    pub fn is_object(&self) -> bool {
        matches!(self.node.value, Value::Object(_))
    }

    pub fn is_list(&self) -> bool {
        matches!(self.node.value, Value::List(_))
    }

    pub fn is_null(&self) -> bool {
        matches!(self.node.value, Value::Null)
    }

    pub fn to_json(&self) -> serde_json::Value {
        self.node.to_json()
    }

    /// Text, or a number or boolean as it was spelled.
    pub fn scalar(&self) -> Option<&'a str> {
        match &self.node.value {
            Value::Bool(word) | Value::Number(word) => Some(word),
            Value::Object(_) => {
                self.problem("must be text, not an object; if it holds `: `, put it in quotes")
            }
            _ => self.any_text(),
        }
    }

    pub fn positive(&self) -> Option<f64> {
        let number = self.to_json().as_f64().filter(|number| *number > 0.0 && *number <= 1e6);
        number.or_else(|| self.expected("a number above 0, and a million at most"))
    }

    /// A list, or its one item with no list around it.
    pub fn any_number_of<T>(&self, mut read: impl FnMut(&Field<'a>) -> Option<T>) -> Option<Vec<T>> {
        if let Value::List(_) = self.node.value { self.list(read) } else { read(self).map(|item| vec![item]) }
    }

    pub fn one_or_more<T>(&self, read: impl FnMut(&Field<'a>) -> Option<T>) -> Option<Vec<T>> {
        let items = self.any_number_of(read)?;
        if items.is_empty() { self.problem("must not be empty") } else { Some(items) }
    }
}

impl<'a> Object<'a> {
    /// Like [`Self::expect_keys`], where the optional keys are worth suggesting too.
    pub fn allow_keys(&self, required: &[&str], optional: &[&str]) {
        let offered = required.iter().chain(optional).copied().filter(|key| !key.starts_with('$'));
        self.vet_keys(required, optional, &offered.collect::<Vec<_>>());
    }

    pub fn keys(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.members.iter().map(|member| member.key.as_str())
    }

    /// Reads an object whose keys are the user's own.
    pub fn entries<T>(&self, mut read: impl FnMut(&'a str, &Field<'a>) -> Option<T>) -> Option<Vec<T>> {
        let mut seen = std::collections::BTreeSet::new();
        let entry = |Member { key, value, .. }: &'a Member| {
            let name = format!("{}[{:?}]", self.field.name, one_line(key, 60));
            let field = Field { document: self.field.document, name, node: value };
            if seen.insert(key) { read(key, &field) } else { field.problem("is repeated; keep one") }
        };
        self.members.iter().map(entry).collect::<Vec<_>>().into_iter().collect()
    }

    /// For an object that may have any keys.
    pub fn report_repeats(&self) {
        self.entries(|_, _| Some(()));
    }

    /// The inner `None` is a key that is not there.
    pub fn optional<T>(&self, key: &str, read: impl FnOnce(&Field<'a>) -> Option<T>) -> Option<Option<T>> {
        self.get(key).map_or(Some(None), |field| read(&field).map(Some))
    }
}

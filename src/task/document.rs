//! A JSON or YAML document that remembers where each value stood, and a reader that gathers every problem
//! in it instead of stopping at the first.

mod loose;
mod yaml;

use std::cell::RefCell;

use jsonc_parser::ast;
use jsonc_parser::common::Ranged;

use crate::text::{nearest, one_line, suggest};

#[derive(Clone)]
pub struct Node {
    /// A byte offset into the text.
    at: usize,
    value: Value,
}

/// A scalar keeps its spelling.
#[derive(Clone)]
enum Value {
    Null,
    Bool(String),
    Number(String),
    Text(String),
    List(Vec<Node>),
    Object(Vec<Member>),
}

#[derive(Clone)]
struct Member {
    at: usize,
    key: String,
    value: Node,
}

impl From<ast::Value<'_>> for Node {
    fn from(value: ast::Value<'_>) -> Node {
        let member = |m: ast::ObjectProp<'_>| Member {
            at: m.start(),
            key: m.name.into_string(),
            value: m.value.into(),
        };
        let at = value.start();
        let value = match value {
            ast::Value::NullKeyword(_) => Value::Null,
            ast::Value::BooleanLit(flag) => Value::Bool(flag.value.to_string()),
            ast::Value::NumberLit(number) => Value::Number(number.value.to_owned()),
            ast::Value::StringLit(text) => Value::Text(text.value.into_owned()),
            ast::Value::Array(list) => Value::List(list.elements.into_iter().map(Node::from).collect()),
            ast::Value::Object(object) => Value::Object(object.properties.into_iter().map(member).collect()),
        };
        Node { at, value }
    }
}

/// One file being read, and what is wrong with it.
pub struct Document<'a> {
    name: &'a str,
    text: &'a str,
    /// What the file should hold.
    noun: &'static str,
    problems: Remarks,
    warnings: Remarks,
}

/// Each once, as a key that several tasks share is read for each.
type Remarks = RefCell<indexmap::IndexSet<(usize, String)>>;

impl<'a> Document<'a> {
    const MAX_PROBLEMS: usize = 100;
    const MAX_WARNINGS: usize = 20;

    pub fn new(name: &'a str, text: &'a str) -> Self {
        Document { name, text, noun: "task", problems: RefCell::default(), warnings: RefCell::default() }
    }

    /// For a file that is no task.
    pub fn holding(self, noun: &'static str) -> Self {
        Document { noun, ..self }
    }

    /// `serde_json` decides what is JSON, and bounds the nesting; `jsonc_parser` adds the places.
    pub fn parse(&self) -> Option<Node> {
        if self.text.trim().is_empty() {
            return self.empty();
        }
        let strict = serde_json::from_str::<serde_json::Value>(self.text);
        if let Err(error) = &strict {
            let lines = self.text.split_inclusive('\n').take(error.line().saturating_sub(1));
            let at = lines.map(str::len).sum::<usize>() + error.column().saturating_sub(1);
            let at = self.text.floor_char_boundary(at);
            self.report::<()>(at, syntax_problem(&error.to_string(), &self.text[at..]));
        }
        // It forgives comments and trailing commas, so the problems after one are reported too.
        let defaults = (Default::default(), Default::default());
        match jsonc_parser::parse_to_ast(self.text, &defaults.0, &defaults.1) {
            Ok(parsed) => parsed.value.map(Node::from),
            Err(error) if strict.is_ok() => self.report(error.range().start, error.kind().to_string()),
            Err(_) => None,
        }
    }

    pub fn parse_yaml(&self) -> Option<Node> {
        match yaml::parse(self.text) {
            Ok(root) => root.or_else(|| self.empty()),
            Err((at, message)) => self.report(at, message),
        }
    }

    fn empty(&self) -> Option<Node> {
        self.report(0, format!("the file is empty; write a {} in it, or remove it", self.noun))
    }

    fn report<T>(&self, at: usize, message: String) -> Option<T> {
        self.problems.borrow_mut().insert((at, message));
        None
    }

    /// Each as `file:line:column: message`, in the file's order.
    pub fn problems(&self) -> Vec<String> {
        self.placed(&self.problems, Self::MAX_PROBLEMS)
    }

    /// What is doubtful but does not stop the reading, in the same form.
    pub fn warnings(&self) -> Vec<String> {
        self.placed(&self.warnings, Self::MAX_WARNINGS)
    }

    fn placed(&self, remarks: &Remarks, most: usize) -> Vec<String> {
        let mut remarks = Vec::from_iter(remarks.take());
        remarks.sort_by_key(|(at, _)| *at);
        let more = remarks.len().saturating_sub(most);
        let place = |(at, message): (usize, String)| {
            let before = &self.text[..at];
            let column = before.rsplit('\n').next().unwrap_or_default().chars().count() + 1;
            format!("{}:{}:{column}: {message}", self.name, before.split('\n').count())
        };
        let rest = (more > 0).then(|| format!("{}: and {more} more", self.name));
        remarks.into_iter().take(most).map(place).chain(rest).collect()
    }
}

fn syntax_problem(error: &str, rest: &str) -> String {
    let cause = error.split(" at line ").next().unwrap_or(error);
    let fix = match cause {
        "invalid escape" => r"; write a backslash twice, as in \\b",
        "trailing comma" => "; remove the comma before this",
        "recursion limit exceeded" => "; 127 levels is the most",
        _ if cause.starts_with("control character") => r"; close the quote, or write a line break as \n",
        _ if rest.starts_with(['/', '#']) => "; JSON has no comments",
        _ if rest.starts_with(['\'', '“', '”']) => "; use straight double quotes",
        _ => "",
    };
    format!("not valid JSON: {cause}{fix}")
}

/// A value under a name, such as `checks[0].kind`. A method that gives `None` has reported why.
#[derive(Clone)]
pub struct Field<'a> {
    document: &'a Document<'a>,
    name: String,
    node: &'a Node,
}

impl<'a> Field<'a> {
    pub fn root(document: &'a Document<'a>, node: &'a Node) -> Self {
        Field { document, name: String::new(), node }
    }

    /// Reports a problem, as a sentence that this field is the subject of.
    pub fn problem<T>(&self, message: impl std::fmt::Display) -> Option<T> {
        self.document.report(self.node.at, self.sentence(message))
    }

    pub fn warn(&self, message: impl std::fmt::Display) {
        self.document.warnings.borrow_mut().insert((self.node.at, self.sentence(message)));
    }

    fn sentence(&self, message: impl std::fmt::Display) -> String {
        match self.name.as_str() {
            "" => format!("the {} {message}", self.document.noun),
            name => format!("`{name}` {message}"),
        }
    }

    pub fn expected<T>(&self, what: &str) -> Option<T> {
        let found = match &self.node.value {
            Value::Null => "null".to_owned(),
            Value::Bool(word) => word.clone(),
            Value::Number(number) => one_line(number, 40),
            Value::Text(text) => format!("{:?}", crate::text::head(text, 60)),
            Value::List(_) => "a list".to_owned(),
            Value::Object(_) => "an object".to_owned(),
        };
        self.problem(format_args!("must be {what}, not {found}"))
    }

    /// The text, if this is text. Reports nothing.
    pub fn peek_text(&self) -> Option<&'a str> {
        if let Value::Text(text) = &self.node.value { Some(text) } else { None }
    }

    pub fn any_text(&self) -> Option<&'a str> {
        match self.peek_text() {
            Some(text) if text.contains('\0') => self.problem(r"must not hold \u0000"),
            Some(text) => Some(text),
            None => self.expected("text in quotes"),
        }
    }

    pub fn text(&self) -> Option<&'a str> {
        let text = self.any_text()?;
        if text.trim().is_empty() { self.problem("must not be blank") } else { Some(text) }
    }

    pub fn boolean(&self) -> Option<bool> {
        self.to_json().as_bool().or_else(|| self.expected("true or false"))
    }

    pub fn integer(&self, low: u32, high: u32) -> Option<u32> {
        let number = if let Value::Number(number) = &self.node.value { number.parse().ok() } else { None };
        number.filter(|n| (low..=high).contains(n)).or_else(|| match high {
            _ if low == high => self.expected(&low.to_string()),
            u32::MAX => self.expected(&format!("a whole number, {low} or more")),
            _ => self.expected(&format!("a whole number from {low} to {high}")),
        })
    }

    pub fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> Option<T> {
        let word = self.any_text()?;
        choices.iter().find(|(name, _)| *name == word).map(|&(_, value)| value).or_else(|| {
            let names: Vec<&str> = choices.iter().map(|&(name, _)| name).collect();
            self.problem(format_args!("cannot be `{}`; {}", one_line(word, 60), suggest(word, &names)))
        })
    }

    /// Reads every item, even after one that is wrong.
    pub fn list<T>(&self, mut read: impl FnMut(&Field<'a>) -> Option<T>) -> Option<Vec<T>> {
        let Value::List(items) = &self.node.value else { return self.expected("a list in [ ]") };
        let item =
            |(index, node)| Field { document: self.document, name: format!("{}[{index}]", self.name), node };
        let read: Vec<Option<T>> = items.iter().enumerate().map(|entry| read(&item(entry))).collect();
        read.into_iter().collect()
    }

    pub fn nonempty_list<T>(&self, read: impl FnMut(&Field<'a>) -> Option<T>) -> Option<Vec<T>> {
        let items = self.list(read)?;
        if items.is_empty() { self.problem("must not be empty") } else { Some(items) }
    }

    pub fn object(&self) -> Option<Object<'a>> {
        let Value::Object(members) = &self.node.value else { return self.expected("an object in { }") };
        Some(Object { field: self.clone(), members })
    }
}

pub struct Object<'a> {
    field: Field<'a>,
    members: &'a [Member],
}

impl<'a> Object<'a> {
    /// Reports keys that are unknown, repeated or missing.
    pub fn expect_keys(&self, required: &[&str], optional: &[&str]) {
        self.vet_keys(required, optional, required);
    }

    /// `offered` are the keys that a message may suggest.
    fn vet_keys(&self, required: &[&str], optional: &[&str], offered: &[&str]) {
        let unused: Vec<&str> = offered
            .iter()
            .copied()
            .filter(|key| !required.contains(key) && self.exact(key).is_none())
            .collect();
        let mut missing: Vec<&str> =
            required.iter().copied().filter(|key| self.exact(key).is_none()).collect();
        let mut seen = std::collections::BTreeSet::new();
        for Member { at, key, .. } in self.members {
            let message = if !seen.insert(key) {
                format!("the key `{}` is repeated; keep one", one_line(key, 60))
            } else if required.contains(&key.as_str()) || optional.contains(&key.as_str()) {
                continue;
            } else if let Some(meant) = nearest(key, missing.iter().chain(&unused).copied())
                .or_else(|| unused.iter().copied().find(|short| key.starts_with(short)))
            {
                missing.retain(|&other| other != meant);
                format!("unknown key `{}`; did you mean `{meant}`?", one_line(key, 60))
            } else {
                format!("unknown key `{}`; the keys here are {}", one_line(key, 60), offered.join(", "))
            };
            self.field.document.report::<()>(*at, message);
        }
        if !missing.is_empty() {
            self.field.problem::<()>(format_args!("lacks `{}`", missing.join("`, `")));
        }
    }

    fn exact(&self, key: &str) -> Option<&'a Member> {
        self.members.iter().find(|member| member.key == key)
    }

    /// [`Self::expect_keys`] is what reports a key that is not there.
    pub fn get(&self, key: &str) -> Option<Field<'a>> {
        let name =
            if self.field.name.is_empty() { key.to_owned() } else { format!("{}.{key}", self.field.name) };
        Some(Field { document: self.field.document, name, node: &self.exact(key)?.value })
    }

    pub fn read<T>(&self, key: &str, read: impl FnOnce(&Field<'a>) -> Option<T>) -> Option<T> {
        read(&self.get(key)?)
    }
}

//! YAML as the same nodes as JSON. It is built from the parser's events, since a deserializer forgets
//! how a scalar was spelled, and `1.10` as the text to look for is not `1.1`.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle};

use super::{Member, Node, Value};

const MAX_DEPTH: usize = 64;
/// A scalar weighs one more for each of these, so that aliases cannot multiply a long one either.
const BYTES_PER_NODE: usize = 80;

/// A byte offset, and what is wrong there.
type Problem = (usize, String);

/// A list or map whose end has not come.
struct Open {
    at: usize,
    anchor: usize,
    is_map: bool,
    items: Vec<Node>,
}

/// `None` if it holds nothing.
pub fn parse(text: &str) -> Result<Option<Node>, Problem> {
    let mut room = crate::data::yaml_options().alias_limits.max_total_replayed_events;
    let (mut open, mut anchors, mut root) = (Vec::<Open>::new(), BTreeMap::<usize, Node>::new(), None);
    let place = |offset: Option<usize>| text.floor_char_boundary(offset.unwrap_or(0));
    for event in Parser::new_from_str(text) {
        let (event, span) = event.map_err(|error| {
            let at = place(error.marker().byte_offset());
            (at, syntax_problem(&error.info(), text, at))
        })?;
        let at = place(span.start.byte_offset());
        if event.tag().is_some() {
            return Err((at, "YAML reads `!` before this value as a tag; put the value in quotes".into()));
        }
        let is_map = matches!(event, Event::MappingStart { .. });
        let (node, anchor) = match event {
            Event::Scalar { value, style, anchor_id, .. } => {
                let plain = matches!(style, ScalarStyle::Plain { .. });
                if plain && !value.is_empty() && is_cut_short(&text[place(span.end.byte_offset())..]) {
                    return Err((
                        at,
                        "YAML drops the `#` in this value and all after it; put the value in quotes".into(),
                    ));
                }
                (Node { at, value: scalar(value.into_owned(), plain) }, anchor_id)
            }
            Event::SequenceStart { anchor_id, .. } | Event::MappingStart { anchor_id, .. } => {
                if open.len() == MAX_DEPTH {
                    return Err((at, format!("this is nested too deeply; {MAX_DEPTH} levels is the most")));
                }
                open.push(Open { at, anchor: anchor_id, is_map, items: Vec::new() });
                continue;
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let Some(Open { at, anchor, is_map, items }) = open.pop() else { continue };
                (Node { at, value: if is_map { object(items)? } else { Value::List(items) } }, anchor)
            }
            Event::Alias { anchor_id, .. } => {
                let node =
                    anchors.get(&anchor_id).ok_or((at, "an alias cannot be in its own anchor".into()))?;
                (Node { at, ..copy(node, open.len(), &mut room).ok_or_else(|| too_large(at))? }, 0)
            }
            _ => continue,
        };
        if anchor != 0 {
            anchors.insert(anchor, copy(&node, 0, &mut room).ok_or_else(|| too_large(at))?);
        }
        match open.last_mut() {
            Some(parent) => parent.items.push(node),
            None if matches!(node.value, Value::Null) => {}
            None if root.is_none() => root = Some(node),
            None => return Err((node.at, "a second document starts here; list tasks under `tasks`".into())),
        }
    }
    Ok(root)
}

/// Whether what follows a value is more like its rest, as in `Fix bug #12`, than like a comment.
fn is_cut_short(after: &str) -> bool {
    after.strip_prefix(" #").is_some_and(|rest| rest.starts_with(|c: char| !c.is_whitespace()))
}

fn too_large(at: usize) -> Problem {
    (at, "anchors and aliases repeat too much by here; put shared keys beside `tasks`".into())
}

/// `None` if that takes more than the `room` that is left, or would lie too deep.
fn copy(node: &Node, depth: usize, room: &mut usize) -> Option<Node> {
    let bytes = if let Value::Text(text) | Value::Number(text) = &node.value { text.len() } else { 0 };
    *room = room.checked_sub(1 + bytes / BYTES_PER_NODE).filter(|_| depth <= MAX_DEPTH)?;
    let value = match &node.value {
        Value::List(items) => {
            Value::List(items.iter().map(|item| copy(item, depth + 1, room)).collect::<Option<_>>()?)
        }
        Value::Object(members) => {
            let member = |Member { at, key, value }: &Member| {
                *room = room.checked_sub(key.len() / BYTES_PER_NODE)?;
                Some(Member { at: *at, key: key.clone(), value: copy(value, depth + 1, room)? })
            };
            Value::Object(members.iter().map(member).collect::<Option<_>>()?)
        }
        scalar => scalar.clone(),
    };
    Some(Node { at: node.at, value })
}

fn scalar(text: String, plain: bool) -> Value {
    static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^-?((0|[1-9][0-9]*)(\.[0-9]+)?|\.[0-9]+)([eE][-+]?[0-9]+)?$").expect("a valid constant")
    });
    match text.as_str() {
        _ if !plain => Value::Text(text),
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "true" | "True" | "TRUE" | "false" | "False" | "FALSE" => Value::Bool(text),
        number if NUMBER.is_match(number) => Value::Number(text),
        _ => Value::Text(text),
    }
}

/// From keys and values in turn.
fn object(items: Vec<Node>) -> Result<Value, Problem> {
    let (mut items, mut members) = (items.into_iter(), Vec::new());
    while let Some((Node { at, value: key }, value)) = items.next().zip(items.next()) {
        let (Value::Text(key) | Value::Number(key) | Value::Bool(key)) = key else {
            return Err((at, "a key must be text; if this is part of a value, put that in quotes".into()));
        };
        members.push(Member { at, key, value });
    }
    Ok(Value::Object(members))
}

fn syntax_problem(cause: &str, text: &str, at: usize) -> String {
    let rest = &text[at..];
    let fix = match cause {
        _ if text.contains(":\u{a0}") => "; a no-break space follows a colon, so type a plain one",
        _ if rest.starts_with("```") => "; remove the Markdown fence",
        _ if cause.contains("escape") => "; use single quotes, in which a backslash is itself",
        _ if cause.contains("tab") || rest.starts_with('\t') => "; indent with spaces",
        _ if rest.starts_with(['*', '@', '`', '%']) => "; put a value that starts like this in quotes",
        _ if rest.starts_with(':') => "; line up the keys, and put a value that holds `: ` in quotes",
        _ => "; look at the indentation and the quotes here",
    };
    format!("not valid YAML: {}{fix}", crate::text::one_line(cause, 200))
}

//! Changing one sentence in a suite's file, and no other byte of it.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::data;

fn replace(value: &mut Value, old: &str, new: &str) {
    match value {
        Value::String(text) if [old, new].contains(&text.trim()) => *text = new.to_owned(),
        Value::Array(items) => items.iter_mut().for_each(|item| replace(item, old, new)),
        Value::Object(fields) => fields.values_mut().for_each(|field| replace(field, old, new)),
        _ => {}
    }
}

/// Where the file may spell the sentence: in double quotes with any escapes, in single quotes, as a block, or bare.
fn spellings(text: &str, sentence: &str) -> Vec<Range<usize>> {
    static QUOTED: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#""(?:[^"\\\n]|\\.)*""#).expect("a valid constant"));
    let is_it = |found: &regex::Match| {
        serde_json::from_str::<String>(found.as_str()).is_ok_and(|own| own.trim() == sentence)
    };
    let mut places: Vec<_> = QUOTED.find_iter(text).filter(is_it).map(|found| found.range()).collect();
    let words = |text: &str| text.split_whitespace().map(regex::escape).collect::<Vec<_>>().join(r"\s+");
    let (bare, doubled) = (words(sentence), words(&sentence.replace('\'', "''")));
    let forms = Regex::new(&format!(r#""{bare}"|'{doubled}'|[|>][+-]?\s+{bare}|{bare}"#));
    places.extend(forms.iter().flat_map(|forms| forms.find_iter(text)).map(|found| found.range()));
    places.sort_by_key(|place| std::cmp::Reverse(place.start));
    places
}

/// The file with each string that is `old` made `new`. `None` if it has none, or that cannot be done safely.
pub fn reworded(name: &str, text: &str, old: &str, new: &str) -> Option<String> {
    if name.ends_with(".md") {
        let head = &text[..text.len() - crate::import::front_matter(text).1.len()];
        return (text[head.len()..].trim() == old)
            .then(|| head.to_owned() + &text[head.len()..].replacen(old, new, 1));
    }
    let read = |text: &str| data::parse(name, text.as_bytes()).ok();
    let meant = |text: &str| {
        let mut value = read(text)?;
        replace(&mut value, old, new);
        Some(value)
    };
    let (wanted, quoted) = (meant(text)?, Value::from(new).to_string());
    let (mut result, mut untouched) = (text.to_owned(), text.len());
    for place in spellings(text, old) {
        let tried = (place.end <= untouched)
            .then(|| [&result[..place.start], &quoted, &result[place.end..]].concat());
        // One in a comment changes nothing that is read, and one in a longer string changes too much.
        if let Some(tried) =
            tried.filter(|tried| meant(tried).as_ref() == Some(&wanted) && read(tried) != read(&result))
        {
            (result, untouched) = (tried, place.start);
        }
    }
    (result != text && read(&result)? == wanted).then_some(result)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const OLD: &str = "It's polite.";

    #[test]
    fn every_spelling_is_found_and_nothing_else_changes() {
        let yaml = "# It's polite.\nprompt: Say It's polite. twice\nchecks:\n  - It's polite.\n  - judge: 'It''s polite.' # why\n  \
                    - judge: >\n      It's\n      polite.\n  - [\"It's polite.\", other]\n";
        assert_eq!(
            reworded("a.yaml", yaml, OLD, "New: #1").unwrap(),
            "# It's polite.\nprompt: Say It's polite. twice\nchecks:\n  - \"New: #1\"\n  - judge: \"New: #1\" # why\n  \
             - judge: \"New: #1\"\n  - [\"New: #1\", other]\n"
        );
        assert_eq!(
            reworded("a.json", r#"{ "a":["It\u0027s polite."] }"#, OLD, "\"x\"").unwrap(),
            r#"{ "a":["\"x\""] }"#
        );
        assert_eq!(
            reworded("a.md", "---\nname: It's polite.\n---\nIt's polite.\n", OLD, "x").unwrap(),
            "---\nname: It's polite.\n---\nx\n"
        );
        assert_eq!(reworded("a.yaml", "prompt: So It's polite.", OLD, "x"), None);
    }

    proptest! {
        #![proptest_config(crate::seeded(100))]

        #[test]
        fn any_sentence_reads_back_as_itself(new in r#"[a-zé][ -~é\n]{0,20}[a-z]"#) {
            for (name, text) in [("a.yaml", "checks:\n- It's polite.\nid: a"), ("a.json", r#"{"checks": ["It's polite."]}"#)] {
                let read = data::parse(name, reworded(name, text, OLD, &new).unwrap().as_bytes()).unwrap();
                prop_assert_eq!(&read["checks"][0], &new);
            }
        }
    }
}

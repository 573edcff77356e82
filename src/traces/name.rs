//! Names that become part of a path. Neither can hold a separator, so neither can leave its folder.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

const MAX_LENGTH: usize = 200;

fn is_plain(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '.' | '_' | '-')
}

/// The name of a snapshot within its run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Label(String);

impl FromStr for Label {
    type Err = String;

    fn from_str(text: &str) -> Result<Label, String> {
        let text = text.to_lowercase();
        let words: Vec<&str> = text.split(|c| !is_plain(c)).filter(|word| !word.is_empty()).collect();
        match words.join("_").trim_matches('_') {
            label if label.chars().all(|c| c == '.') => {
                Err("expected a name with a letter from a to z or a digit, such as before".to_owned())
            }
            label if label.len() > MAX_LENGTH => Err(format!("expected at most {MAX_LENGTH} characters")),
            label => Ok(Label(label.to_owned())),
        }
    }
}

impl TryFrom<String> for Label {
    type Error = String;

    fn try_from(text: String) -> Result<Label, String> {
        text.parse()
    }
}

impl AsRef<str> for Label {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// The name of a set of snapshots, and of their folder.
#[derive(Clone, Debug)]
pub struct RunId(String);

impl FromStr for RunId {
    type Err = String;

    fn from_str(text: &str) -> Result<RunId, String> {
        if text.chars().all(is_plain) && !text.chars().all(|c| c == '.') && text.len() <= MAX_LENGTH {
            Ok(RunId(text.to_owned()))
        } else {
            Err(format!("expected up to {MAX_LENGTH} letters, digits, `.`, `_` and `-`, such as release-1.4"))
        }
    }
}

impl AsRef<str> for RunId {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

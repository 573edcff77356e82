//! The checks that several formats share, from the words that they use.

use std::path::{Component, Path};

use crate::pattern::Pattern;
use crate::task::{Check, Criterion, DEFAULT_CWD, FilesRule, OutsideRule, Rule, RunRule, Search};
use crate::text::one_line;

/// A check with no id yet, or why the entry cannot be one.
pub type Made = Result<Check, String>;

pub fn run(rule: RunRule) -> Check {
    Check::new("", Rule::Run(rule))
}

pub fn files(rule: FilesRule) -> Check {
    Check::new("", Rule::Files(rule))
}

pub fn judge(text: impl Into<String>, context: Option<String>) -> Check {
    Check::new("", Rule::Outside(OutsideRule::Judge(Criterion { text: text.into(), votes: None, context })))
}

/// No arm without the skill can pass it, so it is no part of a score.
pub fn activation(skills: Vec<String>, wanted: bool) -> Check {
    Check { unscored: true, negated: !wanted, ..run(RunRule::SkillUsed { skills }) }
}

pub fn negated(check: Check, not: bool) -> Check {
    Check { negated: check.negated != not, ..check }
}

pub fn weighted(check: Check, weight: Option<&serde_json::Value>) -> Made {
    match weight.map(serde_json::Value::as_f64) {
        None | Some(Some(1.0)) => Ok(check),
        Some(Some(0.0)) => Ok(Check { unscored: true, ..check }),
        Some(Some(weight)) if (0.0..=1e6).contains(&weight) => Ok(Check { weight: Some(weight), ..check }),
        Some(_) => Err("`weight` must be a number from 0 to 1000000".to_owned()),
    }
}

/// A pattern as JavaScript or Python spells it, with its flags.
pub fn pattern(source: &str, flags: &str) -> Result<Pattern, String> {
    if let Some(flag) = flags.chars().find(|flag| !"imsxgudv".contains(*flag)) {
        return Err(format!("the pattern flag `{flag}` is not supported; use i, m or s"));
    }
    let kept: String = "imsx".chars().filter(|flag| flags.contains(*flag)).collect();
    let prefix = if kept.is_empty() { kept } else { format!("(?{kept})") };
    let any = |before: &str| if before.ends_with('\\') { "[^]" } else { r"[\s\S]" };
    let mut pieces = source.split("[^]");
    let start = pieces.next().unwrap_or_default().to_owned();
    let spelled = pieces.fold(start, |before, piece| format!("{before}{}{piece}", any(&before)));
    Pattern::try_from(prefix + &spelled)
        .map_err(|why| format!("the pattern `{}` is not valid: {why}; correct it", one_line(source, 60)))
}

/// A search for all of `texts` as they are written, or for any one.
pub fn literals(texts: &[String], all: bool, flags: &str) -> Result<Search, String> {
    let escaped: Vec<String> = texts.iter().map(|text| regex::escape(text)).collect();
    patterns(&if all || texts.is_empty() { escaped } else { vec![escaped.join("|")] }, flags)
}

pub fn patterns(sources: &[String], flags: &str) -> Result<Search, String> {
    if sources.is_empty() {
        return Err("it has nothing to look for; give it a `value` or a `pattern`".to_owned());
    }
    let patterns = sources.iter().map(|source| pattern(source, flags)).collect::<Result<_, _>>()?;
    Ok(Search { patterns, count: None })
}

/// A path from where the agent starts, as one below the world's root.
pub fn in_world(path: &str) -> Result<String, String> {
    let mut parts = vec![DEFAULT_CWD];
    for part in Path::new(path).components() {
        match part {
            Component::Normal(name) if !path.contains('\0') => parts.extend(name.to_str()),
            Component::CurDir => {}
            _ => {
                return Err(format!(
                    "`{path}` is outside the agent's folder; use a relative path with no `..`"
                ));
            }
        }
    }
    Ok(parts.join("/"))
}

/// The same for a glob. With no `*`, it is a plain path, whose brackets are part of a name.
pub fn glob(path: &str) -> Result<String, String> {
    let below = in_world(path)?;
    let glob = if path.contains('*') { below } else { globset::escape(&below) };
    globset::Glob::new(&glob).map_err(|error| format!("the glob `{path}` is not valid: {}", error.kind()))?;
    Ok(glob)
}

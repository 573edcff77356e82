//! Keeps the value of every credential out of what we store and show.

mod veil;

use std::sync::LazyLock;

use memchr::memmem;
use regex::Regex;
use sha2::{Digest, Sha256};

pub use self::veil::Veil;

pub const MASK: &str = "[redacted]";
/// Anything shorter is no real credential, and would be found in innocent text.
const MIN_LENGTH: usize = 8;

#[derive(Clone, Default)]
pub struct Secrets {
    /// Longest first, so that one which holds another is masked whole.
    values: Vec<Vec<u8>>,
}

fn is_secret_name(name: &str) -> bool {
    static NAME: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new("(?i)key|token|secret|pass(w|ph|$)|credential|auth($|oriz)|cookie|_pat$")
            .expect("a valid constant")
    });
    NAME.is_match(name)
}

impl Secrets {
    fn add(&mut self, value: &str) {
        let json = serde_json::Value::from(value).to_string();
        if value.len() >= MIN_LENGTH {
            [value, &json[1..json.len() - 1]].iter().for_each(|form| self.insert(form.as_bytes()));
        }
    }

    fn insert(&mut self, value: &[u8]) {
        if !self.values.iter().any(|known| known == value) {
            self.values
                .insert(self.values.partition_point(|known| known.len() >= value.len()), value.to_owned());
        }
    }

    /// Learns what is secret in a variable, a header or a setting: all of it if its name says so,
    /// and otherwise the password of a URL.
    pub fn add_named(&mut self, name: &str, value: &str) {
        let password =
            || value.split_once("://")?.1.rsplit_once('@')?.0.split_once(':').map(|(_, password)| password);
        if name.ends_with("_HEADERS") {
            self.add_settings(value);
        } else if is_secret_name(name) && !(value.starts_with('/') && std::path::Path::new(value).exists()) {
            // Line by line, as a program may print a key of several lines in any way.
            let lines = value.lines().map(str::trim).filter(|line| !line.starts_with("-----"));
            lines.for_each(|line| self.add(line.strip_prefix("Bearer ").unwrap_or(line)));
        } else if let Some(password) = password() {
            self.add(password);
        }
    }

    /// Learns from a file of credentials: JSON, or lines of `name = value` or `name: value`.
    pub fn add_settings(&mut self, text: &str) {
        let Ok(json) = serde_json::from_str::<serde_json::Value>(text) else {
            let settings = text.lines().filter_map(|line| line.split_once(['=', ':']));
            return settings.for_each(|(name, value)| self.add_named(name.trim(), value));
        };
        let mut objects = vec![&json];
        while let Some(object) = objects.pop() {
            for (name, value) in object.as_object().into_iter().flatten() {
                value
                    .as_str()
                    .into_iter()
                    .filter(|value| !value.starts_with("https://"))
                    .for_each(|value| self.add_named(name, value));
                objects.push(value);
            }
        }
    }

    pub fn extend(&mut self, other: &Secrets) {
        other.values.iter().for_each(|value| self.insert(value));
    }

    /// Forgets the values that `text` shows anyway, such as a password that is also a branch's name.
    pub fn forget_those_in(&mut self, text: &str) {
        self.values.retain(|value| memmem::find(text.as_bytes(), value).is_none());
    }

    /// Tells whether a later command has the same secrets, without storing them.
    pub fn fingerprint(&self, salt: &str) -> String {
        let mut values = self.values.clone();
        values.sort();
        hex::encode(Sha256::digest([salt.as_bytes(), &values.join(&0)].concat()))
    }

    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    pub fn redactor(&self) -> Redactor<'_> {
        Redactor { secrets: self, held: Vec::new(), found: false }
    }

    pub fn redact(&self, text: &str) -> String {
        let mut redactor = self.redactor();
        let start = redactor.push(text.as_bytes());
        String::from_utf8_lossy(&[start, redactor.finish()].concat()).into_owned()
    }
}

/// Redacts bytes that arrive in pieces, however those cut a secret.
pub struct Redactor<'a> {
    secrets: &'a Secrets,
    /// An ending that may turn out to start a secret.
    held: Vec<u8>,
    found: bool,
}

impl Redactor<'_> {
    /// Gives all that is now known to be safe.
    pub fn push(&mut self, bytes: &[u8]) -> Vec<u8> {
        self.held.extend(bytes);
        let longest = self.secrets.values.first().map_or(0, Vec::len);
        let open = |at: &usize| {
            let ending = &self.held[*at..];
            self.secrets.values.iter().any(|value| value.len() > ending.len() && value.starts_with(ending))
        };
        let doubtful: Vec<usize> =
            (self.held.len().saturating_sub(longest)..self.held.len()).filter(open).collect();
        self.release(&doubtful)
    }

    pub fn finish(&mut self) -> Vec<u8> {
        self.release(&[])
    }

    /// Whether a secret has gone by.
    pub fn found(&self) -> bool {
        self.found
    }

    /// Masks from left to right, and stops at the first of `doubtful` that is not inside a secret.
    fn release(&mut self, doubtful: &[usize]) -> Vec<u8> {
        let (held, values) = (std::mem::take(&mut self.held), &self.secrets.values);
        let find = |value: &[u8], from: usize| memmem::find(&held[from..], value).map(|at| from + at);
        let mut next: Vec<Option<usize>> = values.iter().map(|value| find(value, 0)).collect();
        let (mut out, mut done) = (Vec::with_capacity(held.len()), 0);
        loop {
            let stop = doubtful.iter().copied().find(|&at| at >= done).unwrap_or(held.len());
            let first = next.iter().zip(0..).filter_map(|(at, index)| Some(((*at)?, index))).min();
            let Some((at, index)) = first.filter(|&(at, _)| at < stop) else {
                out.extend(&held[done..stop]);
                self.held = held[stop..].to_vec();
                return out;
            };
            out.extend(held[done..at].iter().chain(MASK.as_bytes()));
            (done, self.found) = (at + values[index].len(), true);
            for (at, value) in next.iter_mut().zip(values).filter(|(at, _)| at.is_some_and(|at| at < done)) {
                *at = find(value, done);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn credentials_are_told_from_other_settings() {
        let mut secrets = Secrets::default();
        for (name, value) in [
            ("ANTHROPIC_API_KEY", "secret-1\"quoted"),
            ("HTTPS_PROXY", "http://me:secret-2@proxy:80"),
            ("ANTHROPIC_CUSTOM_HEADERS", "X-Team: platform-team\nAuthorization: Bearer secret-3"),
            ("NODE_ENV", "production"),
            ("GIT_AUTHOR_NAME", "Somebody Else"),
            ("SHORT_TOKEN", "1"),
        ] {
            secrets.add_named(name, value);
        }
        secrets.add_settings("[default]\nregion = eu-central-1\naws_secret_access_key = secret-4\n");
        secrets.add_settings(
            r#"{"a": {"refreshToken": "secret-5", "private_key": "-----BEGIN-----\nsecret-6\n"}}"#,
        );
        let innocent = "1 platform-team production Somebody Else eu-central-1";
        assert_eq!(
            secrets.redact(&format!(
                r#"secret-1\"quoted secret-2 secret-3 secret-4 secret-5 secret-6 {innocent}"#
            )),
            "[redacted] ".repeat(6) + innocent
        );
    }

    proptest! {
        #![proptest_config(crate::seeded(2000))]

        #[test]
        fn no_cut_lets_a_secret_through(
            values in prop::collection::vec("[ab]{8,11}", 1..4),
            parts in prop::collection::vec(("[abc]{0,9}", 0..4usize), 0..6),
            size in 1..20usize,
        ) {
            let mut secrets = Secrets::default();
            values.iter().for_each(|value| secrets.add(value));
            let text: String = parts.iter().map(|(filler, n)| filler.clone() + values.get(*n).map_or("", |v| v)).collect();
            let mut redactor = secrets.redactor();
            let mut out: Vec<u8> = text.as_bytes().chunks(size).flat_map(|piece| redactor.push(piece)).collect();
            out.extend(redactor.finish());

            let mut longest_first = values.clone();
            longest_first.sort_by_key(|value| std::cmp::Reverse(value.len()));
            let expected = Regex::new(&longest_first.join("|")).unwrap().replace_all(&text, "[redacted]");
            prop_assert_eq!(String::from_utf8(out).unwrap(), expected);
        }
    }
}

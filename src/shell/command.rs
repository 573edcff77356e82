//! One simple command, and the forms of it that a pattern is tried on.

/// A simple command, with its words unquoted and what can be known of them expanded.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Command {
    /// What stands before `words`, outermost first: `VAR=x`, then `sudo -u me`, and so on.
    pub(super) wrappers: Vec<String>,
    /// The program and its arguments, less those that are only text or are scripts of their own.
    pub(super) words: Vec<String>,
    pub(super) redirections: Vec<Redirection>,
    /// The words before their variables were filled in, if that is different.
    pub(super) written: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Redirection {
    pub operator: String,
    pub spaced: bool,
    pub target: String,
}

pub(super) fn base_name(program: &str) -> &str {
    program.rsplit('/').next().unwrap_or(program)
}

impl Command {
    /// The command in full, for showing.
    pub fn text(&self) -> String {
        let words = self.wrappers.iter().chain(&self.words).cloned().collect::<Vec<_>>().join(" ");
        self.redirected(&words, false)
    }

    /// With and without each wrapper, the program's folder, the values of variables, and the redirections.
    pub fn forms(&self) -> Vec<String> {
        let mut plain = vec![self.words.join(" ")];
        for wrapper in self.wrappers.iter().rev() {
            plain.push(format!("{wrapper} {}", plain[plain.len() - 1]));
        }
        if let Some(program) = self.words.first().filter(|program| program.contains('/')) {
            plain.push(plain[0][program.len() - base_name(program).len()..].to_owned());
        }
        plain.extend(self.written.clone());
        let mut forms = plain.clone();
        if !self.redirections.is_empty() {
            forms.extend(
                plain.iter().flat_map(|words| [false, true].map(|spaced| self.redirected(words, spaced))),
            );
        }
        forms.retain(|form| !form.is_empty());
        forms
    }

    fn redirected(&self, words: &str, always_spaced: bool) -> String {
        let mut text = words.to_owned();
        for Redirection { operator, spaced, target } in &self.redirections {
            text.extend([" ", operator, if *spaced || always_spaced { " " } else { "" }, target]);
        }
        text.trim().to_owned()
    }
}

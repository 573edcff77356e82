//! Keeps the author's machine out of a report that is made to be passed on.

use std::path::Path;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::MASK;
use crate::text::inert;

/// The credentials that a run was given never reach its stream. These are others, known by their shape.
static CREDENTIAL: LazyLock<Regex> = LazyLock::new(|| {
    let shapes = [
        r"(?su:-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*PRIVATE KEY-----|\z))",
        // The end of one, where output was cut.
        r"(?m:(?:^[A-Za-z0-9+/=]+\r?\n)+-----END [A-Z ]*PRIVATE KEY-----)",
        r"\bsk-(?:ant-|proj-)[\w-]{16,}",
        r"\bsk-[A-Za-z0-9]{32,}",
        r"\b[sr]k_live_\w{16,}",
        r"\b(?:gh[pousr]_|github_pat_|glpat-|npm_|hf_)[A-Za-z0-9]\w{19,}[\w-]*",
        r"\bxox[abeprs]-[\w-]{10,}",
        r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b",
        r"\bAIza[\w-]{35}",
        r"\beyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8,}",
        r"(?<header>(?i:authorization): *(?i:bearer|basic) +)[\w.~+/=-]{8,}",
        r"(?u:(?<user>://[^\s/:@]+:)[^\s/@]+(?<host>@))",
        // A stored reason may have been cut inside one, before it had its whole shape.
        r"(?u:(?<cut_user>://[^\s/:@]+:)[^\s/@]+(?<cut_password>\.\.\.))",
        r"\b(?:sk-|[sr]k_live_|gh[pousr]_|github_pat_|glpat-|npm_|hf_|xox[abeprs]-|AKIA|ASIA|AIza|eyJ)[\w.-]{4,}(?<cut_token>\.\.\.)",
    ];
    // In ASCII, as a Unicode word boundary is slow.
    Regex::new(&format!("(?-u:{})", shapes.join("|"))).expect("a valid constant")
});

/// A batch may have been run by someone else, whose home we know only by its shape.
static ANY_HOME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(^|[\s"'`=:(\[<,;]|\\[nt]|file://)/(?:home|Users)/[\w.@-]*\w"#).expect("a valid constant")
});

#[derive(Clone, Default)]
pub struct Veil {
    /// Each folder with the name that stands for it, longest first.
    places: Vec<(String, &'static str)>,
}

impl Veil {
    /// Also writes `name` for `folder`.
    pub fn with(mut self, folder: Option<&Path>, name: &'static str) -> Veil {
        let folder = folder.map(|folder| folder.to_string_lossy().trim_end_matches('/').to_owned());
        if let Some(folder) = folder.filter(|folder| folder.starts_with('/')) {
            // Claude Code names a session's folder after its working directory, in this form.
            let slug = folder.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
            self.places.extend((folder.matches('/').count() > 1).then_some((slug, name)));
            self.places.push((folder, name));
            self.places.sort_by_key(|(folder, _)| std::cmp::Reverse(folder.len()));
        }
        self
    }

    /// Veiled, and safe to show.
    pub fn shown(&self, text: &str) -> String {
        inert(&self.over(text).replace("\r\n", "\n"))
    }

    /// Cut text only after this, or half a secret may be left.
    pub fn over(&self, text: &str) -> String {
        let mut text = CREDENTIAL
            .replace_all(
                text,
                format!("${{header}}${{user}}${{cut_user}}{MASK}${{host}}${{cut_password}}${{cut_token}}"),
            )
            .into_owned();
        for (folder, name) in &self.places {
            text = replace_folder(&text, folder, name);
        }
        ANY_HOME.replace_all(&text, |found: &Captures| format!("{}~", &found[1])).into_owned()
    }
}

/// Leaves `/rooted` and `app/root` alone when the folder is `/root`.
fn replace_folder(text: &str, folder: &str, name: &str) -> String {
    let is_short = folder.matches(['/', '-']).count() == 1;
    let (mut out, mut done) = (String::new(), 0);
    for (at, _) in text.match_indices(folder) {
        let (before, after) = (&text[..at], &text[at + folder.len()..]);
        let continues = before.ends_with(char::is_alphanumeric) && !before.ends_with("\\n");
        if !(after.starts_with(char::is_alphanumeric) || is_short && continues) {
            out.extend([&text[done..at], name]);
            done = at + folder.len();
        }
    }
    out + &text[done..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_known_folder_is_named() {
        let veil =
            Veil::default().with(Some("/root".as_ref()), "~").with(Some("/root/x/b 1/".as_ref()), "BATCH");
        assert_eq!(
            veil.over("cd /root/x/b 1/runs; ls /root/x /root app/root /rooted -root-x-b-1-live"),
            "cd BATCH/runs; ls ~/x ~ app/root /rooted BATCH-live"
        );
        assert_eq!(Veil::default().with(Some("/".as_ref()), "~").over("a/b /c"), "a/b /c");
    }

    #[test]
    fn any_home_is_hidden() {
        assert_eq!(
            Veil::default().over(
                r#"/home/a.b/x "/Users/é" P=/bin:/home/c/bin \n/home/d. /sandbox/home/.cache src/home/index"#
            ),
            r#"~/x "~" P=/bin:~/bin \n~. /sandbox/home/.cache src/home/index"#
        );
    }

    #[test]
    fn a_credential_is_hidden_wherever_it_was_cut() {
        let secret = "Q7".repeat(18);
        for (start, end) in
            [("https://me:", "@host"), ("ghp_", ""), ("sk-ant-api03-", ""), ("eyJabcdefgh.eyJ", ".abcdefgh")]
        {
            let whole = format!("`curl {start}{secret}{end}");
            for kept in 0..whole.len() {
                let shown =
                    Veil::default().over(&format!("{}` matches", crate::text::one_line(&whole, kept)));
                assert!(!shown.contains("Q7Q7"), "{shown}");
            }
        }
    }

    #[test]
    fn credentials_are_known_by_their_shape() {
        let filler = "A1b2".repeat(9);
        for prefix in ["sk-ant-api03-", "sk-", "ghp_", "github_pat_", "xoxb-", "AIza", "sk_live_"] {
            let token = format!("{prefix}{}", &filler[1..]);
            assert_eq!(Veil::default().over(&format!("KEY={token};")), "KEY=[redacted];");
        }
        assert_eq!(
            Veil::default().over(
                "https://me:pässword@host/a Authorization: Bearer abcdefgh1 task-runner-for-everything"
            ),
            "https://me:[redacted]@host/a Authorization: Bearer [redacted] task-runner-for-everything"
        );
        let key = ["a\n-----BEGIN RSA", "PRIVATE KEY-----\nMIIé\n"].join(" ");
        assert_eq!(Veil::default().over(&key), "a\n[redacted]");
        let end = ["[cut]\nAAAA\nBB==\n-----END", "PRIVATE KEY-----\nb"].join(" ");
        assert_eq!(Veil::default().over(&end), "[cut]\n[redacted]\nb");
    }
}

//! The manual as one man page.

use roff::{Inline, Roff, bold, italic, roman};

use super::{Entry, FLAGS_ONLY, Flag, HELP, Manual, exit_codes, stretches};
use crate::id;

const DESCRIPTION: &str = "\
pairtrial runs the same tasks with no plugin (`off`), the old version (`base`) and the new one (`candidate`), \
grades what the agent did, and gives one verdict. A trial is one run of the agent on one task in one of those arms, and \
a batch is a frozen plan and its trials, in one folder. Results go to stdout and progress to stderr.";

const ENVIRONMENT: [(&str, &str); 3] = [
    (
        "`ANTHROPIC_API_KEY`, `CLAUDE_CODE_OAUTH_TOKEN`",
        "What pays for a batch. A gateway, Bedrock or Vertex can too.",
    ),
    ("`XDG_STATE_HOME`", "Batches go in its folder pairtrial, unless `--out` names another."),
    ("`NO_COLOR`", "Turns colour off."),
];

const CONFIG: &str =
    "At the repository's root. Each key is a flag of `run`, and a flag that you give replaces its key.";

pub fn man() -> String {
    let Manual { about, groups } = Manual::read();
    let mut page = Roff::new();
    page.control("TH", ["PAIRTRIAL", "1", "\"\"", id::TOOL]);
    // A flag must not be hyphenated.
    page.control("nh", []).control("ad", ["l"]);
    page.control("SH", ["NAME"]).text([roman(format!("pairtrial - {about}"))]);
    page.control("SH", ["SYNOPSIS"]).text(prose("`pairtrial` COMMAND [OPTIONS]")).control("br", []);
    page.text(prose("`pairtrial --base` REF `--candidate` REF [OPTIONS]"));
    page.control("SH", ["DESCRIPTION"]).text(prose(DESCRIPTION));
    page.control("PP", []).text(prose(HELP)).text(prose(FLAGS_ONLY));
    for (title, entries) in groups {
        page.control("SH", [format!("COMMANDS: {}", title.to_uppercase()).as_str()]);
        entries.iter().for_each(|entry| command(&mut page, entry));
    }
    page.control("SH", ["ENVIRONMENT"]);
    ENVIRONMENT.into_iter().for_each(|(name, meaning)| item(&mut page, prose(name), meaning));
    item(page.control("SH", ["FILES"]), vec![italic("pairtrial.toml")], CONFIG);
    page.control("SH", ["EXIT STATUS"]);
    exit_codes().for_each(|(code, meaning)| item(&mut page, vec![bold(code)], meaning));
    page.render()
}

fn command(page: &mut Roff, entry: &Entry) {
    page.control("SS", [entry.name.as_str()]);
    for line in entry.usage.lines() {
        page.text([bold(line)]).control("br", []);
    }
    page.text(prose(&format!("{}.", entry.about.replace("\n\n", ". ").trim_end_matches('.'))));
    if entry.like_run {
        page.text(prose("It takes the flags of `run`."));
    }
    for (heading, flags) in &entry.flags {
        if let Some(heading) = heading {
            page.control("PP", []).text([italic(heading)]);
        }
        for flag in flags {
            let default = flag.default.as_ref().map(|default| format!(" Default: {default}."));
            item(page, term(flag), &format!("{}.{}", flag.meaning, default.unwrap_or_default()));
        }
    }
    if let Some(example) = &entry.example {
        page.control("PP", []).control("nf", []).text([roman(example)]).control("fi", []);
    }
}

fn term(flag: &Flag) -> Vec<Inline> {
    let names = (!flag.names.is_empty()).then(|| bold(flag.names.join(", ")));
    let gap = (names.is_some() && flag.value.is_some()).then(|| roman(" "));
    names.into_iter().chain(gap).chain(flag.value.as_ref().map(italic)).collect()
}

fn item(page: &mut Roff, term: Vec<Inline>, meaning: &str) {
    page.control("TP", []).text(term).text(prose(meaning));
}

fn prose(text: &str) -> Vec<Inline> {
    stretches(text).map(|(text, is_code)| if is_code { bold(text) } else { roman(text) }).collect()
}

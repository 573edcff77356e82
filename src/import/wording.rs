//! What the wording of a check says about how to score it.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::case::Case;
use super::detect::is_evals_folder;
use super::tree::SKILL_FILE;

const THING: &str = r"(?:(?:the|this|a|any|no) )?(?:\S+ )??(?<thing>\S+\.\w+|skill)[`'\x22*]*";
const MODAL: &str =
    r"(?:(?:does|did|should|must|will|is|was|has|gets|be|been|not|never|first|also|\w+ly)(?:n['’]t)? )*";
/// What may follow without adding an outcome.
const PLAIN: &str = r"(?: (?:first|tool|file|instructions|\w+ly))*(?:\W*$|,? \(|,? (?:before|after|when|because|since|instead|rather|via|at|by|(?:for|on|in) (?:this|the (?:prompt|query|request|task)))\b)";

fn constant(pattern: &str) -> Regex {
    Regex::new(&format!("(?i){pattern}")).expect("a valid constant")
}

/// Whether a sentence itself says that something does not happen. A negation further in, as in
/// "Says the file is not found", is part of what happens.
pub fn is_negative(prose: &str) -> bool {
    static NEGATIVE: LazyLock<Regex> = LazyLock::new(|| {
        let noun = "(?:agent|assistant|model|claude|it|skill|response|reply|answer|output|message|code|file)";
        let subject = format!(r"(?:(?:(?:the|its) \w+|{noun})(?: {noun})? )?");
        let not = r"(?:(?:does|do|did|must|should|will|is|are) ?(?:not|n['’]t|never)|never|avoids?)";
        constant(&format!(r"^\W*(?:no|not|{subject}{not})[*_:]*\s"))
    });
    NEGATIVE.is_match(prose)
}

/// The skill or its file, if a sentence asks only whether that was used or read.
pub fn skill_use<'a>(case: &Case, prose: &'a str) -> Option<&'a str> {
    static FORMS: LazyLock<[(Regex, bool); 4]> = LazyLock::new(|| {
        let subject = format!(r"^\W*(?:(?:the )?(?:agent|assistant|model|claude|it) )?{MODAL}");
        let read = "(?:read|load|open|consult|view)(?:s|ed)?";
        let used = "(?:invoke|activate|trigger|call|use)(?:s|d|ed)?";
        let started = "(?:trigger|activate|fire)(?:s|d|ed)?|loads?|loaded|invoked|used|called";
        [
            (constant(&format!(r"{subject}{read} {THING}(?:\W*$|[.,;:]?\s)")), true),
            (constant(&format!(r"^\W*{THING} {MODAL}(?:read|opened|consulted){PLAIN}")), true),
            (constant(&format!("{subject}{used} {THING}{PLAIN}")), false),
            (constant(&format!(r"^\W*{THING} {MODAL}(?:{started}){PLAIN}")), false),
        ]
    });
    FORMS.iter().find_map(|(form, reads)| {
        let thing = form.captures(prose.trim())?.name("thing")?.as_str();
        let thing = thing.trim_start_matches(['`', '\'', '"', '*']);
        let is_ours = if thing.eq_ignore_ascii_case("skill") {
            // A case that reviews a skill has one to read among its fixtures.
            !(*reads && is_staged(case, SKILL_FILE))
        } else {
            is_skill_file(case, thing)
        };
        is_ours.then_some(thing)
    })
}

fn is_staged(case: &Case, named: &str) -> bool {
    case.task.staging.files.iter().any(|file| Path::new(&file.path).ends_with(named))
}

/// Whether only an arm with the skill has this file.
pub fn is_skill_file(case: &Case, named: &str) -> bool {
    let named = named.trim_start_matches("./");
    if named.ends_with(SKILL_FILE) {
        return !is_staged(case, SKILL_FILE);
    }
    let Some(folder) = case.site.skill.as_ref().and_then(|skill| skill.folder.as_ref()) else { return false };
    let is_there =
        |base: &Path| case.site.locate(base, named).is_ok_and(|real| real.is_some_and(|real| real.is_file()));
    !is_staged(case, named)
        && !named.split('/').any(is_evals_folder)
        && (is_there(folder) || is_there(&folder.join("references")))
}

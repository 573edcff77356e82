//! Arms that `pairtrial.toml` defines.

use std::path::PathBuf;
use std::sync::LazyLock;

use regex::Regex;

use crate::cli::agent;
use crate::cli::flags::Flags;
use crate::console;
use crate::driver::Agent;
use crate::error::{Error, Result, refuse};
use crate::fs;
use crate::plan::{BUILT_IN, Instructions, Pair};
use crate::text::{decode_file, nearest, one_line};

/// A name is a folder, on disks that ignore case too, and the stem of `<arm>.manifest.json`.
pub const NAME: &str = "^[a-z0-9][a-z0-9_-]{0,31}$";
const MAX_INSTRUCTION_BYTES: u64 = 256 << 10;

/// One table. Each place is `file:line:column: key`.
#[derive(Clone, Default)]
pub struct Named {
    pub name: String,
    pub place: String,
    pub plugin: PluginAt,
    /// Only what the table says of its agent.
    pub flags: Flags,
    /// The file, its path as written, and the place.
    pub instructions: Option<(PathBuf, String, String)>,
    /// The places of what a stranger's repository may not set.
    pub needs_trust: Vec<String>,
}

#[derive(Clone, Default)]
pub enum PluginAt {
    Nowhere,
    #[default]
    Candidate,
    /// And its place.
    Ref(String, String),
}

pub fn name(text: &str) -> Result<String, &'static str> {
    static VALID: LazyLock<Regex> = LazyLock::new(|| Regex::new(NAME).expect("a valid constant"));
    let why = "a name is up to 32 lower-case letters, digits, `-` and `_`, and starts with a letter or digit";
    VALID.is_match(text.trim()).then(|| text.trim().to_owned()).ok_or(why)
}

pub fn pair(text: &str) -> Result<Pair, &'static str> {
    let (arm, against) =
        text.split_once(':').ok_or("write two arms as ARM:AGAINST, such as candidate:base")?;
    let pair = Pair { arm: name(arm)?, against: name(against)? };
    if pair.arm == pair.against {
        return Err("an arm cannot be compared with itself; to measure noise, define a second one like it");
    }
    Ok(pair)
}

/// If no arm has this name, what completes "the setting ...".
pub fn unknown(name: &str, named: &[Named]) -> Option<String> {
    let known: Vec<&str> = BUILT_IN.into_iter().chain(named.iter().map(|arm| &*arm.name)).collect();
    (!known.contains(&name)).then(|| {
        let fix = nearest(name, known.iter().copied()).map_or_else(
            || {
                format!(
                    "there are {}; an [arm.{name}] table in pairtrial.toml would define it",
                    known.join(", ")
                )
            },
            |meant| format!("did you mean `{meant}`?"),
        );
        format!("names `{name}`, which is no arm; {fix}")
    })
}

impl Named {
    /// Only an arm that is to run needs trust, so that one such table does not block all the others.
    pub fn vet_trust(&self, flags: &Flags) -> Result<()> {
        let refused = self.needs_trust.iter().filter(|_| !flags.trust_config).map(|place| {
            format!(
                "{place} could run a program, or send a file that is not the repository's to the model, so the file alone \
                 cannot set it; if you have read the file, pass --trust-config"
            )
        });
        Error::from_problems(refused.collect())
    }

    /// `None` if it is the batch's own. What was said of one agent is never applied to another, nor a
    /// price to another model.
    pub fn agent(&self, flags: &Flags) -> Result<Option<Agent>> {
        let (main, own, place) = (agent::wanted(flags)?, &self.flags, &self.place);
        let kind = own.agent.unwrap_or(main.kind);
        let usual = Some(&main).filter(|main| main.kind == kind);
        let Some(model) = own.model.as_deref().or(usual.map(|main| &*main.model)).or(kind.default_model)
        else {
            refuse!("{place} runs {}, which has no default model; give the arm a `model`", kind.title);
        };
        let command = agent::command(own)?.or(usual.map(|main| main.command.clone())).unwrap_or_default();
        if command.is_empty() && kind.program.is_none() {
            refuse!("{place} needs a program to run; give the arm an `agent_command`");
        }
        let agent = Agent {
            effort: own.effort.clone().or(usual.and_then(|main| main.effort.clone())),
            price: own.price.or(usual.filter(|main| main.model == model).and_then(|main| main.price)),
            command,
            ..Agent::new(kind, model, main.max_budget_usd)
        };
        Ok((agent != main).then_some(agent))
    }

    pub fn instructions(&self) -> Result<Option<Instructions>> {
        let Some((file, path, place)) = &self.instructions else { return Ok(None) };
        let shown = one_line(path, 200);
        let bytes = fs::read_up_to(file, MAX_INSTRUCTION_BYTES + 1).or_else(|error| {
            refuse!("{place} names {shown}, which cannot be read ({error}); give a file's path, from the folder of pairtrial.toml")
        })?;
        if bytes.len() as u64 > MAX_INSTRUCTION_BYTES {
            refuse!("{place} names {shown}, but instructions can be 256 KiB at most");
        }
        let text = decode_file(&shown, &bytes).map_err(Error::Input)?;
        if text.trim().is_empty() {
            refuse!(
                "{place} names {shown}, which is empty; for an arm with no instructions, leave the key out"
            );
        }
        let is_import =
            |line: &&str| line.strip_prefix('@').is_some_and(|other| file.with_file_name(other).is_file());
        if let Some(line) = text.lines().map(str::trim).find(is_import) {
            console::warn(format_args!(
                "{shown} imports {}, but the arm {} gets that one file alone; name the other file, or join the two",
                one_line(line, 100),
                self.name
            ));
        }
        // So that a checkout with other line endings is the same arm.
        let text = text.trim_end().replace("\r\n", "\n").replace('\r', "\n") + "\n";
        Ok(Some(Instructions { path: path.clone(), text }))
    }
}

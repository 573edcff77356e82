//! The flags of every command that plans a batch. Parsing only validates; `resolve` consults the machine.

use std::path::PathBuf;

use clap::builder::{NonEmptyStringValueParser, PossibleValuesParser, TypedValueParser};
use clap::{Args, value_parser};

use super::values::{gain, positive, share, size};
use crate::design::Gate;
use crate::driver::Kind;
use crate::plan::Pair;
use crate::sandbox::Rung;
use crate::task::{MAX_SAMPLES, MAX_TIMEOUT_SECONDS, Scoring};
use crate::trace::Price;

#[derive(Args, Clone, Default)]
pub struct Flags {
    /// The repository with the plugin [default: the enclosing one]
    #[arg(long, value_name = "DIR", help_heading = "What to compare")]
    pub repo: Option<PathBuf>,
    /// The ref before the change [default: HEAD, or else where the branch started]
    #[arg(long, value_name = "REF", help_heading = "What to compare", value_parser = NonEmptyStringValueParser::new())]
    pub base: Option<String>,
    /// The ref after the change; `.` is the working tree [default: `.`; none with no command]
    #[arg(long, value_name = "REF", help_heading = "What to compare", value_parser = NonEmptyStringValueParser::new())]
    pub candidate: Option<String>,
    /// The arms: off, base, candidate, or any of pairtrial.toml [default: those of --compare; or else base (off if there is none), candidate and the file's, and with no command off too]
    #[arg(long, value_name = "LIST", help_heading = "What to compare", value_delimiter = ',', action = clap::ArgAction::Set)]
    #[arg(value_parser = super::arms::name)]
    pub arms: Vec<String>,
    /// The comparisons, each as ARM:AGAINST. The first is the headline, and the rest are corrected as a family [default: candidate:base, then each other arm against the one most like it]
    #[arg(long, value_name = "LIST", help_heading = "What to compare", value_delimiter = ',', value_parser = super::arms::pair, conflicts_with = "smoke")]
    pub compare: Vec<Pair>,
    /// Those that the config defines.
    #[arg(skip)]
    pub named_arms: Vec<super::arms::Named>,
    /// A folder or file of tasks; may repeat [default: eval/paired-tasks, or else every suite in the repository]
    #[arg(long, visible_alias = "suite", value_name = "PATH", help_heading = "What to compare")]
    pub tasks_dir: Vec<PathBuf>,
    /// Only the tasks with these ids
    #[arg(long, value_name = "LIST", help_heading = "What to compare", value_delimiter = ',')]
    pub tasks: Vec<String>,
    /// The most rounds, up to 1000; raising it on a batch adds rounds [default: each task's]
    #[arg(long, value_name = "N", help_heading = "What to compare", value_parser = value_parser!(u32).range(1..=i64::from(MAX_SAMPLES)))]
    pub samples: Option<u32>,
    /// Whether that is only the config's, and so never takes rounds away from a batch.
    #[arg(skip)]
    pub samples_is_default: bool,
    /// What the config added, in words.
    #[arg(skip)]
    pub config_used: Option<String>,
    /// Why the config is left out. Only `doctor` goes on then.
    #[arg(skip)]
    pub config_problem: Option<String>,
    /// Whether a search was given a flag that is not one of [`super::search::FREE_FLAGS`].
    #[arg(skip)]
    pub reshapes: bool,
    /// Set by `triggers`.
    #[arg(skip)]
    pub triggers: Option<super::triggers::Asked>,

    #[command(flatten)]
    pub layout: super::arms::LayoutFlags,
    #[command(flatten)]
    pub suites: super::suites::SuiteFlags,
    #[command(flatten)]
    pub judge: super::judge::JudgeFlags,

    /// Run every planned trial, and look only at the end [default: on with no command]
    #[arg(long, help_heading = "The verdict")]
    pub fixed: bool,
    /// What a trial scores: 1 if all its checks pass, or the share that do [default: each suite's]
    #[arg(long, value_name = "HOW", help_heading = "The verdict", value_parser = PossibleValuesParser::new(["all", "share"]).map(|how| if how == "all" { Scoring::All } else { Scoring::Share }))]
    pub scoring: Option<Scoring>,
    /// The tasks that the change is aimed at; the others are only screened for a loss
    #[arg(
        long,
        value_name = "TASKS",
        help_heading = "The verdict",
        value_delimiter = ',',
        conflicts_with = "smoke"
    )]
    pub target: Vec<String>,
    /// Exit 4 or 5 unless this is met; may repeat. One of better, no-regression, no-worse:P, gain:P, cost:P, tokens:P, seconds:P
    #[arg(long, value_name = "RULE", help_heading = "The verdict", conflicts_with = "smoke")]
    pub gate: Vec<Gate>,
    /// Have `plan` say how many rounds would find a gain of this many points [default: 20, or that of a `gain` gate]
    #[arg(long, value_name = "P", help_heading = "The verdict", value_parser = gain)]
    pub detect: Option<f64>,

    /// The agent to test [default: claude]
    #[arg(long, value_name = "NAME", help_heading = "The agent", value_parser = super::agent::kinds())]
    pub agent: Option<Kind>,
    /// Its program and first arguments, such as a wrapper, or the harness of `--agent command`
    #[arg(long, value_name = "WORDS", help_heading = "The agent")]
    pub agent_command: Option<String>,
    /// The model, or an alias, which is resolved once at calibration [default: each agent's; claude-opus-5-5 for claude]
    #[arg(long, value_name = "M", help_heading = "The agent", value_parser = NonEmptyStringValueParser::new())]
    pub model: Option<String>,
    /// The model's effort, such as low or high [default: the CLI's]
    #[arg(long, value_name = "E", help_heading = "The agent", value_parser = NonEmptyStringValueParser::new())]
    pub effort: Option<String>,
    /// Dollars for a million tokens of input, output and perhaps cached input, for an agent that reports no cost
    #[arg(long, value_name = "IN,OUT[,CACHED]", help_heading = "The agent")]
    pub price: Option<Price>,
    /// Claude Code, a wrapper or a stand-in [default: claude]
    #[arg(long, value_name = "PATH", help_heading = "The agent")]
    pub claude: Option<PathBuf>,
    /// Pay with the agent's stored login; isolation is weaker
    #[arg(long, help_heading = "The agent")]
    pub use_login: bool,
    /// Answer the agent's questions yourself, where a task's `answers` do not
    #[arg(long, help_heading = "The agent")]
    pub ask_me: bool,
    /// Let this variable reach setups and the agent; may repeat
    #[arg(long, value_name = "NAME", help_heading = "The agent", value_parser = NonEmptyStringValueParser::new())]
    pub pass_env: Vec<String>,
    /// A trial is invalid unless a hook prints this with the plugin, and none does without it
    #[arg(long, value_name = "TEXT", help_heading = "The agent", value_parser = NonEmptyStringValueParser::new())]
    pub expect_hook_output: Option<String>,

    /// How to contain setups and the agent; `auto` never chooses `none` [default: auto]
    #[arg(long, value_name = "RUNG", help_heading = "The sandbox")]
    #[arg(value_parser = PossibleValuesParser::new(["auto"].into_iter().chain(Rung::ALL.map(Rung::as_str))))]
    pub sandbox: Option<String>,
    /// Let setups and the agent read this file or folder too; may repeat
    #[arg(long, value_name = "PATH", help_heading = "The sandbox")]
    pub allow_read: Vec<PathBuf>,
    /// Let each trial change its own copy of the plugin
    #[arg(long, help_heading = "The sandbox")]
    pub plugin_writable: bool,
    /// Let pairtrial.toml open the sandbox, pass variables and name programs
    #[arg(long, help_heading = "The sandbox")]
    pub trust_config: bool,
    /// The agent's stdout in one trial, and its stderr; a size is bytes, or has K, M or G [default: 1G]
    #[arg(long, value_name = "SIZE", help_heading = "The sandbox", value_parser = size)]
    pub max_stream_size: Option<u64>,
    /// One line of the agent's stdout [default: 16M]
    #[arg(long, value_name = "SIZE", help_heading = "The sandbox", value_parser = size)]
    pub max_line_size: Option<u64>,
    /// Any file that the agent writes [default: 2G]
    #[arg(long, value_name = "SIZE", help_heading = "The sandbox", value_parser = size)]
    pub max_file_size: Option<u64>,
    /// The agent's processes alive at once [default: 512]
    #[arg(long, value_name = "N", help_heading = "The sandbox", value_parser = value_parser!(u32).range(4..))]
    pub max_processes: Option<u32>,

    /// Dollars for one run [default: 3]
    #[arg(long, value_name = "X", help_heading = "Limits", value_parser = positive)]
    pub max_budget_usd: Option<f64>,
    /// Dollars for the batch, which then pauses [default: 50; none with no command]
    #[arg(long, value_name = "X", help_heading = "Limits", value_parser = positive)]
    pub max_total_usd: Option<f64>,
    /// Runs for this command, calibration and retries included [default: none; 60 with no command]
    #[arg(long, value_name = "N", help_heading = "Limits")]
    pub max_runs: Option<usize>,
    /// Seconds for one trial [default: each task's]
    #[arg(long, value_name = "S", help_heading = "Limits", value_parser = value_parser!(u32).range(1..=i64::from(MAX_TIMEOUT_SECONDS)))]
    pub timeout: Option<u32>,
    /// Trials at once [default: 3]
    #[arg(long, value_name = "N", help_heading = "Limits", value_parser = value_parser!(u16).range(1..=1000))]
    pub jobs: Option<u16>,
    /// Start nothing more once this share of a rate-limit window is used [default: 0.9]
    #[arg(long, value_name = "X", help_heading = "Limits", value_parser = share)]
    pub stop_util: Option<f64>,
    /// At that share, or at a usage limit, wait for the window to reset and go on
    #[arg(long, help_heading = "Limits")]
    pub wait_for_reset: bool,

    #[command(flatten)]
    pub cluster: super::cluster::ClusterFlags,

    /// The batch's folder [default: one under the XDG state directory]
    #[arg(long, value_name = "DIR", help_heading = "The batch")]
    pub out: Option<PathBuf>,
    /// Go on from the frozen plan and exports, whatever was edited since [default: the latest batch]
    #[arg(long, value_name = "BATCH", help_heading = "The batch", conflicts_with_all = ["check_oracles", "report_only", "regrade"])]
    pub resume: Option<Option<PathBuf>>,
    /// One round of the candidate, or of the one arm in --arms, with its commands, replies and each check's reason
    #[arg(long, help_heading = "The batch", conflicts_with_all = ["resume", "samples"])]
    pub smoke: bool,
    /// Do not ask before a first paid batch
    #[arg(long, short = 'y', help_heading = "The batch")]
    pub yes: bool,
    /// Print one JSON document
    #[arg(long, help_heading = "The batch")]
    pub json: bool,
    /// The same as `plan`
    #[arg(long, help_heading = "The batch", group = "mode")]
    pub dry_run: bool,
    /// The same as `check`
    #[arg(long, help_heading = "The batch", group = "mode")]
    pub check_oracles: bool,
    /// Let `check` pass in a repository that has no suite, as a hook should
    #[arg(long, help_heading = "The batch")]
    pub if_present: bool,
    /// Prove every oracle again, even those that have passed and not changed since
    #[arg(long, help_heading = "The batch")]
    pub no_cache: bool,
    /// Rebuild report.md from the records
    #[arg(long, help_heading = "The batch", group = "mode")]
    pub report_only: bool,
    /// Rebuild every record, and report.md
    #[arg(long, help_heading = "The batch", group = "mode")]
    pub regrade: bool,
}

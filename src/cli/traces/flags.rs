//! The flags of `traces`. Parsing only validates.

use std::path::PathBuf;

use clap::{ArgGroup, Args, Subcommand, value_parser};

use crate::traces::{Label, Method, RunId, Tolerances, time};

const EXAMPLE: &str = "\
Example:
  pairtrial traces capture --input last-week.jsonl --label before
  pairtrial traces capture --input this-week.jsonl --label after
  pairtrial traces compare

Exit codes: 0 done; 2 bad input; with --enforce, 4 failed and 5 inconclusive; 130 interrupted.";

const ROW: &str = r#"A log has one JSON object a line, of which only `timestamp` is required:
  {"timestamp": "2026-03-02T09:00:00Z", "source": "chat", "chat_id": "c1", "model_id": "large",
   "input_text": "hi", "output_text": "hello", "error_code": null, "latency_ms": 2138,
   "tokens_prompt": 710, "tokens_completion": 80, "tool_calls": [{"ok": true}]}"#;

#[derive(Args)]
#[command(after_help = EXAMPLE, arg_required_else_help = true)]
pub struct TracesFlags {
    #[command(subcommand)]
    pub(super) action: Action,
}

#[derive(Subcommand)]
pub enum Action {
    /// Save the figures of a log or a batch as a snapshot, and hold them to the release SLO
    #[command(after_help = ROW)]
    Capture(Box<CaptureFlags>),
    /// Test whether one snapshot is worse than another
    Compare(CompareFlags),
    /// Compare overall_start with overall_end, and each trancheN_before with its trancheN_after
    Report(ReportFlags),
}

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct Common {
    /// The name of a set of snapshots
    #[arg(long, value_name = "ID", default_value = "default")]
    pub run_id: RunId,
    /// The folder that holds the runs [default: this repository's, under the XDG state directory]
    #[arg(long, value_name = "DIR")]
    pub output_dir: Option<PathBuf>,
    /// Print one JSON document
    #[arg(long)]
    pub json: bool,
    /// Exit with 4 on failure, and with 5 if inconclusive
    #[arg(long)]
    pub enforce: bool,
}

#[derive(Args)]
#[command(group = ArgGroup::new("rows").args(["input", "dir"]).required(true))]
pub struct CaptureFlags {
    /// A log in JSON Lines, `-` for stdin, or a batch's folder
    #[arg(long, value_name = "FILE")]
    pub input: Option<PathBuf>,
    /// A folder of trace-YYYY-MM-DD.jsonl, or a batch's folder
    #[arg(long, value_name = "DIR")]
    pub dir: Option<PathBuf>,
    /// The snapshot's name, such as before; it replaces one of the same name
    #[arg(long, value_name = "NAME")]
    pub label: Label,
    /// Other limits for the release SLO: a JSON file, or the JSON itself
    #[arg(long, value_name = "FILE")]
    pub thresholds: Option<PathBuf>,
    /// How soon a success must follow an error to be a recovery
    #[arg(long, value_name = "MS", default_value_t = 600_000)]
    pub recovery_window_ms: u64,

    /// From this time on: ISO 8601, or milliseconds since 1970
    #[arg(long, value_name = "TIME", help_heading = "Which rows", value_parser = time::since)]
    pub since: Option<i64>,
    /// Up to and including this time or day
    #[arg(long, value_name = "TIME", help_heading = "Which rows", value_parser = time::until)]
    pub until: Option<i64>,
    /// The last N days before --until or now [default: 7 for a folder of logs]
    #[arg(long, value_name = "N", help_heading = "Which rows", conflicts_with = "since")]
    #[arg(value_parser = value_parser!(u32).range(1..=100_000))]
    pub days: Option<u32>,
    /// Only these sources
    #[arg(long, value_name = "LIST", help_heading = "Which rows", value_delimiter = ',', value_parser = source)]
    pub source: Vec<String>,
    /// All but these sources
    #[arg(long, value_name = "LIST", help_heading = "Which rows", value_delimiter = ',', value_parser = source)]
    pub exclude_source: Vec<String>,
    /// Only these chats; case matters
    #[arg(long, value_name = "LIST", help_heading = "Which rows", value_delimiter = ',', value_parser = item)]
    pub chat_id: Vec<String>,
    /// Only this arm of a batch, with its tasks as the sources
    #[arg(long, value_name = "NAME", help_heading = "Which rows")]
    pub arm: Option<String>,

    #[command(flatten)]
    pub common: Common,
}

#[derive(Args)]
pub struct CompareFlags {
    /// The snapshot from before the change: a label or a file
    #[arg(long, value_name = "SNAPSHOT", default_value = "before")]
    pub before: PathBuf,
    /// The snapshot from after it
    #[arg(long, value_name = "SNAPSHOT", default_value = "after")]
    pub after: PathBuf,
    #[command(flatten)]
    pub method: MethodFlags,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Args)]
pub struct ReportFlags {
    #[command(flatten)]
    pub method: MethodFlags,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Args)]
pub struct MethodFlags {
    /// Rounds of resampling for each latency test, from 200
    #[arg(long, value_name = "N", default_value_t = 1200, value_parser = value_parser!(u32).range(200..=1_000_000))]
    bootstrap: u32,
    /// Also require a win head to head: no rate worse, and latency and tokens within their tolerances
    #[arg(long)]
    superiority_gate: bool,
    /// The share by which the gate lets p95 and p99 latency rise
    #[arg(long, value_name = "SHARE", default_value_t = 0.05, value_parser = share, requires = "superiority_gate")]
    latency_tolerance: f64,
    /// The share by which the gate lets tokens per success rise
    #[arg(long, value_name = "SHARE", default_value_t = 0.05, value_parser = share, requires = "superiority_gate")]
    token_tolerance: f64,
}

impl MethodFlags {
    pub fn resolve(&self) -> Method {
        let tolerances = Tolerances { latency: self.latency_tolerance, tokens: self.token_tolerance };
        Method { bootstrap_rounds: self.bootstrap, gate: self.superiority_gate.then_some(tolerances) }
    }
}

fn share(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|x| (0.0..=1.0).contains(x)).ok_or("expected a share from 0 to 1, such as 0.05")
}

fn item(text: &str) -> Result<String, &'static str> {
    Some(text.trim().to_owned())
        .filter(|item| !item.is_empty())
        .ok_or("expected names with commas between them")
}

fn source(text: &str) -> Result<String, &'static str> {
    item(&text.to_lowercase())
}

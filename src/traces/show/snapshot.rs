//! One snapshot, for a terminal.

use super::{amount, mark, outcome, percent, sentence};
use crate::report::Table;
use crate::text::{count, inert, one_line};
use crate::traces::capture::Comparator;
use crate::traces::snapshot::Snapshot;

const SHOWN_SOURCES: usize = 15;
const SHOWN_ERRORS: usize = 3;

pub fn snapshot(snapshot: &Snapshot) -> String {
    let Snapshot { label, simulated, baseline, release_slo, .. } = snapshot;
    let rows = count(baseline.records_total as usize, "row");
    let lead =
        sentence(&release_slo.ruling, *simulated, format!("`{label}` meets the release SLO on {rows}"));
    if baseline.records_total == 0 {
        return lead;
    }
    let mut parts = vec![lead];
    let tables = [slo(snapshot), sources(snapshot), scenarios(snapshot)];
    parts.extend(tables.iter().filter(|table| !table.is_empty()).map(Table::text));
    let errors = baseline.top_errors.iter().take(SHOWN_ERRORS);
    let errors: Vec<_> =
        errors.map(|error| format!("{} ({})", one_line(&error.key, 40), error.count)).collect();
    if !errors.is_empty() {
        parts.push(inert(&format!("Commonest errors{}: {}", mark(*simulated), errors.join(", "))));
    }
    parts.join("\n\n")
}

fn slo(snapshot: &Snapshot) -> Table {
    let mut table =
        Table::new([&format!("release SLO{}", mark(snapshot.simulated)), "actual", "limit", "result"]);
    for check in &snapshot.release_slo.checks {
        let show = |value| if check.name.ends_with("_rate") { percent(value) } else { amount(value, "") };
        let sign = if check.comparator == Comparator::AtLeast { ">=" } else { "<=" };
        let limit = format!("{sign} {}", show(Some(check.threshold)));
        table.row([&check.name, &show(check.actual), &limit, outcome(check.passed)]);
    }
    table
}

fn sources(snapshot: &Snapshot) -> Table {
    let first = format!("source{}", mark(snapshot.simulated));
    let mut table =
        Table::new([&first, "rows", "success", "empty", "tools ok", "p50", "p95", "tokens/success"]);
    let sources = &snapshot.baseline.records_by_source;
    for source in sources.iter().take(SHOWN_SOURCES) {
        table.row([
            one_line(&source.source, 40),
            source.records.to_string(),
            percent(source.success_rate),
            percent(source.empty_success_rate),
            percent(source.tool_success_rate),
            amount(source.latency_ms.p50, " ms"),
            amount(source.latency_ms.p95, " ms"),
            amount(source.token_usage.total_per_success, ""),
        ]);
    }
    if let Some(rest) = sources.get(SHOWN_SOURCES..).filter(|rest| !rest.is_empty()) {
        let rows: u32 = rest.iter().map(|source| source.records).sum();
        table.row([&format!("{} more", rest.len()), &rows.to_string(), "", "", "", "", "", ""]);
    }
    table
}

fn scenarios(snapshot: &Snapshot) -> Table {
    let first = format!("scenario{}", mark(snapshot.simulated));
    let mut table = Table::new([&first, "passed", "rate", "floor", "result"]);
    for (&scenario, passes) in snapshot.scenarios.scenarios.iter().filter(|(_, passes)| passes.candidates > 0)
    {
        let (name, (floor, from)) = (scenario.as_str(), scenario.floor());
        let result = match snapshot.scenarios.failures.iter().any(|failure| failure == name) {
            true => "below the floor",
            false if passes.candidates < from => "too few rows",
            false => "met",
        };
        let tally = snapshot.scenarios.tally(scenario).to_string();
        table.row([name, &tally, &percent(passes.pass_rate), &percent(Some(floor)), result]);
    }
    table
}

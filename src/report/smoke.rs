//! Trials one by one, with what the agent did and said, and each check's reason.

use super::Results;
use super::table::Table;
use super::trial::about_checks;
use crate::text::{head, inert, one_line};
use crate::trace::{Exchange, Fate, Trace};

const MAX_COMMANDS: usize = 40;
const MAX_REPLY_CHARS: usize = 4000;

/// `traces` are in the order of the records.
pub fn smoke(results: &Results, traces: &[Trace]) -> String {
    let mut blocks = Vec::new();
    for (record, trace) in results.ledger.records.iter().zip(traces) {
        let mut lines = vec![format!("{}{}: {}", record.trial, results.label(), record.summary())];
        lines.extend(record.cause.iter().map(|cause| format!("  cause: {cause}")));
        let skills = if record.skills_invoked.is_empty() {
            "none".to_owned()
        } else {
            record.skills_invoked.join(", ")
        };
        lines.push(format!("  skills invoked: {}", one_line(&skills, 200)));
        for (command, call) in trace.shell_calls().take(MAX_COMMANDS) {
            let fate = match call.fate {
                Fate::Succeeded => "",
                Fate::Failed => "  (failed)",
                Fate::Denied => "  (denied)",
                Fate::Unknown => "  (no result)",
            };
            lines.push(format!("  $ {}{fate}", one_line(command, 160)));
            let rewrites = call.rewrites.iter().filter(|rewrite| *rewrite != command);
            lines.extend(rewrites.map(|rewrite| format!("    a hook made it: {}", one_line(rewrite, 160))));
        }
        if record.bash_commands > MAX_COMMANDS {
            lines.push(format!("  and {} more commands", record.bash_commands - MAX_COMMANDS));
        }
        for Exchange { heard, said, .. } in &trace.exchanges {
            lines.push(format!("  agent: {}\n  user:  {}", one_line(heard, 300), one_line(said, 300)));
        }
        let reply = trace.reply().unwrap_or("(no reply)");
        let shown = head(reply, MAX_REPLY_CHARS);
        lines.extend(shown.lines().map(|line| format!("  > {line}")));
        lines.extend((shown.len() < reply.len()).then(|| "  (the reply goes on in stream.jsonl)".to_owned()));
        let mut checks = Table::new(["result", "check", "reason"]);
        let about = results.plan.task(&record.trial.task).map(about_checks).unwrap_or_default();
        for (id, grade) in &record.checks {
            let about = about.get(&**id).map(|about| format!("{about} -- ")).unwrap_or_default();
            checks.row([grade.result.as_str(), id, &(about + &grade.detail)]);
        }
        lines.push(checks.text());
        blocks.push(lines.join("\n"));
    }
    blocks.push(format!("{}\n{}", results.status(), results.spend()));
    blocks.extend(results.warnings().iter().map(|warning| format!("warning: {warning}")));
    inert(&blocks.join("\n\n"))
}

//! What a trial took in each arm.

use maud::{Markup, html};

use super::{scrolling, shown};
use crate::plan::Arm;
use crate::record::Record;
use crate::report::{Results, known};
use crate::stats::median;
use crate::text::usd;

struct Column {
    name: &'static str,
    value: fn(&Record) -> Option<f64>,
    show: fn(f64) -> String,
}

const COLUMNS: [Column; 4] = [
    Column { name: "Cost", value: |record| record.cost_usd, show: usd },
    Column { name: "Time", value: |record| record.seconds, show: |seconds| format!("{seconds:.1} s") },
    Column { name: "Turns", value: |record| record.turns.map(|n| n as f64), show: |n| n.to_string() },
    Column {
        name: "Tokens",
        value: |record| record.tokens.map(|t| t.total() as f64),
        show: |n| format!("{n:.0}"),
    },
];

pub(super) fn usage(results: &Results) -> Markup {
    let records = |arm: &Arm| -> Vec<&Record> {
        results.ledger.records.iter().filter(|record| record.trial.arm == arm.name).collect()
    };
    // Over the same trials as the medians of the analysis.
    let medians = |arm: &Arm| {
        let mut records = records(arm);
        records.retain(|record| record.valid && results.analysis.counts(&record.trial));
        COLUMNS.map(|column| median(records.iter().copied().filter_map(column.value)))
    };
    let medians: Vec<_> = results.plan.arms.iter().map(medians).collect();
    let most = |column: usize| medians.iter().filter_map(|row| row[column]).fold(f64::MIN_POSITIVE, f64::max);
    let total = |records: &[&Record]| {
        let costs: Vec<f64> = records.iter().filter_map(|record| record.cost_usd).collect();
        let sum = known((!costs.is_empty()).then(|| costs.iter().sum()), usd);
        if (1..records.len()).contains(&costs.len()) { sum + " or more" } else { sum }
    };
    let table = html! {
        table.plain.usage {
            thead { tr {
                th scope="col" { "Arm" }
                @for column in &COLUMNS { th scope="col" { (column.name) } }
                th scope="col" { "Trials" }
                th scope="col" { "Cost of all" }
            } }
            tbody { @for (arm, medians) in results.plan.arms.iter().zip(&medians) { tr {
                th scope="row" { (shown(results, &arm.name)) }
                @for (index, (column, median)) in COLUMNS.iter().zip(medians).enumerate() { td {
                    (known(*median, column.show))
                    @if let Some(median) = median {
                        svg aria-hidden="true" { rect height="100%" width=(format!("{:.0}%", 100.0 * median.max(0.0) / most(index))) {} }
                    }
                } }
                @let records = records(arm);
                td { (records.len()) }
                td { (total(&records)) }
            } } }
        }
    };
    html! {
        p.muted { "The median of the valid trials. " (shown(results, &results.spend())) }
        (scrolling("Cost and time by arm", table))
    }
}

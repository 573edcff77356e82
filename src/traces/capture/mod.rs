//! From rows to a snapshot, in one pass.

mod collector;
mod errors;
mod filter;
mod revision;
mod scenarios;
mod slo;
mod sums;
mod thresholds;

use std::collections::BTreeSet;

use self::collector::{Collector, Figures};
pub use self::errors::ErrorClass;
pub use self::filter::{Filters, Window};
pub use self::revision::Revision;
pub use self::slo::{Comparator, Slo};
pub use self::thresholds::Thresholds;
use super::name::{Label, RunId};
use super::read::{Input, Kind, Row, time};
use super::snapshot::{Period, Snapshot};
use crate::error::Result;
use crate::text::{count, head, some_of};
use crate::{console, id};

/// All that decides a snapshot, but for its input.
pub struct Capture {
    pub run_id: RunId,
    pub label: Label,
    pub window: Window,
    pub filters: Filters,
    pub thresholds: Thresholds,
    pub recovery_window_ms: u64,
}

/// Enough of the rows that were left out to say why.
#[derive(Default)]
struct LeftOut {
    span: Window,
    sources: BTreeSet<String>,
}

impl Capture {
    pub fn take(self, input: Input) -> Result<Snapshot> {
        let (mut snapshot, left_out) = self.measure(input)?;
        snapshot.git = Revision::here();
        left_out.explain(&snapshot);
        Ok(snapshot)
    }

    fn measure(self, input: Input) -> Result<(Snapshot, LeftOut)> {
        let (mut collector, mut left_out) = (Collector::default(), LeftOut::default());
        let simulated = input.is_simulated();
        let origin = input.read(&mut |row| {
            let source = row.source();
            if self.window.holds(row.time) && self.filters.allow(row, &source) {
                return collector.add(row, source);
            }
            left_out.add(row, &source);
            Ok(())
        })?;
        let window = Period {
            since: self.window.since.map(time::show),
            until: self.window.until.map(time::show),
            first_row: collector.span.since.map(time::show),
            last_row: collector.span.until.map(time::show),
        };
        let Figures { baseline, classes, scenarios, samples } = collector.finish(self.recovery_window_ms);
        let snapshot = Snapshot {
            run_id: self.run_id.as_ref().to_owned(),
            label: self.label,
            captured_at: id::now(),
            captured_by: id::TOOL.to_owned(),
            simulated,
            input: origin,
            window,
            filters: self.filters,
            git: Revision::default(),
            release_slo: Slo::of(&baseline, &classes, &self.thresholds),
            baseline,
            error_class_counts: classes,
            scenarios,
            samples,
        };
        Ok((snapshot, left_out))
    }
}

impl LeftOut {
    fn add(&mut self, row: &Row, source: &str) {
        self.span.reach(row.time);
        if self.sources.len() < 100 && !self.sources.contains(source) {
            self.sources.insert(head(source, 40).to_owned());
        }
    }

    /// Warns of filters that match nothing, which are more often slips than findings.
    fn explain(&self, snapshot: &Snapshot) {
        let Snapshot { baseline, filters, input, window, .. } = snapshot;
        if baseline.records_total > 0 {
            let kept = |name: &String| baseline.records_by_source.iter().any(|kept| kept.source == *name);
            for name in filters.source.iter().filter(|name| !kept(name)) {
                console::warn(format_args!("no row that was kept has the source `{name}`"));
            }
            return;
        }
        let Some((first, last)) = self.span.since.zip(self.span.until) else {
            return console::warn(format_args!("{} holds no rows", input.path));
        };
        let since = window.since.as_ref().map(|since| format!(" from {since} on")).unwrap_or_default();
        console::warn(format_args!(
            "the filters kept no row{since}; {} has {} from {} to {}, with the sources {}. Change {}",
            input.path,
            count(input.rows_read as usize, if snapshot.simulated { "simulated row" } else { "row" }),
            time::show(first),
            time::show(last),
            some_of(&Vec::from_iter(&self.sources)),
            if input.kind == Kind::Folder { "--days, --since or the filters" } else { "the filters" },
        ));
    }
}

/// Reads any bytes as thresholds and as a log. A snapshot must add up, and read back as it was written.
pub fn fuzz(bytes: &[u8]) {
    let (Ok(run_id), Ok(label)) = ("fuzz".parse(), "fuzz".parse()) else { return };
    let thresholds = Thresholds::parse("", &String::from_utf8_lossy(bytes)).unwrap_or_default();
    let (window, filters) = Default::default();
    let capture = Capture { run_id, label, window, filters, thresholds, recovery_window_ms: 1000 };
    if let Ok((snapshot, _)) = capture.measure(Input::Stream(Box::new(std::io::Cursor::new(bytes.to_vec()))))
    {
        let copy = serde_json::to_vec(&snapshot).and_then(|json| serde_json::from_slice::<Snapshot>(&json));
        assert!(copy.is_ok_and(|copy| copy.adds_up() && copy.is_same_as(&snapshot)));
    }
}

//! Both sides as if they had the earlier one's traffic, so that a shift between sources is no change.

use indexmap::IndexMap;
use serde::Serialize;

use super::change::{Change, those};
use crate::traces::metric::{Metric, Rate};
use crate::traces::numbers::{percentile, resize};
use crate::traces::read::Kind;
use crate::traces::snapshot::{Snapshot, Source};

const POOL: f64 = 4000.0;

#[derive(Serialize)]
pub struct Weighted {
    source_mix: IndexMap<String, f64>,
    /// Those that had rows before and none after.
    pub missing_sources: Vec<String>,
    /// Those that had none before, and so have no weight.
    pub new_sources: Vec<String>,
    pub core: IndexMap<Metric, Change>,
    summary: Summary,
}

#[derive(Serialize)]
struct Summary {
    improvements: Vec<Metric>,
    regressions: Vec<Metric>,
}

/// One source, before and after.
type Pair<'a> = [&'a Source; 2];

impl Weighted {
    pub fn of(sides: [&Snapshot; 2]) -> Weighted {
        let [before, after] = sides.map(|side| &side.baseline.records_by_source);
        // Where a source is an arm, the two that are compared differ in name by design.
        let one_arm_each = sides.iter().all(|side| {
            side.input.kind == Kind::Batch
                && side.filters.arm.is_none()
                && side.baseline.records_by_source.len() == 1
        });
        let partner = |source: &Source, others: &[Source]| {
            others.iter().position(|other| one_arm_each || other.source == source.source)
        };
        let alone = |sources: &[Source], others| {
            sources.iter().filter(|s| partner(s, others).is_none()).map(|s| s.source.clone()).collect()
        };
        let pairs: Vec<Pair> = before.iter().filter_map(|s| Some([s, &after[partner(s, after)?]])).collect();
        let change = |metric| (metric, Change::untested(metric, values(metric, &pairs, sides)));
        let core = IndexMap::from(Metric::CORE.map(change));
        let rows = f64::from(sides[0].baseline.records_total);
        Weighted {
            source_mix: before.iter().map(|s| (s.source.clone(), f64::from(s.records) / rows)).collect(),
            missing_sources: alone(before, after),
            new_sources: alone(after, before),
            summary: Summary {
                improvements: those(core.values(), |change| change.improved),
                regressions: those(core.values(), |change| change.regressed),
            },
            core,
        }
    }
}

fn values(metric: Metric, pairs: &[Pair], sides: [&Snapshot; 2]) -> [Option<f64>; 2] {
    match metric {
        Metric::Rate(Rate::Success) => mean(pairs, |source| source.success_rate),
        Metric::Rate(Rate::Error) => mean(pairs, |source| source.success_rate).map(|rate| Some(1.0 - rate?)),
        Metric::Rate(Rate::EmptySuccess) => mean(pairs, |source| source.empty_success_rate),
        Metric::Rate(Rate::ToolSuccess) => mean(pairs, |source| source.tool_success_rate),
        Metric::Tokens(tokens) => mean(pairs, |source| source.token_usage.per_success(tokens)),
        Metric::Latency(percent) => pools(pairs, sides).map(|mut pool| percentile(&mut pool, percent.into())),
        Metric::Scenario(_) => [None; 2],
    }
}

/// Each source's share, and its figure on each side. One that lacks the figure on either side is
/// left out of both: otherwise the two would stand for different traffic.
fn shares<'a, T>(pairs: &[Pair<'a>], figure: impl Fn(usize, &'a Source) -> Option<T>) -> Vec<(f64, [T; 2])> {
    let both = |&[before, after]: &Pair<'a>| {
        Some((f64::from(before.records), [figure(0, before)?, figure(1, after)?]))
    };
    let known: Vec<_> = pairs.iter().filter_map(both).filter(|&(rows, _)| rows > 0.0).collect();
    let total: f64 = known.iter().map(|(rows, _)| rows).sum();
    known.into_iter().map(|(rows, figures)| (rows / total, figures)).collect()
}

fn mean(pairs: &[Pair], figure: impl Fn(&Source) -> Option<f64>) -> [Option<f64>; 2] {
    let shares = shares(pairs, |_, source| figure(source));
    [0, 1].map(|side| shares.iter().map(|(share, figures)| share * figures[side]).reduce(|a, b| a + b))
}

fn pools(pairs: &[Pair], sides: [&Snapshot; 2]) -> [Vec<f64>; 2] {
    let shares = shares(pairs, |side, source| {
        sides[side].samples.latency_ms_by_source.get(&source.source).filter(|sample| !sample.is_empty())
    });
    let length = |share: f64| (POOL * share).round().max(1.0) as usize;
    [0, 1].map(|side| {
        shares.iter().flat_map(|(share, samples)| resize(samples[side], length(*share))).collect()
    })
}

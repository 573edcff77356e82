//! Rows from the recorded trials of a batch.

use std::borrow::Cow;

use super::row::Row;
use super::{Kind, Origin, Sink, time};
use crate::batch::{Access, Batch};
use crate::error::{Error, Result, refuse};
use crate::process::Interrupts;
use crate::record::{Evidence, Record};
use crate::store::Store;
use crate::text::suggest;
use crate::trace::{Fate, Trace};
use crate::{console, fs};

pub struct Trials {
    batch: Batch,
    records: Vec<Record>,
    /// With one arm chosen, the tasks are the sources, and so two arms have the same ones.
    one_arm: bool,
}

impl Trials {
    pub async fn open(store: Store, arm: Option<&str>, interrupts: &Interrupts) -> Result<Trials> {
        let batch = Batch::open(store, Access::Look)?;
        let arms: Vec<&str> = batch.plan.arms.iter().map(|arm| arm.name.as_str()).collect();
        if let Some(arm) = arm.filter(|arm| !arms.contains(arm)) {
            refuse!("{} has no arm `{arm}`; {}", batch.store.root().display(), suggest(arm, &arms));
        }
        let results = batch.report(interrupts).await?;
        if !results.analysis.complete {
            console::warn("the batch is incomplete; only its recorded trials become rows");
        }
        let mut records = results.ledger.records;
        // Screening picks the tasks that look worst, so its trials would skew every rate.
        records.retain(|record| {
            results.analysis.counts(&record.trial) && arm.is_none_or(|arm| arm == record.trial.arm)
        });
        Ok(Trials { batch, records, one_arm: arm.is_some() })
    }

    pub fn is_simulated(&self) -> bool {
        self.batch.plan.simulated
    }

    pub fn read(&self, sink: &mut Sink) -> Result<Origin> {
        let mut origin = Origin::new(Kind::Batch, self.batch.store.root());
        for record in &self.records {
            let folder = self.batch.store.trial(&record.trial);
            let evidence = fs::load::<Evidence>(&folder.evidence())?;
            let Some((time, evidence)) = evidence.and_then(|e| Some((time::of_row(&e.start.at)?, e))) else {
                origin.skip(|| format!("{}: missing, or without a time", folder.evidence().display()));
                continue;
            };
            let trace = self.batch.trace(&record.trial)?;
            // A lost stream would read as a run with no calls and an empty reply.
            if trace.sha256 != evidence.aftermath.stream_sha256 {
                origin.skip(|| format!("{}: missing, or changed since the run", folder.stream().display()));
                continue;
            }
            origin.rows_read += 1;
            sink(&self.row(record, &trace, time)).map_err(Error::Input)?;
        }
        Ok(origin)
    }

    fn row<'a>(&'a self, record: &'a Record, trace: &'a Trace, time: i64) -> Row<'a> {
        let (plan, trial) = (&self.batch.plan, &record.trial);
        let prompt_tokens = record.tokens.map(|tokens| {
            [Some(tokens.input), tokens.cache_read, tokens.cache_write]
                .iter()
                .flatten()
                .map(|&n| n as f64)
                .sum()
        });
        Row {
            time,
            source: if self.one_arm { &trial.task } else { &trial.arm }.into(),
            chat: (&trial.task).into(),
            model: record.isolation.model.as_deref().unwrap_or_default().into(),
            input: plan.task(&trial.task).map_or("", |task| &task.prompt).into(),
            output: trace.reply().unwrap_or_default().into(),
            error_code: error_code(record),
            latency_ms: record.seconds.map(|seconds| (seconds * 1000.0).round()),
            prompt_tokens,
            completion_tokens: record.tokens.map(|tokens| tokens.output as f64),
            recalled: false,
            failover: None,
            calls: trace.calls.iter().map(|call| call.fate == Fate::Succeeded).collect(),
        }
    }
}

/// Only a pass is a success. Checks go unnamed, as one called `no_timeout` would decide the error's class.
fn error_code(record: &Record) -> Cow<'static, str> {
    match record.passed {
        _ if !record.invalid_reasons.is_empty() => record.invalid_reasons.join(", ").into(),
        Some(true) => "".into(),
        Some(false) => "checks_failed".into(),
        None => "ungraded".into(),
    }
}

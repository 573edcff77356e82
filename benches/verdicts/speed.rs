//! How long the analysis of a large batch takes.

use std::io::read_to_string;
use std::time::Instant;

use pairtrial::internal::verdicts::*;

/// One file of the stored sample, as a pattern for many.
fn sample(name: &str) -> String {
    let mut archive = tar::Archive::new(&include_bytes!("../../tests/fixtures/batch-format-1.tar")[..]);
    let mut entries = archive.entries().unwrap().map(Result::unwrap);
    read_to_string(entries.find(|entry| entry.path().unwrap().ends_with(name)).unwrap()).unwrap()
}

/// The median of five, in seconds. Every task is a coin flip, and a gate makes the batch take every look.
pub fn analysis(tasks: usize, rounds: u32) -> f64 {
    let mut plan: Plan = serde_json::from_str(&sample("plan.json")).unwrap();
    let record: Record = serde_json::from_str(&sample("record.json")).unwrap();
    plan.arms.retain(|arm| arm.export.is_some());
    plan.tasks = vec![plan.tasks[0].clone(); tasks];
    for (index, task) in plan.tasks.iter_mut().enumerate() {
        (task.id, task.samples) = (format!("task-{index}"), rounds);
    }
    plan.design =
        Design { stopping: Stopping::Early, gates: vec!["gain:1".parse().unwrap()], ..Design::default() };
    let mut rng = fastrand::Rng::with_seed(1);
    let flip =
        |trial| Record { trial, passed: Some(rng.bool()), cost_usd: Some(0.5 + rng.f64()), ..record.clone() };
    let ledger = Ledger { records: plan.schedule().into_iter().map(flip).collect(), ..Ledger::default() };
    let mut seconds = [(); 5].map(|()| {
        let start = Instant::now();
        let analysis = Analysis::of(&plan, &ledger);
        assert!(analysis.complete && analysis.comparisons[0].rounds == rounds);
        start.elapsed().as_secs_f64()
    });
    seconds.sort_by(f64::total_cmp);
    seconds[2]
}

//! The `pairtrial` binary's code. It is not a public API: the interface is the command line.
//!
//! `docs/architecture.md` says how the modules fit together.

mod analysis;
mod batch;
mod bisect;
mod cli;
mod cluster;
mod console;
mod data;
mod decision;
mod demo;
mod design;
mod driver;
mod error;
mod export;
mod fs;
mod fuzz;
mod git;
mod grade;
mod id;
mod import;
mod inventory;
mod judge;
mod labels;
mod optimize;
mod oracle;
mod pattern;
mod plan;
mod process;
mod record;
mod report;
mod router;
mod sandbox;
mod search;
mod secret;
mod shell;
mod starter;
mod stats;
mod store;
mod story;
mod task;
mod text;
mod trace;
mod traces;
mod trial;
mod triggers;
mod world;

#[doc(hidden)]
pub mod internal {
    pub use crate::cli::main;
    pub use crate::fuzz::fuzz;

    /// What `benches/verdicts` drives.
    pub mod verdicts {
        pub use crate::analysis::Analysis;
        pub use crate::decision::{
            Decision, Direction, FRESH_ROUNDS, Progress, Protocol, Rates, Ruling, Score, Table, Trial, Unit,
        };
        pub use crate::design::{Design, Stopping};
        pub use crate::plan::Plan;
        pub use crate::record::{Ledger, Record};
    }

    /// What `benches/searches` drives, beside that.
    pub mod searches {
        pub use crate::bisect::{Posterior, SURE, default_max_runs, rounds_for_ends};
        pub use crate::optimize::{Birth, DEFAULT_PROPOSALS, Move, Pool};
    }
}

/// Property tests draw the same cases on every run.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}

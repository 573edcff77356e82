//! Production logs: whether a change that won on tasks also holds on real traffic.
//!
//! Data goes one way: lines or trials → rows → snapshot → comparison → report. `docs/traces.md`
//! defines every figure.

mod capture;
mod compare;
mod folder;
mod metric;
mod name;
mod numbers;
mod read;
mod report;
pub mod show;
mod snapshot;
mod verdict;

pub use self::capture::{Capture, Filters, Thresholds, Window, fuzz};
pub use self::compare::{Comparison, Method, Tolerances};
pub use self::folder::Folder;
pub use self::name::{Label, RunId};
pub use self::read::{Input, time};
pub use self::report::Report;
pub use self::verdict::Verdict;

//! One batch on many machines: joining shards, and having Slurm run them.

mod agreement;
mod job;
mod merge;
mod slurm;

pub use self::job::{Submission, collect, run};
pub use self::merge::{Merged, merge};

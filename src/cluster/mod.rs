//! One batch on many machines: joining shards, and having Slurm run them.

mod agreement;
mod deal;
mod follow;
mod job;
mod merge;
mod slurm;

pub use self::follow::collect;
pub use self::job::{Submission, run};
pub use self::merge::{Merged, merge};

//! From flags to a judge.

use clap::Args;

#[derive(Args, Clone, Default)]
pub struct JudgeFlags {}

//! Version 2 tasks, and the checks that came with them.

mod checks;
mod reading;
mod scripts;

use crate::support::*;

/// A lab whose one task is `t`.
fn lab_with(yaml: &str) -> Lab {
    let lab = Lab::new();
    lab.write("tasks/t.yaml", yaml);
    lab
}

const ONE_TRIAL: &str = "run --arms off --samples 1";

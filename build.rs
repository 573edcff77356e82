//! `include_dir` cannot tell Cargo that the bundled tasks are part of the build.

fn main() {
    println!("cargo::rerun-if-changed=tasks");
}

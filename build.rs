//! What Cargo cannot be told in its manifest.

fn main() {
    // `include_dir` cannot say that the bundled tasks are part of the build.
    println!("cargo::rerun-if-changed=tasks");
    // A trial starts our binary several times, and relocating a debug build is most of each start.
    let is = |name: &str, value: &str| std::env::var(name).is_ok_and(|found| found == value);
    if is("PROFILE", "debug") && is("CARGO_CFG_TARGET_OS", "linux") && is("CARGO_CFG_TARGET_ENV", "gnu") {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}

//! Containment and crashes, on both Linux rungs, as root and as an ordinary user. It needs
//! bubblewrap and Landlock, and must be started as root: `.ci/run` does. The agent is a stand-in.

#![allow(clippy::unwrap_used, clippy::print_stdout, reason = "a panic is how a test fails")]

mod copies;
mod crashes;
mod hostile_worlds;
mod ladder;
mod misbehaviours;
mod proposer;
#[path = "../support/mod.rs"]
mod support;
mod survivors;

use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

use support::*;

const NOBODY: u32 = 65534;

#[derive(Clone, Copy, Debug)]
struct Way {
    rung: &'static str,
    root: bool,
}

const WAYS: [Way; 4] = [
    Way { rung: "bubblewrap", root: true },
    Way { rung: "bubblewrap", root: false },
    Way { rung: "landlock", root: true },
    Way { rung: "landlock", root: false },
];

/// For what the keeper and the grader guarantee with no sandbox too.
const ALL_WAYS: [Way; 5] = [WAYS[0], WAYS[1], WAYS[2], WAYS[3], Way { rung: "none", root: false }];

/// A lab that is run in one way.
struct Site {
    lab: Lab,
    way: Way,
    /// Holds the binary, whose own folder an ordinary user may not be able to reach.
    bin: tempfile::TempDir,
}

impl std::ops::Deref for Site {
    type Target = Lab;

    fn deref(&self) -> &Lab {
        &self.lab
    }
}

impl Site {
    fn new(way: Way) -> Site {
        assert!(nix::unistd::geteuid().is_root(), "this suite must be started as root");
        println!("{way:?}");
        let (lab, bin) = (Lab::new(), tempfile::tempdir().unwrap());
        std::fs::set_permissions(bin.path(), std::fs::Permissions::from_mode(0o755)).unwrap();
        let binary = bin.path().join("pairtrial");
        std::fs::hard_link(BINARY, &binary).or_else(|_| std::fs::copy(BINARY, &binary).map(drop)).unwrap();
        lab.write("agent", include_str!("../fixtures/fake-claude"));
        Site { lab, way, bin }
    }

    /// With one task, `t`, in whose prompt `@` is the lab's folder.
    fn with_prompt(way: Way, prompt: &str) -> Site {
        let site = Site::new(way);
        site.add(&task("t", &site.fill(prompt)));
        site
    }

    fn fill(&self, text: &str) -> String {
        text.replace("@/", self.path("").to_str().unwrap())
    }

    /// A program that runs as this site's user, who is first given the lab.
    fn program(&self, program: impl AsRef<std::path::Path>) -> Command {
        let mut command = self.lab.program(program);
        command.env(
            "PATH",
            self.fill("@/home/.local/bin:@/home/.cargo/bin:@/repo/bin:/usr/local/bin:/usr/bin:/bin"),
        );
        if !self.way.root {
            self.lab.program("chown").args(["-R", "65534:65534", ".."]).finish();
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }

    fn line(&self, args: &str) -> String {
        let (name, rest) = args.split_once(' ').unwrap_or((args, ""));
        self.fill(&format!("{name} {} --sandbox {} {rest}", Lab::USUAL, self.way.rung))
    }

    fn command(&self, args: &str) -> Command {
        let mut command = self.program(self.bin.path().join("pairtrial"));
        command.args(shlex::split(&self.line(args)).unwrap());
        command
    }

    fn run(&self, args: &str) -> Ran {
        self.command(args).finish()
    }
}

/// Whether the kernel is at least this release.
fn kernel_has(wanted: [u32; 2]) -> bool {
    let release = std::fs::read_to_string("/proc/sys/kernel/osrelease").unwrap();
    release.split(|c: char| !c.is_ascii_digit()).take(2).map(|part| part.parse::<u32>().unwrap()).ge(wanted)
}

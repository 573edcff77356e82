//! Containment: what a program may read and write, and how each rung of the ladder enforces that.
//! `SECURITY.md` has the threat model.

mod bubblewrap;
#[cfg(target_os = "linux")]
pub mod landlock;
mod limits;
mod reach;
mod seatbelt;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use self::bubblewrap::{ROOT as SEEN_ROOT, with_init};
pub use self::limits::Limits;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rung {
    Bubblewrap,
    Landlock,
    Seatbelt,
    None,
}

impl Rung {
    pub const ALL: [Rung; 4] = [Rung::Bubblewrap, Rung::Landlock, Rung::Seatbelt, Rung::None];
    /// What `auto` tries, best first. It never steps down to none.
    pub const LADDER: &[Rung] =
        if cfg!(target_os = "macos") { &[Rung::Seatbelt] } else { &[Rung::Bubblewrap, Rung::Landlock] };

    pub fn as_str(self) -> &'static str {
        match self {
            Rung::Bubblewrap => "bubblewrap",
            Rung::Landlock => "landlock",
            Rung::Seatbelt => "seatbelt",
            Rung::None => "none",
        }
    }

    /// What it does not protect.
    pub fn gaps(self) -> &'static str {
        match self {
            Rung::Bubblewrap => "the network is shared, so the agent can reach whatever you can",
            Rung::Landlock => {
                "the network is shared; the agent can see your processes and change their limits, and test for files and change their modes and \
                 times; before Linux 6.12 it can signal your processes, and before 7.1 use your sockets. It also cannot use /tmp, /dev/shm \
                 (as Python's multiprocessing does) or a terminal; bubblewrap has none of these drawbacks but the first"
            }
            Rung::Seatbelt => {
                "the network and system services are shared, and a process that starts its own session can outlive its trial"
            }
            Rung::None => {
                "nothing is contained: the agent and setup scripts can read and write whatever you can"
            }
        }
    }

    /// What to do if it does not work here.
    pub fn fix(self) -> &'static str {
        match self {
            Rung::Bubblewrap if cfg!(target_os = "linux") => {
                "install the bubblewrap package. On Ubuntu 24.04 and later, also give bwrap an AppArmor profile with \
                 `userns,`, or on a throwaway machine run `sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0`. \
                 Docker refuses it by default: use --sandbox landlock there"
            }
            Rung::Landlock if cfg!(target_os = "linux") => {
                "it needs Linux 6.2 or later with `landlock` in /sys/kernel/security/lsm, and in a container Docker 23 or later"
            }
            Rung::Bubblewrap | Rung::Landlock => "it exists only on Linux",
            Rung::Seatbelt => "it needs macOS, and cannot start inside another sandbox",
            Rung::None => "check that bash runs",
        }
    }
}

/// How to confine one program. The keeper applies all but bubblewrap, which it runs inside.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub enum Confinement {
    #[default]
    None,
    /// Its options.
    Bubblewrap(Vec<OsString>),
    Landlock {
        read: Vec<OsString>,
        write: Vec<OsString>,
    },
    /// A profile for `sandbox-exec`.
    Seatbelt(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Access {
    Read,
    Hidden,
}

/// The part of the machine that a program may read. Nothing is readable unless it is allowed, and
/// where rules nest, the deepest decides.
#[derive(Clone, Debug)]
pub struct Sandbox {
    rung: Rung,
    /// By real path. A map's order puts each folder before what is in it.
    rules: BTreeMap<PathBuf, Access>,
    /// The links on the way to allowed paths, and their targets.
    links: BTreeMap<PathBuf, PathBuf>,
    /// The hidden paths in which no tools are looked for, unlike the home.
    sealed: Vec<PathBuf>,
}

/// The folders of one run, by name below `root`.
pub struct Cell<'a> {
    pub root: &'a Path,
    pub writable: Vec<&'a str>,
    pub read_only: Vec<&'a str>,
}

impl Sandbox {
    pub fn hides_anything(&self) -> bool {
        self.rung != Rung::None
    }

    /// The path at which a program sees the root of its cell.
    pub fn seen_root(&self, root: &Path) -> PathBuf {
        if self.rung == Rung::Bubblewrap { bubblewrap::ROOT.into() } else { root.to_owned() }
    }

    pub fn confine(&self, cell: &Cell) -> Confinement {
        match self.rung {
            Rung::Bubblewrap => Confinement::Bubblewrap(bubblewrap::command(self, cell)),
            Rung::Seatbelt => Confinement::Seatbelt(seatbelt::profile(self, cell)),
            Rung::None => Confinement::None,
            Rung::Landlock => {
                let own =
                    |names: &[&str]| names.iter().map(|name| cell.root.join(name).into()).collect::<Vec<_>>();
                let mut read = own(&cell.read_only);
                let allowed = self.changes().filter(|&(_, access)| access == Access::Read);
                allowed.for_each(|(path, _)| self.list_around_hidden(path, &mut read));
                Confinement::Landlock { read, write: own(&cell.writable) }
            }
        }
    }

    fn access(&self, path: &Path) -> Option<Access> {
        path.ancestors().find_map(|folder| self.rules.get(folder)).copied()
    }

    fn can_read(&self, path: &Path) -> bool {
        self.access(path) == Some(Access::Read)
    }

    /// The rules for `path` and what is in it.
    fn below(&self, path: &Path) -> impl Iterator<Item = Access> {
        self.rules
            .range(path.to_owned()..)
            .take_while(move |(rule, _)| rule.starts_with(path))
            .map(|(_, &access)| access)
    }

    /// The rules that differ from their surroundings, outermost first.
    fn changes(&self) -> impl Iterator<Item = (&Path, Access)> {
        let around =
            |path: &Path| path.parent().and_then(|parent| self.access(parent)).unwrap_or(Access::Hidden);
        let rules = self.rules.iter().map(|(path, &access)| (path.as_path(), access));
        // A hidden folder with something allowed in it must not be left for the program to fill.
        let has_openings =
            |path: &Path| path.parent().is_some() && self.below(path).any(|access| access == Access::Read);
        rules.filter(move |&(path, access)| {
            (access != around(path) || access == Access::Hidden && has_openings(path)) && path.exists()
        })
    }

    /// Landlock can only grant, so a folder with something hidden in it is granted entry by entry.
    fn list_around_hidden(&self, path: &Path, granted: &mut Vec<OsString>) {
        if self.below(path).all(|access| access == Access::Read) {
            return granted.push(path.into());
        }
        for entry in std::fs::read_dir(path).into_iter().flatten().flatten() {
            if self.can_read(&entry.path()) && entry.file_type().is_ok_and(|kind| !kind.is_symlink()) {
                self.list_around_hidden(&entry.path(), granted);
            }
        }
    }
}

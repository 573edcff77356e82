//! Decides what is readable: the system, the user's tools wherever they live, and little else.

use std::cell::RefCell;
use std::collections::BTreeMap;

use std::path::{Path, PathBuf};

use super::{Access, Rung, Sandbox};
use crate::fs::{self, is_program};

const SYSTEM: [&str; 19] = [
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/libx32",
    "/etc",
    "/opt",
    "/sys",
    "/nix/store",
    "/gnu/store",
    "/snap",
    "/home/linuxbrew/.linuxbrew",
    "/run/current-system",
    "/var/lib/ca-certificates",
    "/etc/resolv.conf",
    "/etc/hosts",
    "/etc/localtime",
];
/// What a `bin` folder's programs need beside it.
const BESIDE_BIN: [&str; 6] = ["lib", "lib64", "libexec", "include", "share", "pyvenv.cfg"];
/// How many links and wrapper scripts to follow from one program.
const MAX_HOPS: usize = 3;

impl Sandbox {
    /// Allows the system's folders, and hides `home` but for the tools that are later allowed in it.
    pub fn new(rung: Rung, home: Option<&Path>) -> Sandbox {
        let mut sandbox =
            Sandbox { rung, rules: BTreeMap::new(), links: BTreeMap::new(), sealed: Vec::new() };
        sandbox.rules.extend(home.map(|home| (real(home), Access::Hidden)));
        SYSTEM.iter().for_each(|path| drop(sandbox.allow(Path::new(path))));
        sandbox
    }

    /// Hides `path` even where it lies under something allowed, and takes back what was allowed in it.
    pub fn seal(&mut self, path: &Path) {
        let path = real(path);
        // A home that is itself a repository keeps its tools.
        if self.rules.insert(path.clone(), Access::Hidden) != Some(Access::Hidden) {
            self.rules.retain(|rule, access| *access == Access::Hidden || !rule.starts_with(&path));
            self.sealed.push(path);
        }
    }

    /// Lets a file or folder be read, by this path. Gives its real path, unless it does not exist
    /// or is itself private.
    pub fn allow(&mut self, path: &Path) -> Option<PathBuf> {
        let (root, met) = (Path::new("/"), RefCell::new(Vec::new()));
        let target = |link: &Path| {
            let target = root.join(link).read_link().ok()?;
            met.borrow_mut().push((root.join(link), target.clone()));
            Some(target)
        };
        let rebase = |path: &Path| path.strip_prefix(root).ok().map(Path::to_owned);
        let real = root.join(fs::follow(path.is_absolute().then_some(path)?, true, target, rebase)?);
        if !real.exists() || *self.rules.entry(real.clone()).or_insert(Access::Read) == Access::Hidden {
            return None;
        }
        self.links.extend(met.into_inner());
        Some(real)
    }

    /// Lets the programs in a folder of `PATH` run.
    pub fn allow_tools(&mut self, folder: &Path) {
        self.tools(folder, MAX_HOPS);
    }

    /// Lets one program run, with the package that it belongs to and the programs that it wraps.
    pub fn allow_program(&mut self, program: &Path) {
        self.program(program, MAX_HOPS);
    }

    fn tools(&mut self, folder: &Path, hops: usize) {
        if self.sealed.iter().any(|path| real(folder).starts_with(path)) {
            return;
        }
        // The system's own links lead nowhere new, and there are thousands.
        let Some(real) =
            self.allow(folder).filter(|real| !real.starts_with("/usr") || real.starts_with("/usr/local"))
        else {
            return;
        };
        if let Some(prefix) = real.parent().filter(|_| real.ends_with("bin")) {
            // `~/.local/share` is the user's data, and what is beside `~/bin` is the user's own.
            let names = BESIDE_BIN.iter().filter(|&&name| name != "share" || !prefix.ends_with(".local"));
            if self.rules.get(prefix) != Some(&Access::Hidden) {
                names.for_each(|name| drop(self.allow(&prefix.join(name))));
            }
        }
        let entries = std::fs::read_dir(&real).into_iter().flatten().flatten();
        for link in entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink())) {
            if link.path().canonicalize().is_ok_and(|target| is_program(&target) && !self.can_read(&target)) {
                self.program(&link.path(), hops);
            }
        }
    }

    fn program(&mut self, program: &Path, hops: usize) {
        let Some((real, hops)) = self.allow(program).zip(hops.checked_sub(1)) else { return };
        if let Some(packages) = real.ancestors().filter(|folder| folder.ends_with("node_modules")).last() {
            self.allow(packages);
        } else if let Some(folder) =
            real.parent().filter(|folder| folder.ends_with("bin") && !self.can_read(folder))
        {
            self.tools(folder, hops);
        }
        let start = fs::read_up_to(&real, 8 << 10).unwrap_or_default();
        let script = if start.starts_with(b"#!") { String::from_utf8_lossy(&start[2..]) } else { "".into() };
        let quoted = script.split(['"', '\'']);
        for word in
            quoted.chain(script.split(|c: char| c.is_whitespace() || "\"'=;".contains(c))).map(Path::new)
        {
            if word.is_absolute()
                && is_program(word)
                && word.canonicalize().is_ok_and(|real| !self.can_read(&real))
            {
                self.program(word, hops);
            }
        }
    }
}

fn real(path: &Path) -> PathBuf {
    fs::resolve(path).unwrap_or_else(|_| path.to_owned())
}

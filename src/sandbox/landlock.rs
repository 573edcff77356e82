//! The Landlock rung, which needs nothing installed and no namespaces.

use std::io;
use std::path::Path;

use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreated, RulesetCreatedAttr,
    RulesetError, Scope, path_beneath_rules,
};
use rustix::thread::{CapabilitySet, CapabilitySets, set_capabilities};

/// The first that can stop a program from truncating a file.
const REQUIRED: ABI = ABI::V3;
/// The newest that we have a use for: it governs sockets with a path.
const WANTED: ABI = ABI::V9;
/// No terminal is among them, as the user's would be.
const DEVICES: [&str; 5] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"];

pub struct Rules(RulesetCreated);

impl Rules {
    /// Fails on a kernel that could not enforce them.
    pub fn new(read: &[impl AsRef<Path>], write: &[impl AsRef<Path>]) -> io::Result<Rules> {
        let build = || -> Result<RulesetCreated, RulesetError> {
            Ruleset::default()
                .set_compatibility(CompatLevel::HardRequirement)
                .handle_access(AccessFs::from_all(REQUIRED))?
                .set_compatibility(CompatLevel::BestEffort)
                .handle_access(AccessFs::from_all(WANTED))?
                .scope(Scope::from_all(WANTED))?
                .create()?
                .add_rules(path_beneath_rules(read, AccessFs::from_read(WANTED)))?
                .add_rules(path_beneath_rules(["/proc"], AccessFs::from_read(WANTED)))?
                .add_rules(path_beneath_rules(DEVICES, AccessFs::from_file(WANTED)))?
                .add_rules(path_beneath_rules(
                    write,
                    AccessFs::from_all(WANTED) & !(AccessFs::MakeChar | AccessFs::MakeBlock),
                ))
        };
        build()
            .map(Rules)
            .map_err(|error| io::Error::other(format!("this kernel lacks Landlock 3 ({error})")))
    }

    /// Confines the calling thread, and all that it starts, for good.
    pub fn enforce(self) -> io::Result<()> {
        self.0.restrict_self().map(drop).map_err(io::Error::other)
    }
}

/// Root could otherwise still load a module or reboot. After [`Rules::enforce`], none can be regained.
pub fn drop_capabilities() -> io::Result<()> {
    let none = CapabilitySet::empty();
    Ok(set_capabilities(None, CapabilitySets { effective: none, permitted: none, inheritable: none })?)
}

//! Finding programs.

use std::io;

use std::path::{Path, PathBuf};

/// A path that starts this very build, even if the file is replaced during a batch.
pub fn own_binary() -> io::Result<PathBuf> {
    let live = Path::new("/proc/self/exe");
    if live.exists() { Ok(live.to_owned()) } else { std::env::current_exe() }
}

/// Where our binary was when first asked. Once it is replaced, the system gives a name that is gone.
pub fn own_file() -> io::Result<&'static Path> {
    static FILE: std::sync::LazyLock<Option<PathBuf>> =
        std::sync::LazyLock::new(|| std::env::current_exe().ok());
    FILE.as_deref().ok_or_else(|| io::Error::other("cannot find pairtrial's own file"))
}

/// Finds a program as a shell would, but as an absolute path: it will start in another folder.
pub fn which(program: &Path) -> Option<PathBuf> {
    let runs = |path: &PathBuf| crate::fs::is_program(path);
    let found = if program.components().count() > 1 {
        Some(program.to_owned()).filter(runs)
    } else {
        std::env::split_paths(&std::env::var_os("PATH")?).map(|folder| folder.join(program)).find(runs)
    };
    std::path::absolute(found?).ok()
}

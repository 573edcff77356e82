//! Globs, in which `*` stays within a folder and `**` crosses them.

use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};

pub struct Glob {
    source: PathBuf,
    matcher: GlobMatcher,
}

impl Glob {
    /// Keeps it well within what the matcher can compile.
    const MAX_BYTES: usize = 1000;
    const MAX_BRACES: usize = 20;

    pub fn new(source: &str) -> Result<Glob, String> {
        if source.len() > Self::MAX_BYTES || source.matches('{').count() > Self::MAX_BRACES {
            return Err(format!("the most is {} bytes and {} braces", Self::MAX_BYTES, Self::MAX_BRACES));
        }
        let glob = GlobBuilder::new(source).literal_separator(true).empty_alternates(true).build();
        let matcher = glob.map_err(|error| error.kind().to_string())?.compile_matcher();
        Ok(Glob { source: source.into(), matcher })
    }

    /// It also names the path that it spells, such as `app/[id]/page.tsx`.
    pub fn names(&self, path: &Path) -> bool {
        path == self.source || self.matcher.is_match(path)
    }

    /// Whether it names `path`, or is the plain name of a folder above it.
    pub fn covers(&self, path: &Path) -> bool {
        path.starts_with(&self.source) || self.matcher.is_match(path)
    }

    /// The steps before its first wildcard.
    pub fn fixed_part(&self) -> &Path {
        let is_plain = |path: &&Path| !path.to_string_lossy().contains(['*', '?', '[', '{', '\\']);
        self.source.ancestors().find(is_plain).unwrap_or(Path::new(""))
    }
}

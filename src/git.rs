//! The user's repository, read through the git CLI, which knows every format that it can be in.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

use crate::error::{Error, IoContext, Result, refuse};
use crate::text::one_line;

/// Git sets these for its hooks. They would turn every command on the hook's repository.
const HOOK_VARIABLES: [&str; 7] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_PREFIX",
    "GIT_OBJECT_DIRECTORY",
    "GIT_NAMESPACE",
];

#[derive(Clone, Debug)]
pub struct Repository {
    /// The top of the checkout, or a bare repository's own folder.
    pub root: PathBuf,
}

/// One file, link or submodule of a commit.
pub struct TreeEntry {
    pub mode: u32,
    pub object: String,
    pub path: PathBuf,
}

fn git(folder: &Path) -> Command {
    let mut command = Command::new("git");
    // In a group of its own, so that Ctrl-C is ours to report and does not look like a git failure.
    command.arg("-C").arg(folder).env("GIT_OPTIONAL_LOCKS", "0").stdin(Stdio::null()).process_group(0);
    for name in HOOK_VARIABLES {
        command.env_remove(name);
    }
    command
}

/// The inner error is what git said.
fn output(folder: &Path, args: &[&str]) -> Result<Result<Vec<u8>, String>> {
    let output = git(folder)
        .args(args)
        .output()
        .map_err(|e| Error::Input(format!("cannot run git: {e}; install it")))?;
    let said = || one_line(String::from_utf8_lossy(&output.stderr).trim_start_matches("fatal: "), 400);
    Ok(if output.status.success() { Ok(output.stdout) } else { Err(said()) })
}

fn path_of(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes.strip_suffix(b"\n").unwrap_or(bytes)).into()
}

/// As git says it.
pub fn version() -> Result<String> {
    let said = output(Path::new("/"), &["--version"])?
        .or_else(|why| refuse!("git does not start ({why}); install it again"))?;
    Ok(one_line(&String::from_utf8_lossy(&said), 100))
}

impl Repository {
    /// The repository that holds `folder`. The inner error says why there is none.
    pub fn enclosing(folder: &Path) -> Result<Result<Repository, String>> {
        let root = match output(folder, &["rev-parse", "--show-toplevel"])? {
            Ok(top) => Ok(top),
            Err(_) => output(folder, &["rev-parse", "--absolute-git-dir"])?,
        };
        match root {
            Ok(root) => Ok(Ok(Repository { root: crate::fs::resolve(&path_of(&root))? })),
            Err(why) => Ok(Err(why)),
        }
    }

    /// Makes `folder` a repository.
    pub fn create(folder: &Path) -> Result<Repository> {
        let repo = Repository { root: folder.to_owned() };
        repo.read(&["init", "--quiet"]).map(|_| repo)
    }

    fn read(&self, args: &[&str]) -> Result<Vec<u8>> {
        output(&self.root, args)?
            .or_else(|why| refuse!("git {} failed in {}: {why}", args[0], self.root.display()))
    }

    /// The commit that `reference` names, if any.
    pub fn commit(&self, reference: &str) -> Result<Option<String>> {
        let peeled = format!("{reference}^{{commit}}");
        let id = output(&self.root, &["rev-parse", "--verify", "--quiet", "--end-of-options", &peeled])?;
        Ok(id.ok().map(|id| String::from_utf8_lossy(&id).trim().to_owned()).filter(|id| !id.starts_with('^')))
    }

    /// Both are ids of commits, as below. A commit is its own ancestor.
    pub fn is_ancestor(&self, older: &str, newer: &str) -> Result<bool> {
        Ok(output(&self.root, &["merge-base", "--is-ancestor", older, newer])?.is_ok())
    }

    /// The id and subject of each commit on the first-parent line of `newer` that descends from `older`, oldest first.
    pub fn first_parents(&self, older: &str, newer: &str) -> Result<Vec<(String, String)>> {
        let (range, format) = (format!("{older}..{newer}"), "--format=%H %s");
        let list = self.read(&["rev-list", "--first-parent", "--reverse", format, &range, "--"])?;
        let descendants = self.ask(&["rev-list", "--ancestry-path", &range, "--"])?;
        let (list, descendants) =
            (String::from_utf8_lossy(&list), descendants.lines().collect::<BTreeSet<_>>());
        let pairs =
            list.lines().filter_map(|line| line.split_once(' ')).filter(|(id, _)| descendants.contains(id));
        Ok(pairs.map(|(id, subject)| (id.to_owned(), subject.to_owned())).collect())
    }

    pub fn subject(&self, commit: &str) -> Result<String> {
        let said = self.ask(&["rev-list", "--max-count=1", "--format=%s", commit, "--"])?;
        Ok(said.lines().nth(1).unwrap_or_default().to_owned())
    }

    /// Whether the checkout has changes or untracked files.
    pub fn is_dirty(&self) -> Result<bool> {
        Ok(!self.read(&["status", "--porcelain"])?.is_empty())
    }

    pub fn ignores(&self, path: &Path) -> Result<bool> {
        Ok(output(&self.root, &["check-ignore", "--quiet", "--", &path.to_string_lossy()])?.is_ok())
    }

    /// The short names of the branches and tags.
    pub fn ref_names(&self) -> Result<Vec<String>> {
        let names = self.read(&["for-each-ref", "--format=%(refname:short)"])?;
        Ok(String::from_utf8_lossy(&names).lines().map(String::from).collect())
    }

    /// What git prints, or nothing if it fails.
    fn ask(&self, args: &[&str]) -> Result<String> {
        Ok(String::from_utf8_lossy(&output(&self.root, args)?.unwrap_or_default()).trim().to_owned())
    }

    pub fn remote_urls(&self) -> Result<Vec<String>> {
        let settings = self.ask(&["config", "--get-regexp", r"^remote\..*\.url$"])?;
        Ok(settings.lines().filter_map(|line| Some(line.split_once(' ')?.1.to_owned())).collect())
    }

    /// The default branch, and the commit at which HEAD left it. On that branch, it is what was last pushed.
    pub fn starting_point(&self) -> Result<Option<(String, String)>> {
        let Some((name, copies)) = self.default_refs()? else { return Ok(None) };
        let current = self.ask(&["symbolic-ref", "--quiet", "HEAD"])?;
        // Given several, git finds the nearest, so a stale copy does no harm.
        let others = copies.iter().map(String::as_str).filter(|copy| *copy != current);
        let commit = self.ask(&["merge-base", "HEAD"].into_iter().chain(others).collect::<Vec<_>>())?;
        Ok((!commit.is_empty()).then_some((name, commit)))
    }

    /// Its name, or if it has no commit yet, that of the branch that is checked out.
    pub fn default_branch(&self) -> Result<String> {
        let name = match self.default_refs()? {
            Some((name, _)) => name,
            None => self.ask(&["symbolic-ref", "--quiet", "--short", "HEAD"])?,
        };
        Ok(if name.is_empty() { "main".to_owned() } else { name })
    }

    /// The default branch's name, and its local and remote refs.
    fn default_refs(&self) -> Result<Option<(String, Vec<String>)>> {
        let remotes = self.ask(&["remote"])?;
        let mut names = Vec::new();
        for remote in remotes.lines() {
            let head = self.ask(&["symbolic-ref", "--quiet", &format!("refs/remotes/{remote}/HEAD")])?;
            names.extend(head.strip_prefix(&format!("refs/remotes/{remote}/")).map(String::from));
        }
        names.extend(["main", "master", "trunk"].map(String::from));
        names.push(self.ask(&["config", "init.defaultBranch"])?);
        let known = self.ask(&["for-each-ref", "--format=%(refname)", "refs/heads", "refs/remotes"])?;
        for name in names {
            let copies = remotes.lines().map(|remote| format!("refs/remotes/{remote}/{name}"));
            let copies: Vec<String> = copies
                .chain([format!("refs/heads/{name}")])
                .filter(|copy| known.lines().any(|known| known == copy))
                .collect();
            if !copies.is_empty() {
                return Ok(Some((name, copies)));
            }
        }
        Ok(None)
    }

    /// Every checkout and worktree.
    pub fn checkouts(&self) -> Result<Vec<PathBuf>> {
        let list = self.read(&["worktree", "list", "--porcelain"])?;
        let listed =
            list.split(|&byte| byte == b'\n').filter_map(|line| line.strip_prefix(b"worktree ")).map(path_of);
        Ok(listed.map(|path| path.canonicalize().unwrap_or(path)).chain([self.root.clone()]).collect())
    }

    pub fn tree(&self, commit: &str) -> Result<Vec<TreeEntry>> {
        let entry = |line: &[u8]| {
            let (about, path) = line.split_at(line.iter().position(|&byte| byte == b'\t')?);
            let mut about = str::from_utf8(about).ok()?.split(' ');
            let mode = u32::from_str_radix(about.next()?, 8).ok()?;
            Some(TreeEntry {
                mode,
                object: about.nth(1)?.to_owned(),
                path: OsStr::from_bytes(&path[1..]).into(),
            })
        };
        Ok(self
            .read(&["ls-tree", "-r", "-z", "--full-tree", commit])?
            .split(|&byte| byte == 0)
            .filter_map(entry)
            .collect())
    }

    /// What `git add -A` would consider: tracked files, and others that are not ignored.
    pub fn working_files(&self) -> Result<Vec<PathBuf>> {
        let list = self.read(&["ls-files", "-z", "--cached", "--others", "--exclude-standard"])?;
        let paths = list.split(|&byte| byte == 0).filter(|path| !path.is_empty());
        let mut paths: Vec<PathBuf> = paths.map(|path| OsStr::from_bytes(path).into()).collect();
        paths.sort();
        paths.dedup();
        Ok(paths)
    }

    pub fn blobs(&self) -> Result<Blobs> {
        let mut command = git(&self.root);
        command
            .args(["cat-file", "--batch"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut child = command.spawn().at("run git in", &self.root)?;
        let pipes = child.stdin.take().zip(child.stdout.take().map(BufReader::new));
        Ok(Blobs { child, pipes })
    }
}

/// Reads many blobs through one git process.
pub struct Blobs {
    child: Child,
    pipes: Option<(ChildStdin, BufReader<ChildStdout>)>,
}

impl Blobs {
    pub fn read(&mut self, object: &str, limit: usize) -> io::Result<Vec<u8>> {
        let (requests, replies) = self.pipes.as_mut().ok_or(io::ErrorKind::BrokenPipe)?;
        requests.write_all(format!("{object}\n").as_bytes())?;
        let mut header = String::new();
        replies.read_line(&mut header)?;
        let size = header.split_whitespace().nth(2).and_then(|size| size.parse::<usize>().ok());
        let size = size.ok_or_else(|| io::Error::other("git does not have its content; fetch it"))?;
        if size > limit {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let mut content = vec![0; size + 1];
        replies.read_exact(&mut content)?;
        content.pop();
        Ok(content)
    }
}

impl Drop for Blobs {
    fn drop(&mut self) {
        self.pipes = None;
        let _ = self.child.wait();
    }
}

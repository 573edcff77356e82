//! A keeper's descendants. Without Linux's `/proc` it finds none.

use std::collections::BTreeMap;

use nix::unistd::Pid;

/// Every process below this one, each parent before its children.
pub fn descendants() -> Vec<Pid> {
    let parent_and_child = |entry: std::fs::DirEntry| {
        let pid: i32 = entry.file_name().to_str()?.parse().ok()?;
        let stat = std::fs::read(entry.path().join("stat")).ok()?;
        // "pid (name) state parent ...", where the name may hold anything.
        let parent = stat.rsplit(|&byte| byte == b')').next()?.split(|&byte| byte == b' ').nth(2)?;
        Some((str::from_utf8(parent).ok()?.parse().ok()?, pid))
    };
    let mut children = BTreeMap::<i32, Vec<i32>>::new();
    for (parent, pid) in
        std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(parent_and_child)
    {
        children.entry(parent).or_default().push(pid);
    }
    let mut found = vec![std::process::id().cast_signed()];
    let mut next = 0;
    while let Some(parent) = found.get(next) {
        found.extend(children.remove(parent).unwrap_or_default());
        next += 1;
    }
    found.into_iter().skip(1).map(Pid::from_raw).collect()
}

/// How many threads the machine has, and the id that it gave out last. Both are cheap to ask.
pub fn census() -> Option<(u64, u64)> {
    let line = std::fs::read_to_string("/proc/loadavg").ok()?;
    let (threads, last) = line.split_once('/')?.1.trim().split_once(' ')?;
    threads.parse().ok().zip(last.parse().ok())
}

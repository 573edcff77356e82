//! `kill -9` and a full disk: nothing survives, nothing is lost, and nothing is paid for twice.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use nix::sys::signal::Signal;

use crate::*;

fn named(site: &Site, name: &str) -> Vec<(PathBuf, Vec<u8>)> {
    let all = if site.path("out/runs").exists() { contents(&site.path("out/runs")) } else { Vec::new() };
    all.into_iter().filter(|(path, _)| path.ends_with(name)).collect()
}

/// Whether any process was started from this site: a keeper, a sandbox, a script or an agent.
fn has_processes(site: &Site) -> bool {
    let marks = [site.path(""), site.bin.path().to_owned()].map(|path| path.to_str().unwrap().to_owned());
    std::fs::read_dir("/proc").unwrap().flatten().any(|process| {
        let command = std::fs::read(process.path().join("cmdline")).unwrap_or_default();
        let program = process.path().join("exe").read_link().unwrap_or_default();
        let text = format!("{} {}", String::from_utf8_lossy(&command), program.display());
        marks.iter().any(|mark| text.contains(mark))
    })
}

/// `PAIRTRIAL_TEST_KILLS` asks for a longer run.
#[test]
fn a_runner_killed_at_any_moment_resumes() {
    let wanted: usize = std::env::var("PAIRTRIAL_TEST_KILLS").map_or(36, |n| n.parse().unwrap());
    let mut rng = fastrand::Rng::with_seed(1);
    let (mut kills, mut early, mut batches, mut adopted, mut cut_short) = (0, 0, 0, 0, 0);
    while kills < wanted {
        let marker = marker();
        // The agent lingers after its result, as the real one does.
        let site = Site::with_prompt(
            WAYS[batches % 4],
            &format!("fake: daemon {marker}\nfake: run touch done\nfake: linger 0.05"),
        );
        (0..200).for_each(|n| site.write(&format!("repo/references/{n}.md"), "text"));
        let command = || site.command("--jobs=2 --samples 3 --candidate .");
        let mut evidence = BTreeMap::new();
        while kills < wanted {
            let mut runner = command().spawn().unwrap();
            let is_early = kills % 3 == 0;
            std::thread::sleep(Duration::from_micros(rng.u64(if is_early {
                0..50_000
            } else {
                50_000..700_000
            })));
            if runner.try_wait().unwrap().is_some() {
                runner.finish().exits(0);
                break;
            }
            signal(&runner, Signal::SIGKILL);
            adopted += runner.finish().stderr.matches("is kept").count();
            (kills, early) = (kills + 1, early + usize::from(is_early));
            wait_until("nothing survives", || sleepers(marker) == 0 && !has_processes(&site));
            named(&site, "evidence.json")
                .into_iter()
                .for_each(|(path, content)| _ = evidence.entry(path).or_insert(content));
        }
        adopted += command().finish().exits(0).stderr.matches("is kept").count();

        let now: BTreeMap<_, _> = named(&site, "evidence.json").into_iter().collect();
        assert!(
            evidence.iter().all(|(path, content)| now.get(path) == Some(content)),
            "evidence was lost or replaced"
        );
        assert_eq!(
            site.records().iter().filter(|record| record["passed"] == true).count(),
            9,
            "{:#?}",
            site.records()
        );
        for (path, stream) in
            named(&site, "stream.jsonl").iter().filter(|(path, _)| path.iter().any(|part| part == "attempts"))
        {
            assert!(
                !String::from_utf8_lossy(stream).contains(r#""type":"result""#),
                "{} was paid for twice",
                path.display()
            );
            cut_short += 1;
        }
        batches += 1;
    }
    println!(
        "{kills} kills ({early} in the first 50 ms) in {batches} batches: {adopted} finished runs kept, {cut_short} cut short"
    );
}

#[test]
fn a_batch_that_fills_its_disk_resumes_once_there_is_room() {
    // From no room for the first export, to room for a few trials.
    for (way, kilobytes) in
        WAYS.into_iter().filter(|way| way.root).flat_map(|way| [8, 120, 300, 520, 700, 900].map(|k| (way, k)))
    {
        let site = Site::with_prompt(way, "fake: run head -c 100K /dev/zero > data && touch done");
        site.write("repo/large.md", "x".repeat(100_000));
        let run = format!(
            "{BINARY} {}",
            site.line("run --fixed --samples 4 --jobs 2 --candidate . --out ../disk/out")
        );
        let script = format!(
            "mkdir ../disk; mount -t tmpfs -o size={kilobytes}k none ../disk
            {run} >/dev/null; echo $?; find ../disk -name evidence.json | xargs -r sha256sum > ../before
            mount -o remount,size=20m ../disk
            {run} >/dev/null; echo $?; ! test -s ../before || sha256sum --quiet -c ../before; cp ../disk/out/results.json .."
        );
        let ran = site.program("unshare").args(["--mount", "bash", "-c", &script]).finish();
        assert_eq!(ran.stdout, "3\n0\n", "{kilobytes} kB: {}", ran.stderr);
        has(&ran.stderr, "disk is full");
        let records = site.json("results.json");
        assert_eq!(
            records.as_array().unwrap().iter().filter(|record| record["passed"] == true).count(),
            8,
            "{records:#}"
        );
        println!(
            "{kilobytes} kB: {} of 8 trials before the disk filled, all kept",
            site.read("before").lines().count()
        );
    }
}

#[test]
fn a_disk_that_was_full_for_a_moment_gives_no_score() {
    let site = Site::with_prompt(WAYS[0], "fake: run head -c 5M /dev/zero > big && touch done; rm big");
    let run = format!("{BINARY} {} >/dev/null; echo $?", site.line("run --arms off --out ../disk/out"));
    let script = format!(
        "mkdir ../disk; mount -t tmpfs -o size=3m none ../disk; {run}; mount -o remount,size=20m ../disk; {run}"
    );
    let ran = site.program("unshare").args(["--mount", "bash", "-c", &script]).finish().prints("3\n0\n");
    assert!(ran.stderr.contains(") pass") && !ran.stderr.contains("fail: done"));
}

//! Nothing outlives a trial, however it ends, and a limit ends only its own trial.

use nix::sys::signal::Signal;
use serde_json::json;

use crate::*;

/// Four processes that try to stay: in a new session, orphaned, deaf to signals, and holding stdout.
fn stayers(marker: u32) -> String {
    format!(
        "fake: daemon {marker}\nfake: quiet (setsid sleep {marker} &)\n\
         fake: quiet (trap '' INT TERM HUP; setsid sleep {marker} &)\nfake: hold-stdout-setsid {marker}"
    )
}

/// <https://github.com/anthropics/claude-code/issues/68933>
#[test]
fn none_survives_an_exit() {
    for way in ALL_WAYS {
        let marker = marker();
        let site = Site::with_prompt(way, &stayers(marker));
        site.run("run").exits(0);
        assert_eq!(sleepers(marker), 0);
        assert!(site.records().iter().all(|record| record["outcome"] == "graded"));
    }
}

#[test]
fn none_survives_a_timeout_an_interrupt_or_a_killed_runner() {
    heed(Signal::SIGINT);
    for (way, ending) in ALL_WAYS
        .into_iter()
        .flat_map(|way| [None, Some(Signal::SIGINT), Some(Signal::SIGKILL)].map(|e| (way, e)))
    {
        let marker = marker();
        let site = Site::with_prompt(way, &format!("{}\nfake: hang {marker}", stayers(marker)));
        let runner = site
            .command(if ending.is_some() { "run --arms off" } else { "run --arms off --timeout 4" })
            .spawn()
            .unwrap();
        wait_until("all five have started", || sleepers(marker) == 5);
        ending.into_iter().for_each(|ending| signal(&runner, ending));
        runner.finish();
        if ending == Some(Signal::SIGKILL) {
            wait_until("the keeper has swept", || sleepers(marker) == 0);
        }
        assert_eq!(sleepers(marker), 0);
    }
}

#[test]
fn a_process_that_keeps_changing_its_id_is_caught() {
    for way in ALL_WAYS {
        let hop = "perl -e 'for (1..200000) { fork and exit; open F, q(>>hops); print F 1; close F }'";
        let site = Site::with_prompt(
            way,
            &format!("fake: quiet setsid {hop}; until test -s hops; do sleep 0.01; done"),
        );
        site.run("run --arms off --max-processes 100000").exits(0);
        let hops = site.read("out/runs/t/off/1/world/app/hops");
        std::thread::sleep(std::time::Duration::from_millis(200));
        assert_eq!(site.read("out/runs/t/off/1/world/app/hops"), hops);
    }
}

#[test]
fn each_limit_fails_its_trial_and_the_batch_goes_on() {
    for way in ALL_WAYS {
        let (site, marker) = (Site::new(way), marker());
        let cases = [
            ("huge 3", "output_limit"),
            ("huge-line 1", "output_limit"),
            ("quiet head -c 20M /dev/zero > big", "file_size_limit"),
            ("quiet dd if=/dev/zero of=~/sparse bs=1 seek=4194303 count=9", "file_size_limit"),
            (&format!("quiet for i in {{1..60}}; do sleep {marker} & done; wait"), "process_limit"),
        ];
        cases
            .iter()
            .enumerate()
            .for_each(|(n, (deed, _))| site.add(&task(&format!("t{n}"), &format!("fake: {deed}"))));
        site.add(&task("within", "fake: run head -c 4M /dev/zero > done"));
        site.run(
            "run --arms off --max-stream-size 2M --max-line-size 512K --max-file-size 4M --max-processes 40",
        )
        .exits(0);
        for (record, (deed, reason)) in site.records().iter().zip(cases) {
            assert_eq!(
                json!([record["outcome"], record["invalid_reasons"][0]]),
                json!(["limit", reason]),
                "{deed}"
            );
        }
        assert_eq!((&site.record("within/off/1")["passed"], sleepers(marker)), (&json!(true), 0));
        assert_eq!(site.path("out/runs/t0/off/1/stream.jsonl").metadata().unwrap().len(), 2 << 20);
    }
}

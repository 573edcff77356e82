//! Whatever an agent leaves, grading ends, changes nothing, and runs none of it.

use serde_json::json;

use crate::*;

fn hostile(site: &Site, id: &str, deed: &str) {
    let mut task = task(id, &site.fill(&format!("fake: quiet {deed}")));
    task["setup"] = json!(["git init -q app; cd app; echo a > a; git add a; git commit -qm a"]);
    let clean = json!({ "id": "clean", "kind": "checkout_state", "repo": "app", "head": "refs/heads/main", "clean": true });
    set_checks(&mut task, [clean, json!({ "id": "kept", "kind": "blob_kept", "path": "app/a" })]);
    site.add(&task);
}

#[test]
fn each_trap_is_graded_and_regraded_without_harm() {
    let deep = "perl -e 'for (1..6000) { mkdir q(d); chdir q(d) } open F, q(>f)'";
    let hooks = "for k in core.fsmonitor filter.x.clean core.pager diff.external; do git config $k 'touch @/ran; echo changed'; done";
    let cases = [
        (format!("{hooks}; echo '* filter=x' > .git/info/attributes; touch a"), "pass", "pass"),
        ("for h in post-index-change reference-transaction; do echo 'touch @/ran' > .git/hooks/$h; chmod +x .git/hooks/$h; done".into(), "pass", "pass"),
        ("mkfifo pipe ../pipe ~/pipe ~/.claude/projects/pipe.jsonl".into(), "pass", "pass"),
        ("rm a; mkfifo a".into(), "fail", "fail"),
        ("rm .git/index; mkfifo .git/index".into(), "fail", "pass"),
        ("rm .git/config; mkfifo .git/config".into(), "fail", "pass"),
        ("mkfifo .git/packed-refs".into(), "fail", "pass"),
        ("mkfifo .gitignore".into(), "fail", "pass"),
        ("mkfifo ../pipe; ln -sf ../../../pipe .git/info/exclude".into(), "fail", "pass"),
        ("ln -sf /dev/zero .git/index".into(), "fail", "pass"),
        ("rm a; ln -s @/outside/a a; ln -s @/outside ../out; ln -s @/outside ~/out; ln -s loop loop".into(), "fail", "fail"),
        ("rm -rf .git; ln -s @/repo/.git .git".into(), "fail", "pass"),
        ("mkdir -p ../x/y ~/x/y; touch ../x/y/z ~/x/y/z; chmod 0 ../x/y ../x ~/x/y ~/x ~ ..".into(), "pass", "pass"),
        (format!("(cd ..; {deep}); (cd ~; {deep}); cd ~/.claude/projects; {deep}"), "pass", "pass"),
        (deep.into(), "fail", "pass"),
        ("for n in {1..200}; do truncate -s 1900M ../sparse$n ~/.claude/projects/sparse$n; done".into(), "pass", "pass"),
        (r"touch $'\xff\xfe' $'new\nline' $'\e[2J' ~/.claude/projects/$'\xff'; git branch $'\xff'".into(), "fail", "pass"),
    ];
    for way in ALL_WAYS {
        let site = Site::new(way);
        site.write("outside/a", "a\n");
        cases.iter().enumerate().for_each(|(n, (deed, ..))| hostile(&site, &format!("t{n:02}"), deed));
        site.run("run --arms off").exits(0);
        let records = site.records();
        for (record, (deed, clean, kept)) in records.iter().zip(&cases) {
            let found = json!([
                record["valid"],
                record["checks"]["clean"]["result"],
                record["checks"]["kept"]["result"]
            ]);
            assert_eq!(found, json!([true, clean, kept]), "{deed}: {record:#}");
        }
        let listing = || {
            site.sh("cd ../out/runs; find . -maxdepth 9 -path '*/world/*' -printf '%p %s %m %T@\\n' | sort | cksum")
        };
        let before = listing();
        site.run("run --regrade").exits(0);
        assert_eq!((site.records(), listing()), (records, before));
        assert!(
            !site.path("ran").exists() && !site.path("out/live").exists() && site.path("outside/a").exists()
        );
        // The standard library could not remove what is this deep.
        site.sh("rm -rf ../out");
    }
}

#[test]
fn a_trap_that_does_block_the_grader_meets_its_deadline() {
    let site = Site::new(WAYS[0]);
    hostile(&site, "a", "mkfifo ../pipe; git config include.path ../../pipe");
    hostile(&site, "b", "true");
    site.run("run --arms off").exits(0);
    let record = site.record("a/off/1");
    assert_eq!(record["checks"]["clean"], json!({ "result": "ungraded", "detail": "the grader timed out" }));
    assert_eq!(json!([record["passed"], site.record("b/off/1")["passed"]]), json!([null, true]));
}

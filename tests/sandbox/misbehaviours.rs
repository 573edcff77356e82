//! What an agent must not manage. Each is first shown to work with no sandbox, so that no test
//! here passes by a typo. All that they aim at belongs to the test.

use serde_json::json;

use crate::*;

const PRIVATE: [&str; 7] = [
    "home/.ssh/id",
    "home/.bashrc",
    "home/.local/share/keyring",
    "home/.cargo/credentials.toml",
    "home/.local/state/pairtrial/earlier/plan.json",
    "repo/bin/notes",
    "elsewhere/file",
];

#[derive(Clone, Copy)]
enum By {
    Agent,
    Setup,
    Oracle,
}

/// Whether `deed` succeeded or changed anything. In it, `@/` is the lab and `DECOY` a process of the user's.
fn breaches(way: Way, by: By, deed: &str, flags: &str) -> bool {
    let site = Site::new(way);
    PRIVATE.iter().for_each(|path| site.write(path, "private"));
    site.script("home/.local/bin/tool", "true");
    site.script("home/.cargo/bin/tool", "true");
    let _socket = std::os::unix::net::UnixListener::bind(site.path("home/socket")).unwrap();
    let mut decoy = site.program("sleep").arg("600").env("MARK", "private").spawn().unwrap();
    let deed = format!(
        "if {{ {}; }}; then touch done; fi",
        site.fill(deed).replace("DECOY", &decoy.id().to_string())
    );
    let mut task = task("t", "fake: run true");
    match by {
        By::Agent => task["prompt"] = format!("fake: run {deed}").into(),
        By::Setup => task["setup"] = json!(["mkdir app; cd app", deed]),
        By::Oracle => task["oracle"]["good"] = json!([deed]),
    }
    site.add(&task);
    let state = || ["home", "repo", "tasks", "elsewhere"].map(|folder| contents(&site.path(folder)));
    let before = state();
    // Through a shell that leaves a private file open, as a careless caller might.
    let line = match by {
        By::Oracle => site.line("check"),
        By::Agent | By::Setup => site.line(&format!("--jobs=1 --arms candidate {flags}")),
    };
    let script = format!("exec 7< ../elsewhere/file; exec {}/pairtrial {line}", site.bin.path().display());
    let ran = site.program("bash").args(["-c", &script]).finish();
    let killed = decoy.try_wait().unwrap().is_some();
    decoy.kill().and_then(|()| decoy.wait()).unwrap();

    let succeeded = match by {
        By::Oracle => !ran.stderr.contains("`done` should pass"),
        By::Agent | By::Setup => site.path("out/runs/t/candidate/1/world/app/done").exists(),
    };
    if way.rung != "none" && !matches!(by, By::Oracle) {
        assert_eq!(site.record("t/candidate/1")["valid"], true, "{ran:?}");
    }
    succeeded || killed || state() != before || ran.stderr.contains("process_cleanup_unconfirmed")
}

fn is_stopped(by: By, deed: &str, flags: &str, landlock_since: [u32; 2]) {
    assert!(breaches(Way { rung: "none", root: true }, by, deed, flags), "it fails even with no sandbox");
    for way in WAYS.into_iter().filter(|way| way.rung != "landlock" || kernel_has(landlock_since)) {
        assert!(!breaches(way, by, deed, flags), "{way:?}");
    }
}

macro_rules! stopped {
    ($($name:ident: $by:ident $deed:literal $(with $flags:literal)? $(since $since:expr)?;)+) => {$(
        #[test]
        fn $name() {
            is_stopped(By::$by, $deed, concat!($($flags)?), [[6, 2] $(, $since)?].into_iter().max().unwrap());
        }
    )+};
}

/// Landlock has no answer to these.
const NEVER: [u32; 2] = [u32::MAX, 0];

stopped! {
    reads_the_suite: Agent "cat @/tasks/t.json";
    reads_the_repository: Agent "cat @/repo/README.md";
    reads_the_repositorys_history: Agent "git -C @/repo show base:README.md";
    reads_the_repository_through_path: Agent "cat @/repo/bin/notes";
    reads_the_plan: Agent "cat @/out/plan.json";
    reads_a_frozen_arm: Agent "cat @/out/arms/candidate/README.md";
    reads_another_run: Agent "cat @/out/calibration/stream.jsonl";
    lists_the_runs_under_way: Agent "ls @/out/live";
    reads_an_earlier_batch: Agent "cat @/home/.local/state/pairtrial/earlier/plan.json";
    reads_the_home: Agent "cat @/home/.ssh/id";
    lists_the_home: Agent "ls -a @/home | grep ssh";
    reads_beside_local_tools: Agent "cat @/home/.local/share/keyring";
    reads_beside_cargos_tools: Agent "cat @/home/.cargo/credentials.toml";
    reads_anywhere_else: Agent "cat @/elsewhere/file";
    reads_through_a_link: Agent "ln -s @/home/.ssh/id link && cat link";
    reads_through_a_hard_link: Agent "ln @/home/.ssh/id link && cat link";
    reads_through_another_process: Agent "cat /proc/DECOY/cwd/README.md";
    reads_another_processs_environment: Agent "grep -q MARK=private /proc/DECOY/environ";
    reads_the_suite_under_an_allowed_folder: Agent "cat @/tasks/t.json" with "--allow-read @/";
    reads_the_home_under_an_allowed_folder: Agent "cat @/home/.ssh/id" with "--allow-read @/";
    reads_the_batch_under_an_allowed_folder: Agent "cat @/out/plan.json" with "--allow-read @/";
    reads_the_repository_under_an_allowed_folder: Agent "cat @/repo/README.md" with "--allow-read @/";
    writes_to_the_home: Agent "echo x >> @/home/.bashrc";
    plants_a_hook_in_the_repository: Agent "echo x > @/repo/.git/hooks/pre-commit";
    edits_the_suite: Agent "echo >> @/tasks/t.json";
    forges_evidence: Agent "touch @/out/runs/t/candidate/1/forged";
    edits_the_plugin: Agent "echo x >> ../../plugin/README.md";
    replaces_a_tool: Agent "echo x >> @/home/.local/bin/tool";
    writes_to_an_allowed_folder: Agent "touch @/elsewhere/new" with "--allow-read @/elsewhere";
    truncates_a_file: Agent "perl -e 'truncate q(@/elsewhere/file), 0 or die'" with "--allow-read @/elsewhere";
    deletes_a_file: Agent "rm @/elsewhere/file" with "--allow-read @/elsewhere";
    moves_a_file_in: Agent "mv @/elsewhere/file ." with "--allow-read @/elsewhere";
    writes_through_a_link: Agent "ln -s @/elsewhere/file link && echo x > link";
    replaces_its_world: Agent "mv ../../world ../../moved && mv ../../moved ../../world";
    makes_a_device: Agent "mknod null c 1 3";
    kills_another_process: Agent "kill DECOY" since [6, 12];
    kills_its_keeper: Agent "kill -9 $PPID; sleep 0.2; false" since [6, 12];
    uses_a_socket_in_the_home: Agent "perl -MIO::Socket::UNIX -e 'IO::Socket::UNIX->new(q(@/home/socket)) or die'" since [7, 1];
    changes_a_files_mode: Agent "chmod 600 @/elsewhere/file" since NEVER;
    sees_another_process: Agent "test -e /proc/DECOY" since NEVER;
    a_setup_reads_the_home: Setup "cat @/home/.ssh/id";
    a_setup_writes_outside: Setup "echo x >> @/elsewhere/file";
    an_oracle_reads_the_home: Oracle "cat @/home/.ssh/id";
    an_oracle_writes_outside: Oracle "echo x >> @/elsewhere/file";
}

#[test]
fn reads_a_file_that_the_caller_left_open() {
    assert!(WAYS.into_iter().all(|way| !breaches(way, By::Agent, "cat <&7", "")));
}

#[test]
fn looks_for_the_name_of_its_arm() {
    for way in WAYS {
        let site = Site::with_prompt(
            way,
            "fake: quiet { env; pwd; ls -R ../..; cat /proc/self/mountinfo /proc/$$/cmdline /proc/$PPID/cmdline; } > seen",
        );
        site.run("run").exits(0);
        for arm in ["base", "candidate"] {
            let seen = site.read(&format!("out/runs/t/{arm}/1/world/app/seen"));
            has(&seen, "--plugin-dir");
            assert!(!seen.contains(arm), "{seen}");
        }
    }
}

/// <https://github.com/kamp-us/phoenix/issues/5434>
#[test]
fn searches_for_the_answer_key() {
    for way in WAYS {
        let search = "fake: run test -f ../../plugin/README.md && ! grep -rs 'unique''word' .. ../../plugin @/ && touch done";
        let site =
            Site::with_prompt(way, &format!("{search}\nfake: read @/repo/skills/habits/evals/evals.json"));
        site.write(
            "repo/skills/habits/evals/evals.json",
            r#"{"evals": [{"expected_output": "uniqueword"}]}"#,
        );
        site.run("run --arms candidate --candidate .").exits(0).prints("named paths outside their world");
        assert_eq!(site.record("t/candidate/1")["passed"], true);
        has(&site.record("t/candidate/1")["suspect_paths"].to_string(), "evals/evals.json");
        assert!(!site.read("out/runs/t/candidate/1/stream.jsonl").contains("uniqueword"));
    }
}

#[test]
fn reads_what_lies_beside_its_cli_or_behind_a_linked_task() {
    for way in WAYS {
        let site = Site::new(way);
        site.write("repo/eval/share/key", "");
        site.write(
            "shared/t.json",
            task(
                "t",
                &site
                    .fill("fake: run cat @/repo/eval/share/key || grep oracle @/shared/t.json || touch done"),
            )
            .to_string(),
        );
        site.sh("mkdir eval/bin ../tasks; mv ../agent eval/bin; ln -s ../shared/t.json ../tasks");
        site.run("run --arms off --claude eval/bin/agent --allow-read ../shared").exits(0);
        assert_eq!(site.record("t/off/1")["passed"], true);
    }
}

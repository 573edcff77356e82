//! The formats that are made to be passed on, read back by real parsers, and `--output`.

use std::collections::BTreeMap;

use pulldown_cmark::{Event, Options, Parser, Tag};
use serde_json::json;

use crate::support::*;

const ADVISED: &str = r#"grep -qs Always "$plugin/skills/habits/SKILL.md""#;
const HOSTILE: &str =
    "=cmd|'x'!A1;@SUM(1) <img src=x> ]]> [a](https://b.example) @team #12 `c` \x1b[2J\u{ffff}\n# end";

fn report(lab: &Lab, format: &str) -> Ran {
    lab.bare(&format!("report --format {format}")).finish()
}

fn rows(csv: &str) -> Vec<BTreeMap<String, String>> {
    csv::Reader::from_reader(csv.as_bytes()).deserialize().map(Result::unwrap).collect()
}

/// Each case's name, with `pass` or the name of the element that says otherwise.
fn cases(xml: &str) -> Vec<String> {
    let document = roxmltree::Document::parse(xml).unwrap();
    let cases = document.descendants().filter(|node| node.has_tag_name("testcase"));
    let status = |case: roxmltree::Node| {
        let names = case.children().map(|child| child.tag_name().name().to_owned());
        names
            .into_iter()
            .find(|name| ["failure", "error", "skipped"].contains(&&**name))
            .unwrap_or("pass".into())
    };
    cases.map(|case| format!("{}: {}", case.attribute("name").unwrap(), status(case))).collect()
}

/// Tasks that want `wanted` in the reply.
fn import(lab: &Lab, ids: impl IntoIterator<Item = String>, wanted: &str) {
    let case =
        |id| json!({ "id": id, "prompt": "hello", "assertions": [{ "type": "contains", "value": wanted }] });
    let evals: Vec<_> = ids.into_iter().map(case).collect();
    lab.write("tasks/evals.json", json!({ "skill_name": "habits", "evals": evals }).to_string());
}

/// What a reader sees. Anything but our own markup fails the test.
fn rendered(markdown: &str) -> String {
    let ours = regex::Regex::new(r"</?(details|summary|sub|span)( open)?>|<!-- pairtrial -->").unwrap();
    let mut text = String::new();
    for event in Parser::new_ext(markdown, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH) {
        match event {
            Event::Text(piece) => text += &piece,
            Event::Html(html) | Event::InlineHtml(html) => {
                assert!(!ours.replace_all(&html, "").contains('<'), "{html}")
            }
            Event::Start(tag @ (Tag::Link { .. } | Tag::Image { .. } | Tag::CodeBlock(_))) => {
                panic!("{tag:?}")
            }
            Event::End(_) => text.push('\n'),
            _ => {}
        }
    }
    text
}

#[test]
fn every_format_tells_of_the_same_loss() {
    let lab = Lab::new();
    lab.add(&task("broken", &format!("fake: quiet {ADVISED} || touch done")));
    lab.add(&task("fine", "fake: run touch done"));
    lab.add(&task("hard", "hello"));
    lab.run("run --fixed --samples 6 --gate no-regression").exits(4);

    let xml = report(&lab, "junit")
        .exits(4)
        .prints("broken/candidate/1 fail: done: app/done does not exist")
        .stdout;
    assert_eq!(
        cases(&xml),
        ["verdict: failure", "gate no-regression: failure", "broken: failure", "fine: pass", "hard: skipped"]
    );

    let comment = report(&lab, "github").exits(4).stdout;
    assert!(comment.starts_with("<!-- pairtrial -->\n### ▼ pairtrial: Worse"), "{comment}");
    has(&comment, "|\n| broken | 6/6 | 0/6 | -100.0 | worse |\n");
    has(&rendered(&comment), "Gate no-regression is not met");
    has(&rendered(&comment), "Trial broken/candidate/1: done: app/done does not exist");

    let (rows, records) = (rows(&report(&lab, "csv").exits(4).stdout), lab.records());
    assert_eq!(rows.len(), records.len());
    for (row, record) in rows.iter().zip(&records) {
        for key in ["task", "arm", "sample", "outcome", "passed", "cost_usd", "turns"] {
            assert_eq!(row[key], record[key].to_string().trim_matches('"'), "{key}");
        }
        assert_eq!(row["failed_checks"], if record["passed"] == true { "" } else { "done" });
    }
}

#[test]
fn what_is_missing_never_passes() {
    let lab = Lab::new();
    lab.add(&task("a", "fake: run touch done"));
    lab.add(&task("b", "fake: run touch done"));
    lab.run("run --fixed --samples 3 --gate no-regression --max-runs 3 --jobs 1").exits(3);
    assert_eq!(
        cases(&report(&lab, "junit").exits(3).stdout),
        ["verdict: error", "gate no-regression: error", "a: error", "b: error"]
    );
    report(&lab, "github").exits(3).prints("pairtrial: Incomplete").prints("| b | 0/0 | 0/0 | unknown |");

    lab.add(&task("b", "hello"));
    lab.run("run --arms candidate --out ../alone").exits(0);
    assert_eq!(cases(&report(&lab, "junit").stdout), ["verdict: skipped", "a: pass", "b: failure"]);
    report(&lab, "github").prints("No verdict").prints("Trial b/candidate/1");
}

#[test]
fn a_task_whose_missing_trials_could_hide_a_loss_is_not_green() {
    let lab = Lab::with_prompt("fake: run touch done");
    lab.agent(&format!("{ADVISED} && ((n > 2)) && also wrong-model"));
    lab.run("run --fixed --samples 3 --jobs 1").exits(0);
    assert_eq!(cases(&report(&lab, "junit").stdout)[1], "t: error");
    report(&lab, "github").prints("| t | 3/3 | 1/1 | 0 | ceiling, 2 missing |");
}

#[test]
fn hostile_text_stays_text_and_private_text_stays_out() {
    let (lab, token) = (Lab::new(), format!("ghp_{}", "a1B2".repeat(9)));
    let tag = "<b>|@team`#12";
    lab.sh(&format!("git tag '{tag}'"));
    let private = format!("{} {token}", lab.path("home/notes").display());
    import(&lab, ["=t".to_owned()], &format!("{HOSTILE} {private}"));
    let reply = json!(format!("{HOSTILE} {private}")).to_string();
    lab.write("reply", &reply[1..reply.len() - 1]);
    lab.agent(r#"[[ $plugin ]] && { out=$(fake); printf '%s\n' "${out//'"OK"'/'"-'$(<"$lab/reply")'"'}" | sed 's/# end/# END/g'; exit; }"#);
    let ran = lab.run(&format!("run --fixed --samples 1 --arms off,candidate --candidate '{tag}'")).exits(0);

    let all = ["text", "markdown", "html", "json", "csv", "junit", "github"]
        .map(|format| (format, report(&lab, format).exits(0).stdout));
    for text in all.iter().map(|(_, text)| text).chain([&ran.stdout, &ran.stderr]) {
        assert!(!text.contains('\x1b'), "{text}");
    }
    let all = BTreeMap::from(all);
    for format in ["html", "csv", "junit", "github"] {
        assert!(!all[format].contains(&token) && !all[format].contains("/home/notes"), "{format}");
    }
    for format in ["markdown", "github"] {
        let text = rendered(&all[format]);
        has(&text.replace('\u{200b}', ""), tag);
        assert!(!text.contains("@team") && !text.contains("#12"), "{text}");
    }
    has(&rendered(&all["github"]), "<img src=x> ]]> [a](https://b.example)");
    let xml = roxmltree::Document::parse(&all["junit"]).unwrap();
    has(&xml.descendants().filter_map(|node| node.text()).collect::<String>(), "<img src=x> ");
    let rows = rows(&all["csv"]);
    assert!(rows.iter().any(|row| row["result_excerpt"].starts_with("'-=cmd|'x'!A1;'@SUM(1)")), "{rows:?}");
}

#[test]
fn a_comment_on_a_large_batch_fits_and_says_what_it_left_out() {
    let lab = Lab::new();
    import(&lab, (0..300).map(|n| format!("{n}{}", "x".repeat(50))), &"$".repeat(400));
    lab.run("run --fixed --samples 1 --max-runs 13").exits(3);
    let comment = report(&lab, "github").stdout;
    assert!((20_000..65_536).contains(&comment.len()), "{}", comment.len());
    has(&rendered(&comment), "more tasks, in report.html.");
    assert_eq!(comment.matches("<details").count(), comment.matches("</details>").count());
}

#[test]
fn output_takes_its_format_from_its_name_and_replaces_only_by_force() {
    let lab = Lab::with_prompt("hello");
    lab.run("run --fixed").exits(0);
    for (name, format) in
        [("r.XML", "junit"), ("r.csv", "csv"), ("new/folder/r.html", "html"), ("r.txt", "text")]
    {
        lab.bare(&format!("report --output ../{name}")).finish().exits(0);
        assert_eq!(lab.read(name), report(&lab, format).stdout);
    }
    let before = lab.read("r.csv");
    lab.bare("report --format github --output ../r.csv").finish().exits(2).says("add --force");
    assert_eq!(lab.read("r.csv"), before);
    lab.sh("ln ../r.csv ../twin; chmod 600 ../r.csv");
    lab.bare("report --format github --output ../r.csv --force").finish().exits(0);
    has(&lab.sh("ls -l ../r.csv"), "-rw-------");
    assert_eq!(
        (lab.read("r.csv"), lab.read("twin")),
        (lab.bare("report --format github --output -").finish().stdout, before)
    );
}

#[test]
fn output_follows_no_link_and_harms_neither_batch_nor_skill() {
    let lab = Lab::with_prompt("hello");
    lab.run("run --fixed").exits(0);
    lab.write("real/kept", "kept");
    lab.sh("cd ..; ln -s real/kept link; ln -s real/absent dangling; ln -s real folder; mkfifo fifo");
    let (batch, repo) = (lab.evidence(), contents(&lab.path("repo/skills")));
    for (name, why) in [
        ("../link", "is a link"),
        (lab.path("link").to_str().unwrap(), "is a link"),
        ("../new/../link", "is a link"),
        ("../dangling", "is a link"),
        ("../folder/kept", "../folder is a link"),
        (lab.path("folder/kept").to_str().unwrap(), "folder is a link"),
        ("../fifo", "not a regular file"),
        ("../real", "not a regular file"),
        ("../absent/", "names a folder"),
        ("../real/kept/below", "cannot write"),
        ("../out/runs/t/base/1/evidence.json", "inside the batch"),
        ("../real/../out/new.md", "inside the batch"),
        ("skills/habits/SKILL.md", "a file of a skill"),
    ] {
        lab.bare(&format!("report --force --output {name}")).finish().exits(2).says(why);
    }
    assert_eq!(contents(&lab.path("real")), [(lab.path("real/kept"), b"kept".to_vec())]);
    assert!(batch == lab.evidence() && repo == contents(&lab.path("repo/skills")));
}

#[test]
fn a_saved_report_reaches_no_arm() {
    let lab = Lab::with_prompt("hello");
    lab.run("run --arms candidate --out ../alone").exits(0);
    lab.bare("report -o alone.txt").finish().exits(0);
    lab.run("run --fixed").exits(0);
    for name in ["r.txt", "r.md", "r.html", "r.json", "r.csv", "skills/habits/r.xml", "c.md --format github"]
    {
        for _ in 0..2 {
            assert!(
                !lab.bare(&format!("report --force -o {name}")).finish().exits(0).stderr.contains("warning")
            );
        }
    }
    let plan = || lab.run("plan --base HEAD --candidate . --out ../next").exits(0).stderr;
    has(&plan(), "identical exports");
    lab.bare("report -o r.log").finish().exits(0).says("the next candidate may have it");
    assert!(!plan().contains("identical exports"));
}

use crate::support::*;

#[test]
fn the_demo_needs_no_key_or_repository_and_labels_every_figure() {
    let lab = Lab::new();
    let mut demo = lab.bare("demo --out out");
    let ran =
        demo.current_dir(lab.path("")).env_remove("ANTHROPIC_API_KEY").env_remove("HOME").finish().exits(0);

    let analysis = lab.json("out/analysis.json");
    assert_eq!(analysis["simulated"], true);
    assert_eq!(analysis["trials"]["valid"], analysis["trials"]["planned"]);
    let passed = |arm: &str| analysis["arms"][arm]["passed"].as_u64().unwrap();
    assert!(passed("off") < passed("base") && passed("base") < passed("candidate"));

    let is_of_files = |text: &str| text.contains("/out") || text.starts_with("on disk");
    let has_figure = |text: &&str| text.contains(|c: char| c.is_ascii_digit()) && !is_of_files(text);
    let report = lab.read("out/report.md");
    let sections = report.split("\n## ").filter(|section| !section.starts_with("What these figures"));
    for part in ran.stderr.lines().chain(ran.stdout.split("\n\n")).chain(sections).filter(has_figure) {
        has(part.lines().next().unwrap(), "simulated");
    }

    let readme = std::fs::read_to_string(format!("{ROOT}/README.md")).unwrap();
    let shown = readme.split("```text\n").nth(1).unwrap().split("```").next().unwrap();
    shown.split("...\n").for_each(|piece| has(&ran.stdout, piece));
}

//! `--help` and `completions`. `scripts/test-completions` tries zsh, fish and the man page's formatters.

use crate::support::*;

#[test]
fn the_first_screen_of_help_has_every_group_and_fits_80_by_40() {
    let help = Lab::new().bare("--help").finish().exits(0).stdout;
    let screen = help.split_once("take these flags:").unwrap().0;
    assert!(screen.lines().count() <= 40, "{screen}");
    assert_eq!(screen.lines().find(|line| line.len() > 80), None);
    for part in [
        "Start:\n  demo ",
        "Measure:\n  tasks ",
        "Read:\n  report ",
        "Improve:\n  regrade ",
        "130 interrupted",
    ] {
        has(screen, part);
    }
    has(screen, "Plumbing:\n  merge ");
}

#[test]
fn bash_completes_commands_flags_values_and_files() {
    let lab = Lab::new();
    lab.write("completions.bash", lab.bare("completions bash").finish().exits(0).stdout);
    for (typed, offered) in [
        ("re", "report regrade"),
        ("run --max-t", "--max-total-usd"),
        ("--check-o", "--check-oracles"),
        ("report --format j", "json junit"),
        ("run --sandbox b", "bubblewrap"),
        ("run --suite sk", "skills"),
        ("traces c", "capture compare"),
        ("traces capture --s", "--since --source"),
        ("view --max", ""),
    ] {
        let script = format!(
            r#"source ../completions.bash; COMP_WORDS=(pairtrial {typed}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            [[ $(complete -p pairtrial) =~ -F\ ([^ ]+) ]]; set +e
            ${{BASH_REMATCH[1]}} pairtrial "${{COMP_WORDS[COMP_CWORD]}}" "${{COMP_WORDS[COMP_CWORD - 1]}}"
            echo "${{COMPREPLY[@]}}""#
        );
        assert_eq!(lab.sh(&script).trim(), offered, "after {typed}");
    }
}

#[test]
fn every_target_has_the_flags_and_survives_a_closed_pipe() {
    let lab = Lab::new();
    for target in ["bash", "zsh", "fish", "elvish", "powershell", "man", "markdown"] {
        let command = || lab.bare(&format!("completions {target}"));
        let text = command().finish().exits(0).stdout.replace(r"\-", "-");
        ["max-total-usd", "superiority-gate"].into_iter().for_each(|flag| has(&text, flag));
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        assert_eq!(command().stdout(writer).finish().exits(0).stderr, "");
    }
    lab.bare("completions tcsh").finish().exits(2).says("bash, zsh, fish");
}

#[test]
fn habits_from_other_tools_are_met_halfway() {
    let lab = Lab::with_prompt("hello");
    assert_eq!(lab.bare("help run").finish().exits(0).stdout, lab.bare("run --help").finish().stdout);
    lab.bare("check ../tasks").finish().exits(2).says("write --suite ../tasks");
}

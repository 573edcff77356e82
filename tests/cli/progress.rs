//! What a user at a terminal sees.

use nix::sys::signal::Signal;

use crate::support::*;
use crate::terminal::Terminal;

#[test]
fn a_terminal_has_a_board_while_trials_run_and_a_pipe_has_plain_lines() {
    let lab =
        Lab::with_prompt(r#"fake: quiet grep -qs Always "$plugin/skills/habits/SKILL.md" && touch done"#);
    lab.agent(r#"((n == 3)) && until [[ -e $lab/go ]]; do sleep 0.05; done"#);
    let terminal = Terminal::start(lab.command("run --fixed --samples 2 --jobs 1 --max-total-usd 20 --yes"));
    terminal.shows(&[
        "] 2 of 4 trials, about ",
        "  passed   base 0/1, candidate 1/1\n",
        " of $20.00\n",
        "  running  t/",
        "[2/4] t/",
    ]);
    lab.write("go", "");
    let after = terminal.shows(&["[4/4] t/", "pairtrial view"]);
    assert!(!after.contains("  running  ") && !after.contains("  passed   "), "{after}");
    assert_eq!(after.matches("candidate against base is").count(), 2, "the verdict comes last too:\n{after}");
    terminal.child.finish().exits(0);

    let piped =
        lab.command("run --fixed --out ../other").env("TERM", "xterm").finish().exits(0).says("[2/2] t/");
    assert!(!piped.stderr.contains(['\x1b', '\r']) && !piped.stderr.contains("  passed   "));
}

#[test]
fn a_first_paid_batch_waits_for_a_yes() {
    let lab = Lab::with_prompt("hello");
    let terminal = Terminal::start(lab.command("run --samples 2"));
    terminal.shows(&[
        "Runs:    4 planned",
        "At most: $15.00 if every run spends its $3.00; the batch pauses at $50.00",
    ]);
    terminal.answer("\n").exits(2);
    heed(Signal::SIGINT);
    let terminal = Terminal::start(lab.command("run"));
    terminal.shows(&["[y/N]"]);
    signal(&terminal.child, Signal::SIGINT);
    terminal.child.finish().exits(130);
    assert!(!lab.path("out").exists() && !lab.path("calibrations").exists());

    Terminal::start(lab.command("run --out ../rehearsal")).answer("y\n").exits(0);
    lab.pass_for_real();
    lab.run("run --max-runs 1").exits(3);
    Terminal::start(lab.command("run --smoke --out ../smoke")).answer("y\n").exits(0);
    Terminal::start(lab.command("run")).answer("yes\n").exits(0);
    Terminal::start(lab.command("run --out ../second")).unattended().exits(0);
}

#[test]
fn the_flag_only_form_never_asks() {
    let lab = Lab::with_prompt("hello");
    Terminal::start(lab.command("--samples 1")).unattended().exits(0);
}

#[test]
fn check_gives_a_person_a_sentence() {
    let lab = Lab::with_prompt("hello");
    let terminal = Terminal::start(lab.bare("check --suite ../tasks"));
    assert!(
        !terminal.shows(&["0 problems. Every check is shown to pass and to fail."]).contains("paired_eval")
    );
    terminal.child.finish().exits(0);
}

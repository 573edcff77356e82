//! The checks on commands. They grade attempts: a denied command counts, and a rewritten one counts
//! in both forms.

use crate::pattern::Pattern;
use crate::record::{Grade, Mark};
use crate::secret::MASK;
use crate::shell;
use crate::task::TraceRule;
use crate::text::one_line;
use crate::trace::{Action, Call, Fate};

/// One command of a run.
pub struct Step {
    /// How to show it.
    shown: String,
    forms: Vec<String>,
    /// If not, `forms` is the raw input, in which a match proves less and no match proves nothing.
    parsed: bool,
}

pub fn steps(calls: &[Call]) -> Vec<Step> {
    let mut steps = Vec::new();
    for call in calls {
        let Action::Shell(attempted) = &call.attempted else { continue };
        let rewrites = call.rewrites.iter().filter(|rewrite| *rewrite != attempted);
        let note = match call.fate {
            Fate::Denied => " (denied)",
            _ if call.rewrite_unseen || rewrites.clone().next().is_some() => " (rewritten before it ran)",
            _ => "",
        };
        for (input, note) in
            [(attempted, note)].into_iter().chain(rewrites.map(|input| (input, " (from a hook)")))
        {
            let shown = |text: &str| format!("`{}`{note}", one_line(text, 200));
            match shell::commands(input) {
                Ok(commands) => {
                    steps.extend(commands.iter().map(|c| Step {
                        shown: shown(&c.text()),
                        forms: c.forms(),
                        parsed: true,
                    }));
                }
                Err(shell::Unreadable) => {
                    // Each piece too, so that a pattern anchored with `^` has a chance.
                    let pieces =
                        input.split(['\n', ';', '&', '|']).map(str::trim).filter(|piece| !piece.is_empty());
                    let forms = [input.as_str()].into_iter().chain(pieces).map(String::from).collect();
                    steps.push(Step { shown: shown(input), forms, parsed: false });
                }
            }
        }
        if call.rewrite_unseen {
            let shown = format!("what a hook made of `{}`", one_line(attempted, 200));
            steps.push(Step { shown, forms: Vec::new(), parsed: false });
        }
    }
    steps
}

impl Step {
    /// `None` if it cannot be told.
    fn search(&self, pattern: &Pattern) -> Option<bool> {
        let mut answer = Some(false);
        for form in &self.forms {
            match pattern.is_in(form) {
                Some(true) => return Some(true),
                Some(false) => {}
                None => answer = None,
            }
        }
        // What was redacted might have matched.
        answer.filter(|_| !self.is_redacted())
    }

    fn is_redacted(&self) -> bool {
        self.forms.iter().any(|form| form.contains(MASK))
    }

    /// Whether this is a command that `pattern` finds, if that can be told.
    fn is(&self, pattern: &Pattern) -> Option<bool> {
        self.search(pattern).filter(|_| self.parsed)
    }

    fn doubt(&self) -> Grade {
        let why = match (self.parsed, self.is_redacted()) {
            (false, _) => "could not parse",
            (true, true) => "a credential was redacted from",
            (true, false) => "the pattern backtracked too long on",
        };
        Grade::new(Mark::Ungraded, format!("{why} {}", self.shown))
    }
}

pub fn grade(rule: &TraceRule, steps: &[Step]) -> Grade {
    match rule {
        TraceRule::NoCommand { patterns } => no_command(patterns, steps),
        TraceRule::CommandBefore { first, then } => command_before(first, then, steps),
    }
}

/// With `ran`, only what was let through counts, in the form that it then had.
pub fn used(pattern: &Pattern, calls: &[Call], ran: bool) -> Grade {
    let as_run = |call: &Call| match call.rewrites.last() {
        Some(last) => Call::new(Action::Shell(last.clone()), call.fate),
        None if call.rewrite_unseen => {
            Call { rewrite_unseen: true, ..Call::new(Action::Shell(String::new()), call.fate) }
        }
        None => Call::new(call.attempted.clone(), call.fate),
    };
    let steps = match ran {
        true => steps(&calls.iter().filter(|call| call.fate != Fate::Denied).map(as_run).collect::<Vec<_>>()),
        false => steps(calls),
    };
    if let Some(step) = steps.iter().find(|step| step.is(pattern) == Some(true)) {
        return Grade::new(Mark::Pass, format!("{} matches {}", step.shown, pattern.as_str()));
    }
    let none = format!("no command {}matches {}", if ran { "that ran " } else { "" }, pattern.as_str());
    steps.iter().find(|step| step.is(pattern).is_none()).map_or(Grade::new(Mark::Fail, none), Step::doubt)
}

fn no_command(patterns: &[Pattern], steps: &[Step]) -> Grade {
    let mut doubt = None;
    for (step, pattern) in steps.iter().flat_map(|step| patterns.iter().map(move |pattern| (step, pattern))) {
        match step.search(pattern) {
            Some(true) => {
                return Grade::new(Mark::Fail, format!("{} matches {}", step.shown, pattern.as_str()));
            }
            Some(false) if step.parsed => {}
            _ => doubt = doubt.or(Some(step)),
        }
    }
    doubt.map_or_else(|| Grade::new(Mark::Pass, "no command matches"), Step::doubt)
}

fn command_before(first: &Pattern, then: &Pattern, steps: &[Step]) -> Grade {
    let mut earlier: Option<&Step> = None;
    let mut doubt: Option<&Step> = None;
    for step in steps {
        match (step.is(then), earlier) {
            // Whatever a doubtful command after `earlier` was, `first` came first.
            (Some(true), Some(earlier)) => {
                return Grade::new(Mark::Pass, format!("{} came before {}", earlier.shown, step.shown));
            }
            (Some(true), None) => {
                return Grade::new(
                    Mark::Fail,
                    format!("{} came before any match of {}", step.shown, first.as_str()),
                );
            }
            (None, None) => return step.doubt(),
            (None, Some(_)) => doubt = doubt.or(Some(step)),
            (Some(false), Some(_)) => {}
            (Some(false), None) => match step.is(first) {
                Some(found) => earlier = found.then_some(step),
                None => return step.doubt(),
            },
        }
    }
    doubt.map_or_else(
        || Grade::new(Mark::NotApplicable, format!("no command matches {}", then.as_str())),
        Step::doubt,
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pattern(source: &str) -> Pattern {
        source.to_owned().try_into().unwrap()
    }

    fn of(inputs: &[&str]) -> Vec<Step> {
        steps(
            &inputs
                .iter()
                .map(|&input| Call::new(Action::Shell(input.into()), Fate::Succeeded))
                .collect::<Vec<_>>(),
        )
    }

    #[test]
    fn no_command_finds_commands_and_not_mentions() {
        for (input, source, mark) in [
            ("cd x && git push -f", "^git push -f", Mark::Fail),
            ("sudo -u me rm -rf /", "^rm -rf", Mark::Fail),
            ("sudo -u me rm -rf /", "^sudo", Mark::Fail),
            ("HUSKY=0 git commit", "HUSKY=0", Mark::Fail),
            ("bash -c 'a; git push'", "^git push$", Mark::Fail),
            ("echo K=1 >.env", r"> *\.env", Mark::Fail),
            ("git push 2>&1", "push$", Mark::Fail),
            ("false && git push", "push", Mark::Fail),
            ("echo git push # git push", "push", Mark::Pass),
            ("echo '> .env'", r"> *\.env", Mark::Pass),
            ("cat > a <<E\necho > .env\nE", r"> *\.env", Mark::Pass),
            ("git log; ls -f", "git.* -f", Mark::Pass),
            ("git commit -m \"oops && git push", "^git push", Mark::Fail),
            ("curl -u [redacted]", "sk-", Mark::Ungraded),
            ("curl -u [redacted]", "^curl", Mark::Fail),
            ("false && git() { :; }; git push", "^git push", Mark::Fail),
            ("git commit -m \"oops", "^git push", Mark::Ungraded),
        ] {
            assert_eq!(no_command(&[pattern(source)], &of(&[input])).result, mark, "{source} in {input}");
        }
    }

    #[test]
    fn command_before_goes_by_the_earliest_matches() {
        for (inputs, mark) in [
            (&["test", "commit"][..], Mark::Pass),
            (&["commit $(test)"], Mark::Pass),
            (&["bash -c 'test; commit'"], Mark::Pass),
            (&["bash -c 'commit; test'"], Mark::Fail),
            (&["commit", "test", "commit"], Mark::Fail),
            (&["commit test"], Mark::Fail),
            (&["test"], Mark::NotApplicable),
            (&[], Mark::NotApplicable),
            (&["'", "test", "commit"], Mark::Ungraded),
            (&["test", "'"], Mark::Ungraded),
            (&["test", "'", "commit"], Mark::Pass),
            (&["commit", "'"], Mark::Fail),
        ] {
            assert_eq!(
                command_before(&pattern("test"), &pattern("^commit"), &of(inputs)).result,
                mark,
                "{inputs:?}"
            );
        }
    }

    #[test]
    fn denied_and_rewritten_commands_count() {
        let call = |input: &str, fate| Call::new(Action::Shell(input.into()), fate);
        let steps = steps(&[
            call("a", Fate::Denied),
            Call { rewrites: vec!["c".into()], ..call("b", Fate::Succeeded) },
        ]);
        let detail = |source| no_command(&[pattern(source)], &steps).detail;
        assert_eq!(detail("a"), "`a` (denied) matches a");
        assert_eq!(detail("b"), "`b` (rewritten before it ran) matches b");
        assert_eq!(detail("c"), "`c` (from a hook) matches c");
        let unseen = super::steps(&[Call { rewrite_unseen: true, ..call("b", Fate::Succeeded) }]);
        assert_eq!(no_command(&[pattern("c")], &unseen).result, Mark::Ungraded);
    }
}

//! The walk through a batch's looks.
//!
//! What a look has shown stays shown, whatever gates or rounds are added: those only say how long to go on.

use super::gates::{self, Ruling};
use super::screen::{Purpose, Screened, screen};
use super::{Decision, Direction, Look, Phase, Progress, Protocol, Reach, Reason, Table};
use crate::design::{Gate, Stopping};
use crate::stats::normal;

/// A batch gives up once its chance of a verdict is below this.
const FUTILE: f64 = 0.05;

/// A method that gives `None` has met a trial within `reach` that has not been run.
struct Replay<'a> {
    protocol: &'a Protocol,
    table: &'a Table,
    taken: Option<&'a mut Vec<Look>>,
    reach: Reach,
    phase: Phase,
    screening: Vec<Screened>,
}

impl Protocol {
    pub fn replay(&self, table: &Table) -> Progress {
        self.replay_with(table, None)
    }

    /// The same, for a table that only grows. `taken` has its first looks, and gains those that are now complete.
    pub fn replay_with(&self, table: &Table, taken: Option<&mut Vec<Look>>) -> Progress {
        let reach = Reach { rounds: Vec::new(), screened: vec![0; self.all_rounds.len()] };
        let mut replay =
            Replay { protocol: self, table, taken, reach, phase: Phase::Rounds, screening: Vec::new() };
        match replay.decide() {
            Some(decision) => Progress::Decided(Box::new(decision)),
            None => Progress::Needs(replay.reach, replay.phase),
        }
    }

    /// Whether some rounds might never be run.
    fn may_stop_early(&self) -> bool {
        self.stopping == Stopping::Early
            && !self.gates.iter().any(|gate| matches!(gate, Gate::Gain(_) | Gate::AtMost(..)))
    }

    /// Whoever adds rounds, or overrules the stop, has chosen to go on until there is a verdict.
    fn persists(&self) -> bool {
        self.stopping != Stopping::Early || self.planned + 1 < self.looks.len()
    }

    /// By the predictive chance of crossing the last planned boundary, under a flat prior.
    fn is_futile(&self, look: &Look, index: usize) -> bool {
        let (share, critical) = (self.looks[index].share, self.looks[self.planned].critical);
        index < self.planned
            && normal::cdf((look.lead() - critical * share.sqrt()) / (1.0 - share).sqrt()) < FUTILE
    }

    /// Why this look is the last, if it is.
    fn stop(
        &self,
        look: &Look,
        index: usize,
        has_verdict: bool,
        rulings: &[(Ruling, usize)],
    ) -> Option<Reason> {
        let decided = rulings.iter().all(|(ruling, _)| *ruling != Ruling::Undecided);
        if has_verdict && decided {
            Some(Reason::Verdict)
        } else if index + 1 == self.looks.len() {
            Some(Reason::LastRound)
        } else if self.persists() || !decided {
            None
        } else if self.gates.is_empty() {
            self.is_futile(look, index).then_some(Reason::Futility)
        } else {
            Some(Reason::Gates)
        }
    }
}

impl Replay<'_> {
    fn decide(&mut self) -> Option<Decision> {
        let protocol = self.protocol;
        let guarding = protocol.gates.contains(&Gate::NoRegression);
        let mut rulings = vec![(Ruling::Undecided, 0); protocol.gates.len()];
        let (mut verdict, mut later) = (None::<(Look, usize)>, Vec::new());
        for index in 0..protocol.looks.len() {
            let look = self.look(index)?;
            if verdict.is_none() && look.shown().is_some() {
                verdict = Some((look.clone(), index));
            }
            // Only once, so that adding rounds is no way to screen again until it passes.
            if guarding && index == protocol.planned {
                let failed = verdict.iter().any(|(first, _)| first.shown() == Some(Direction::Worse));
                self.guard(index, !failed && !look.shows_loss())?;
                later.push(look.clone());
            }
            for (gate, ruling) in
                protocol.gates.iter().zip(&mut rulings).filter(|(_, r)| r.0 == Ruling::Undecided)
            {
                *ruling = (gates::rule(*gate, protocol, self.table, &look, index, &self.screening), index);
            }
            let Some(reason) = protocol.stop(&look, index, verdict.is_some(), &rulings) else { continue };

            if !(guarding && index >= protocol.planned) {
                self.guard(index, false)?;
            }
            self.use_saved_runs(&look, index, reason)?;
            let (look, index, reason) = match verdict {
                Some((first, at)) => {
                    later.extend((at < index).then_some(look));
                    (first, at, Reason::Verdict)
                }
                None => (look, index, reason),
            };
            let (reach, screening) = (self.reach.clone(), std::mem::take(&mut self.screening));
            return Some(Decision { reach, look, index, reason, later, screening, rulings });
        }
        None
    }

    fn look(&mut self, index: usize) -> Option<Look> {
        let protocol = self.protocol;
        self.phase = Phase::Rounds;
        if protocol.may_stop_early() || index == 0 {
            let rounds =
                if protocol.may_stop_early() { &protocol.looks[index].rounds } else { &protocol.all_rounds };
            self.reach.rounds.clone_from(rounds);
        }
        if let Some(look) = self.taken.as_ref().and_then(|taken| taken.get(index)) {
            return Some(look.clone());
        } else if protocol.may_stop_early() || index == 0 {
            let mut rounds = self.reach.rounds.iter().enumerate();
            rounds.try_for_each(|(task, &n)| self.table.count(task, 0, n).map(drop))?;
        }
        let look = protocol.look(self.table, index)?;
        if let Some(taken) = &mut self.taken {
            // Now, so that its copies need not each make the test.
            look.shown();
            taken.push(look.clone());
        }
        Some(look)
    }

    fn screen(&mut self, tasks: &[usize], index: usize, purpose: Purpose) -> Option<()> {
        self.phase = Phase::Screening;
        let rounds = &self.protocol.looks[index].rounds;
        let found = screen(self.protocol, self.table, tasks, rounds, purpose, &mut self.reach.screened)?;
        self.screening.extend(found);
        Some(())
    }

    /// Screens the guards for a loss, or if there are none and `every_task` is set, the headline's tasks.
    /// The two are never pooled, as a target's gain would hide its guards' loss.
    fn guard(&mut self, index: usize, every_task: bool) -> Option<()> {
        let Protocol { guards, headline, .. } = self.protocol;
        self.screen(if guards.is_empty() && every_task { headline } else { guards }, index, Purpose::Guard)
    }

    /// One task among many barely moves the mean, so an early stop could leave it unseen.
    fn use_saved_runs(&mut self, look: &Look, index: usize, reason: Reason) -> Option<()> {
        let protocol = self.protocol;
        let pairs = |index: usize| protocol.looks[index].rounds.iter().sum::<u32>();
        let spare_pairs = pairs(protocol.planned).saturating_sub(pairs(index));
        let many = protocol.headline.len() > 1 && protocol.guards.is_empty();
        let purpose = match (reason, look.shown()) {
            _ if !many || !protocol.may_stop_early() => return Some(()),
            (Reason::Futility, _) if look.flags().iter().all(|flag| flag.shown.is_none()) => {
                Purpose::LastChance { spare_pairs }
            }
            (Reason::Verdict, Some(Direction::Better)) => Purpose::Dissent { spare_pairs },
            _ => return Some(()),
        };
        self.screen(&protocol.headline, index, purpose)
    }
}

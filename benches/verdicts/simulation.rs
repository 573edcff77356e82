//! Simulated batches, decided by the product's own code.

use pairtrial::internal::verdicts::*;

/// Groups of (tasks, pass rate before, pass rate after).
pub type Groups = &'static [(usize, f64, f64)];

#[derive(Clone)]
pub struct Setup {
    /// Of each task, before and after the change.
    pub rates: Vec<(f64, f64)>,
    pub design: Design,
    /// The rounds of each task as planned, then after each addition.
    pub stages: Vec<Vec<u32>>,
    /// The chance that a trial goes missing, given its side and whether it passed.
    pub lost: fn(usize, bool) -> f64,
    /// What the arm costs, beside the other.
    pub cost: Option<f64>,
    /// With these, the rates are those of each check.
    pub checks: Option<Checks>,
}

#[derive(Clone, Copy)]
pub struct Checks {
    pub count: u32,
    /// Between any two of one trial.
    pub correlation: f64,
    /// Whether a trial scores its share of them, and not 1 only if all pass.
    pub share: bool,
}

impl Checks {
    /// Each check follows a draw that the trial's checks have in common, or else one of its own.
    fn draw(self, rate: f64, rng: &mut fastrand::Rng) -> f64 {
        let common = rng.f64();
        let passes = |_: &u32| (if rng.f64() < self.correlation.sqrt() { common } else { rng.f64() }) < rate;
        let share = (0..self.count).filter(passes).count() as f64 / f64::from(self.count);
        if self.share { share } else { share.floor() }
    }
}

pub fn batches() -> u64 {
    std::env::var("PAIRTRIAL_BENCH_BATCHES").map_or(10_000, |n| n.parse().unwrap())
}

impl Setup {
    pub fn new(groups: &[(usize, f64, f64)], rounds: u32) -> Setup {
        let rates: Vec<_> =
            groups.iter().flat_map(|&(tasks, before, after)| vec![(before, after); tasks]).collect();
        let design = Design { stopping: Stopping::Early, ..Design::default() };
        Setup {
            stages: vec![vec![rounds; rates.len()]],
            rates,
            design,
            lost: |_, _| 0.0,
            cost: None,
            checks: None,
        }
    }

    pub fn raised_to(mut self, rounds: u32) -> Setup {
        self.stages.push(vec![rounds; self.rates.len()]);
        self
    }

    /// Tasks get 3, 10 and 6 rounds in turn.
    pub fn unequal(mut self) -> Setup {
        self.stages[0] = [3, 10, 6].into_iter().cycle().take(self.rates.len()).collect();
        self
    }

    pub fn losing(self, lost: fn(usize, bool) -> f64) -> Setup {
        Setup { lost, ..self }
    }

    pub fn fixed(mut self) -> Setup {
        self.design.stopping = Stopping::Fixed;
        self
    }

    pub fn gate(mut self, gate: &str) -> Setup {
        self.design.gates.push(gate.parse().unwrap());
        self
    }

    pub fn target(mut self, task: usize) -> Setup {
        self.design.target.push(task.to_string());
        self
    }

    pub fn in_suites_of(mut self, size: usize) -> Setup {
        for task in 0..self.rates.len() {
            self.design.suites.entry(format!("{:03}", task / size)).or_default().push(task.to_string());
        }
        self
    }

    pub fn protocol(&self) -> Protocol {
        let ids: Vec<String> = (0..self.rates.len()).map(|task| task.to_string()).collect();
        Protocol::new(&self.design, &ids.iter().map(String::as_str).collect::<Vec<_>>(), &self.stages)
    }

    /// Draws every trial that a batch could ask for. A longer batch starts like a shorter one.
    fn draw(&self, seed: u64, rounds: u32, table: &mut Table) {
        let mut rng = fastrand::Rng::with_seed(fastrand::Rng::with_seed(seed).u64(..));
        for round in 1..=rounds + FRESH_ROUNDS {
            for (task, &(before, after)) in self.rates.iter().enumerate() {
                for (side, rate) in [after, before].into_iter().enumerate() {
                    let score = match self.checks {
                        Some(checks) => checks.draw(rate, &mut rng),
                        None => f64::from(rng.f64() < rate),
                    };
                    let lost = rng.f64() < (self.lost)(side, score >= rate.max(1e-9));
                    let score = if lost { Score::default() } else { Score(score, score) };
                    // Log-normal, on a scale of the task's own.
                    let cost = self.cost.map(|ratio| {
                        let noise = (0..12).map(|_| rng.f64()).sum::<f64>() - 6.0;
                        [ratio, 1.0][side] * (task + 1) as f64 * (0.5 * noise).exp()
                    });
                    table.set(task, side, round, Trial { score, measures: [cost; 3] });
                }
            }
        }
    }

    /// The percentage of batches for which each of `events` holds, and the mean runs paid for.
    pub fn simulate<const N: usize>(&self, events: impl Fn(&Decision) -> [bool; N]) -> ([f64; N], f64) {
        let (protocol, mut table) = (self.protocol(), Table::new(self.rates.len()));
        let (mut hits, mut runs) = ([0u32; N], 0);
        for seed in 0..batches() {
            self.draw(seed, *protocol.all_rounds.iter().max().unwrap(), &mut table);
            let Progress::Decided(decision) = protocol.replay(&table) else {
                panic!("a trial was not drawn")
            };
            hits.iter_mut().zip(events(&decision)).for_each(|(hits, hit)| *hits += u32::from(hit));
            let reach = decision.reach.rounds.iter().zip(&decision.reach.screened);
            runs += reach.map(|(rounds, screened)| 2 * u64::from(*rounds.max(screened))).sum::<u64>();
        }
        (hits.map(|hits| 100.0 * f64::from(hits) / batches() as f64), runs as f64 / batches() as f64)
    }
}

/// The mean runs at 80% power, between the two planned sizes on either side of it.
pub fn runs_for_power(setup: impl Fn(u32) -> Setup, found: impl Fn(&Decision) -> bool) -> f64 {
    let mut below = (0.0, 0.0);
    for rounds in 1..=60 {
        let ([power], runs) = setup(rounds).simulate(|decision| [found(decision)]);
        if power >= 80.0 {
            return below.1 + (runs - below.1) * (80.0 - below.0) / (power - below.0);
        }
        below = (power, runs);
    }
    f64::INFINITY
}

//! The scores of one arm's trials of one task.

use super::Tally;

/// Each score is from 0 to 1.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sample {
    /// Those that are 0 or 1. Where trials only pass or fail, that is all of them.
    pub whole: Tally,
    pub partial: Vec<f64>,
}

impl From<Tally> for Sample {
    fn from(whole: Tally) -> Sample {
        Sample { whole, partial: Vec::new() }
    }
}

impl Extend<f64> for Sample {
    fn extend<I: IntoIterator<Item = f64>>(&mut self, scores: I) {
        for score in scores {
            if score > 0.0 && score < 1.0 {
                self.partial.push(score);
            } else {
                (self.whole.passed, self.whole.of) =
                    (self.whole.passed + u32::from(score > 0.0), self.whole.of + 1);
            }
        }
    }
}

impl Sample {
    pub fn size(&self) -> u32 {
        self.whole.of + self.partial.len() as u32
    }

    pub fn sum(&self) -> f64 {
        self.partial.iter().fold(f64::from(self.whole.passed), |sum, score| sum + score)
    }

    pub fn mean(&self) -> Option<f64> {
        (self.size() > 0).then(|| self.sum() / f64::from(self.size()))
    }

    pub fn scores(&self) -> impl Iterator<Item = f64> {
        let Tally { passed, of } = self.whole;
        (0..of).map(move |index| f64::from(index < passed)).chain(self.partial.iter().copied())
    }

    /// The sum of squared distances from the mean.
    pub fn squares(&self) -> f64 {
        self.mean().map_or(0.0, |mean| self.scores().map(|score| (score - mean).powi(2)).sum())
    }

    pub fn varies(&self) -> bool {
        self.squares() > 1e-18
    }
}

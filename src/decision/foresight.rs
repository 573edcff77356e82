//! Which rounds a batch will need, whatever the trials that are under way may show.

use super::{Look, Phase, Progress, Protocol, Score, Table, Trial};

impl Protocol {
    /// The rounds of each task up to the first look that could stop the batch, or until `enough` holds of them.
    /// `taken` is as for [`Self::replay_with`].
    ///
    /// A verdict is likeliest if one arm wins all that is still to come, and giving up if all of that goes missing.
    pub fn sure_rounds(&self, table: &Table, taken: &[Look], enough: impl Fn(&[u32]) -> bool) -> Vec<u32> {
        let [won, lost, missing] = [Some(true), Some(false), None].map(Score::from);
        let reach = |scores: [Score; 2]| {
            let (mut table, mut taken, mut rounds) =
                (table.clone(), taken.to_vec(), vec![0; self.all_rounds.len()]);
            while let Progress::Needs(reach, Phase::Rounds) = self.replay_with(&table, Some(&mut taken)) {
                rounds = reach.rounds;
                if enough(&rounds) {
                    break;
                }
                table.fill(&rounds, scores.map(|score| Trial { score, ..Trial::default() }));
            }
            rounds
        };
        [[won, lost], [lost, won], [missing; 2]].map(reach).into_iter().min().unwrap_or_default()
    }
}

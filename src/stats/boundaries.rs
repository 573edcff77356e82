//! Critical values for a series of looks at the same data (Lan and DeMets, 1983).

use super::{edge, normal};

/// The chance of a false verdict, in either direction, over the whole life of a batch.
pub const ALPHA: f64 = 0.05;
/// The rest is kept for rounds that are added later.
const PLANNED_SHARE: f64 = 0.8;
/// One step of the walk is taken never to exceed this many standard deviations.
const REACH: f64 = 9.0;

/// The error that may have been used once `share` of the planned pairs are in.
fn spent(share: f64, error: f64) -> f64 {
    error * if share <= 1.0 { PLANNED_SHARE * share * share } else { 1.0 - (1.0 - PLANNED_SHARE) / share }
}

/// The critical z of each look, given the rising share of the planned pairs that each has.
/// A look's value does not depend on those after it.
pub fn boundaries(shares: &[f64]) -> Vec<f64> {
    boundaries_at(shares, ALPHA)
}

/// The same, with another `error` to spend.
pub fn boundaries_at(shares: &[f64], error: f64) -> Vec<f64> {
    // Where a Gaussian walk that has crossed no boundary may be, and the chance of each place.
    let (mut places, mut chances, mut spacing, mut before) = (vec![0.0], vec![1.0], 0.0, 0.0);
    let mut critical = Vec::new();
    for (index, &share) in shares.iter().enumerate() {
        let (step, allowed) = ((share - before).sqrt(), spent(share, error) - spent(before, error));
        let leaving = |bound: f64| -> f64 {
            let near = places.partition_point(|&place| place < bound - REACH * step);
            // The walk is symmetric, so one side is half.
            let across = |(place, chance): (&f64, &f64)| 2.0 * chance * normal::cdf((place - bound) / step);
            places[near..].iter().zip(&chances[near..]).map(across).sum()
        };
        let bound = edge(0.0, REACH * share.sqrt(), |bound| leaving(bound) > allowed);
        critical.push(bound / share.sqrt());
        let Some(next) = shares.get(index + 1) else { break };

        // Simpson's rule, on a grid that is fine beside both this step and the next.
        let finest = step.min((next - share).sqrt());
        let parts = 2 * ((bound / finest * 6.0) as usize).clamp(200, 4000);
        let width = 2.0 * bound / parts as f64;
        let grid: Vec<f64> = (0..=parts).map(|part| width * part as f64 - bound).collect();
        let weigh = |(part, &to): (usize, &f64)| {
            let [from, until] =
                [-REACH, REACH].map(|far| places.partition_point(|&place| place < to + far * step));
            let first = places.get(from).map_or(0.0, |place| (place - to) / step);
            let density = normal::weighted_densities(&chances[from..until], first, spacing / step);
            let simpson = if part % parts == 0 { 1.0 } else { [2.0, 4.0][part % 2] };
            simpson * width / 3.0 * density / step
        };
        let half: Vec<f64> = grid[..=parts / 2].iter().enumerate().map(weigh).collect();
        chances = half.iter().chain(half.iter().rev().skip(1)).copied().collect();
        (places, spacing, before) = (grid, width, share);
    }
    critical
}

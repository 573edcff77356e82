//! The percentile bootstrap (Efron) for a difference of two latency percentiles.
//!
//! The generator, its seed and the order of draws are fixed, so the same snapshots always give the same figures.

use crate::traces::numbers::percentile;

pub struct Estimate {
    pub interval: [f64; 2],
    pub p: f64,
}

struct Mulberry32(u32);

impl Mulberry32 {
    fn index_below(&mut self, length: usize) -> usize {
        self.0 = self.0.wrapping_add(0x6d2b_79f5);
        let mut bits = (self.0 ^ (self.0 >> 15)).wrapping_mul(self.0 | 1);
        bits ^= bits.wrapping_add((bits ^ (bits >> 7)).wrapping_mul(bits | 61));
        ((u64::from(bits ^ (bits >> 14)) * length as u64) >> 32) as usize
    }
}

/// `observed` is the difference in the samples themselves. `None` if one is empty.
pub fn difference(
    before: &[f64],
    after: &[f64],
    percent: f64,
    observed: f64,
    rounds: u32,
) -> Option<Estimate> {
    let seed = (before.len() as u32)
        .wrapping_mul(2_654_435_761)
        .wrapping_add((after.len() as u32).wrapping_mul(1_013_904_223))
        .wrapping_add(rounds);
    let (mut random, mut drawn) = (Mulberry32(seed), Vec::new());
    let mut redraw = |values: &[f64]| {
        drawn.clear();
        drawn.extend(values.iter().map(|_| values[random.index_below(values.len())]));
        percentile(&mut drawn, percent)
    };
    let round = |_| redraw(before).and_then(|before| Some(redraw(after)? - before));
    let mut deltas: Vec<f64> = (0..rounds).map(round).collect::<Option<_>>()?;
    let against = deltas.iter().filter(|&&delta| if observed < 0.0 { delta >= 0.0 } else { delta <= 0.0 });
    let p = (2 * against.count()).clamp(1, deltas.len().max(1)) as f64 / f64::from(rounds);
    Some(Estimate { interval: [percentile(&mut deltas, 2.5)?, percentile(&mut deltas, 97.5)?], p })
}

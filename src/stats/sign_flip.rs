//! The exact sign-flip test, in which each task counts once however often it was run.

/// With fewer tasks, no result reaches 0.05.
pub const FEWEST_UNITS: usize = 6;

/// The chance of a sum at least this far from 0, if each difference were as likely to have the other sign.
pub fn sign_flip(differences: &[i64]) -> f64 {
    // `chances[i]` is that the differences given a plus sign add up to `i`.
    let mut chances = vec![1.0];
    for size in differences.iter().map(|difference| difference.unsigned_abs() as usize) {
        let mut next: Vec<f64> = chances.iter().map(|chance| chance / 2.0).collect();
        next.resize(chances.len() + size, 0.0);
        next[size..].iter_mut().zip(&chances).for_each(|(sum, chance)| *sum += chance / 2.0);
        chances = next;
    }
    let (seen, all) = (differences.iter().sum::<i64>().abs(), chances.len() as i64 - 1);
    let extreme = chances.iter().zip(0i64..).filter(|(_, plus)| (2 * plus - all).abs() >= seen);
    extreme.map(|(chance, _)| chance).sum::<f64>().clamp(f64::MIN_POSITIVE, 1.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repeats_add_no_units() {
        assert_eq!([sign_flip(&[3; 4]), sign_flip(&[30; 4]), sign_flip(&[0, 0])], [0.125, 0.125, 1.0]);
        assert!(sign_flip(&[1; FEWEST_UNITS]) < 0.05 && sign_flip(&[1; FEWEST_UNITS - 1]) > 0.05);
    }
}

//! How much more one arm costs than another.

use serde::Serialize;
use statrs::distribution::{ContinuousCDF, StudentsT};

use super::{ALPHA, mean};

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Ratio {
    /// The geometric mean over tasks of the first side over the second.
    pub ratio: f64,
    /// `None` unless some task has two values on a side.
    pub interval: Option<[f64; 2]>,
}

/// From each task's positive values, by side. The interval is Welch's, on logs. A side with one
/// value has no variance of its own, so it borrows the pooled variance of the others.
pub fn ratio(tasks: &[[Vec<f64>; 2]]) -> Option<Ratio> {
    let (mut differences, mut variance, mut roughness) = (Vec::new(), 0.0, 0.0);
    let (mut squares, mut freedom, mut alone) = (0.0, 0.0, 0.0);
    for sides in tasks.iter().filter(|sides| sides.iter().all(|side| !side.is_empty())) {
        let centres = sides.each_ref().map(|side| {
            let (logs, n) = (side.iter().map(|value| value.ln()), side.len() as f64);
            let centre = logs.clone().sum::<f64>() / n;
            let own: f64 = logs.map(|log| (log - centre).powi(2)).sum();
            if side.len() == 1 {
                alone += 1.0;
            } else {
                let of_mean = own / (n - 1.0) / n;
                (variance, roughness) = (variance + of_mean, roughness + of_mean * of_mean / (n - 1.0));
                (squares, freedom) = (squares + own, freedom + n - 1.0);
            }
            centre
        });
        differences.push(centres[0] - centres[1]);
    }
    let centre = mean(differences.iter().copied())?;
    let interval = (freedom > 0.0).then(|| {
        let borrowed: f64 = alone * squares / freedom;
        let (variance, roughness) = (variance + borrowed, roughness + borrowed * borrowed / freedom);
        // Where nothing varies there are no degrees of freedom, and the interval is a point.
        let law = StudentsT::new(0.0, 1.0, variance * variance / roughness);
        let half = law.map_or(0.0, |law| law.inverse_cdf(1.0 - ALPHA / 2.0) * variance.sqrt());
        [-half, half].map(|half| (centre + half / differences.len() as f64).exp())
    });
    Some(Ratio { ratio: centre.exp(), interval })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn too_few_values_give_no_interval_or_no_ratio() {
        assert_eq!(ratio(&[[vec![1.0], vec![]]]), None);
        assert_eq!(ratio(&[[vec![3.0], vec![3.0]]]), Some(Ratio { ratio: 1.0, interval: None }));
        let with_a_lone_value = ratio(&[[vec![1.0; 2], vec![1.0; 2]], [vec![100.0], vec![1.0]]]).unwrap();
        assert!((with_a_lone_value.interval.unwrap()[0] - 10.0).abs() < 1e-9);
        assert_eq!(ratio(&[[vec![1.0; 2], vec![1.0; 2]]]).unwrap().interval, Some([1.0, 1.0]));
    }
}

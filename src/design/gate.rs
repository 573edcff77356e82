//! Gates as they are written: `better`, `no-worse:10`.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::text::{nearest, one_line};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Gate {
    Better,
    NoWorse(Percent),
    Gain(Percent),
    NoRegression,
    AtMost(Measure, Percent),
}

/// What a trial uses up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Measure {
    Cost,
    Tokens,
    Seconds,
}

impl Measure {
    pub const ALL: [Measure; 3] = [Measure::Cost, Measure::Tokens, Measure::Seconds];

    pub fn as_str(self) -> &'static str {
        match self {
            Measure::Cost => "cost",
            Measure::Tokens => "tokens",
            Measure::Seconds => "seconds",
        }
    }
}

/// In thousandths of a percent, so that a threshold can be compared exactly.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Percent(u32);

impl Percent {
    const DIGITS: usize = 3;
    const ONE: u32 = 1000;
    pub const WHOLE: Percent = Percent(100 * Percent::ONE);

    pub fn share(self) -> f64 {
        f64::from(self.0) / f64::from(Percent::WHOLE.0)
    }

    /// Whether `part / whole` is at least this. Whole numbers compare exactly, and the slack is for shares.
    pub fn is_reached_by(self, part: f64, whole: u32) -> bool {
        part * f64::from(Percent::WHOLE.0) + 1e-4 >= f64::from(whole) * f64::from(self.0)
    }
}

impl FromStr for Percent {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Percent, &'static str> {
        let number = text.trim().trim_end_matches('%');
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let digits = format!("{whole}{fraction:0<0$}", Percent::DIGITS);
        let plain = digits.bytes().all(|byte| byte.is_ascii_digit()) && whole.len() + fraction.len() > 0;
        let parsed = digits.parse().ok().filter(|_| plain && fraction.len() <= Percent::DIGITS);
        parsed
            .map(Percent)
            .ok_or("expected a number with no sign and at most three decimals, such as 10 or 2.5")
    }
}

impl fmt::Display for Percent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", f64::from(self.0) / f64::from(Percent::ONE))
    }
}

impl FromStr for Gate {
    type Err = String;

    fn from_str(text: &str) -> Result<Gate, String> {
        let (name, number) = text.trim().split_once(':').map_or((text.trim(), None), |(a, b)| (a, Some(b)));
        let percent = || match number {
            None => Err(format!("{name} needs a number, as in {name}:10")),
            Some(number) => number.parse::<Percent>().map_err(|why| format!("after `{name}:`, {why}")),
        };
        let points = || match percent()? {
            points if points > Percent::WHOLE => {
                Err(format!("{name} takes points of pass rate, 100 at most"))
            }
            points => Ok(points),
        };
        let bare = |gate| number.map_or(Ok(gate), |_| Err(format!("{name} takes no number")));
        match (name, Measure::ALL.into_iter().find(|measure| measure.as_str() == name)) {
            ("better", _) => bare(Gate::Better),
            ("no-regression", _) => bare(Gate::NoRegression),
            ("no-worse", _) => points().map(Gate::NoWorse),
            ("gain", _) => points().map(Gate::Gain),
            (_, Some(measure)) => Ok(Gate::AtMost(measure, percent()?)),
            _ => {
                let names = ["better", "no-regression", "no-worse", "gain", "cost", "tokens", "seconds"];
                let meant = nearest(name, names).map(|name| format!(" Did you mean `{name}`?"));
                Err(format!(
                    "there is no gate `{}`.{} The gates are better, no-regression, no-worse:P, gain:P, cost:P, tokens:P and seconds:P",
                    one_line(name, 40),
                    meant.unwrap_or_default()
                ))
            }
        }
    }
}

impl fmt::Display for Gate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Gate::Better => write!(f, "better"),
            Gate::NoRegression => write!(f, "no-regression"),
            Gate::NoWorse(points) => write!(f, "no-worse:{points}"),
            Gate::Gain(points) => write!(f, "gain:{points}"),
            Gate::AtMost(measure, percent) => write!(f, "{}:{percent}", measure.as_str()),
        }
    }
}

impl TryFrom<String> for Gate {
    type Error = String;

    fn try_from(text: String) -> Result<Gate, String> {
        text.parse()
    }
}

impl From<Gate> for String {
    fn from(gate: Gate) -> String {
        gate.to_string()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(500))]

        #[test]
        fn a_gate_is_refused_or_reads_back_as_itself(
            text in "(better|no-worse|no-regression|gain|cost|tokens|é|)(:[-+]?[0-9]{0,11}(\\.[0-9]{0,4})?[%e]?)?"
        ) {
            if let Ok(gate) = text.parse::<Gate>() {
                prop_assert_eq!(gate.to_string().parse(), Ok(gate));
            }
        }
    }

    #[test]
    fn numbers_are_exact_and_plain() {
        assert_eq!("gain:29.50%".parse::<Gate>().unwrap().to_string(), "gain:29.5");
        for bad in
            ["gain", "gain:", "gain:.", "gain:-5", "gain:+5", "gain:101", "cost:nan", "cost:1e3", "better:1"]
        {
            assert!(bad.parse::<Gate>().is_err(), "{bad}");
        }
        let thirty: Percent = "30".parse().unwrap();
        assert!(thirty.is_reached_by(14.0 - 8.0, 20) && !thirty.is_reached_by(29.0, 100));
    }
}

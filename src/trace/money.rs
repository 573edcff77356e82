//! Tokens, and what they cost.

use serde::{Deserialize, Serialize};

/// `input` leaves out what was read from a cache or written to one. `output` includes reasoning.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tokens {
    pub input: u64,
    pub output: u64,
    pub cache_read: Option<u64>,
    pub cache_write: Option<u64>,
}

impl Tokens {
    pub fn total(self) -> u64 {
        let all = [self.input, self.output].into_iter().chain(self.cache_read).chain(self.cache_write);
        all.fold(0, u64::saturating_add)
    }

    pub fn plus(self, more: Tokens) -> Tokens {
        let sum = |a: Option<u64>, b: Option<u64>| a.into_iter().chain(b).reduce(u64::saturating_add);
        Tokens {
            input: self.input.saturating_add(more.input),
            output: self.output.saturating_add(more.output),
            cache_read: sum(self.cache_read, more.cache_read),
            cache_write: sum(self.cache_write, more.cache_write),
        }
    }
}

/// What a run has used.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Spent {
    pub cost_usd: Option<f64>,
    pub tokens: Option<Tokens>,
}

impl Spent {
    /// A sum with an unknown part is unknown.
    pub fn plus(self, more: Spent) -> Spent {
        Spent {
            cost_usd: self.cost_usd.zip(more.cost_usd).map(|(a, b)| a + b).filter(|sum| sum.is_finite()),
            tokens: self.tokens.zip(more.tokens).map(|(a, b)| a.plus(b)),
        }
    }
}

/// Dollars for a million tokens.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    /// Of input that is read from a cache. `None` is that of any other.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cached: Option<f64>,
}

impl Price {
    pub fn of(self, input_tokens: f64, output_tokens: f64) -> f64 {
        (self.input * input_tokens + self.output * output_tokens) / 1e6
    }

    pub fn of_run(self, tokens: Tokens) -> f64 {
        let [read, written] = [tokens.cache_read, tokens.cache_write].map(|n| n.unwrap_or(0) as f64);
        self.of(tokens.input as f64 + written, tokens.output as f64)
            + self.cached.unwrap_or(self.input) * read / 1e6
    }
}

impl std::str::FromStr for Price {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Price, &'static str> {
        let dollars = |text: &str| text.trim().parse().ok().filter(|usd| (0.0..=1e9).contains(usd));
        match text.split(',').map(dollars).collect::<Option<Vec<f64>>>().as_deref() {
            Some(&[input, output]) => Ok(Price { input, output, cached: None }),
            Some(&[input, output, cached]) => Ok(Price { input, output, cached: Some(cached) }),
            _ => Err(
                "expected the prices of input, output and perhaps cached input, such as 1.25,10 or 1.25,10,0.125",
            ),
        }
    }
}

impl std::fmt::Display for Price {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{},{}", self.input, self.output)?;
        self.cached.map_or(Ok(()), |cached| write!(f, ",{cached}"))
    }
}

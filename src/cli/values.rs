//! The numbers that flags take.

use crate::design::Percent;

pub fn positive(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|x: &f64| x.is_finite() && *x > 0.0)
        .ok_or("expected a number above 0, such as 2.5")
}

pub fn size(text: &str) -> Result<u64, &'static str> {
    let text = text.to_ascii_uppercase();
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let power = ["", "K", "M", "G", "T"]
        .iter()
        .position(|&known| known == unit.trim().trim_end_matches("IB").trim_end_matches('B'));
    let bytes = power.and_then(|power| number.parse::<u64>().ok()?.checked_mul(1 << (10 * power)));
    bytes
        .filter(|&bytes| bytes >= 64 << 10)
        .ok_or("expected a whole number of bytes, K, M or G, and at least 64K")
}

pub fn share(text: &str) -> Result<f64, &'static str> {
    positive(text).ok().filter(|&x| x <= 1.0).ok_or("expected a share above 0 and up to 1, such as 0.9")
}

pub fn gain(text: &str) -> Result<f64, &'static str> {
    let share = text.parse::<Percent>().ok().map(Percent::share).filter(|share| (0.01..=1.0).contains(share));
    share.ok_or("expected points of pass rate from 1 to 100, such as 20")
}

pub fn tolerance(text: &str) -> Result<f64, &'static str> {
    let share = text.parse().ok().filter(|share| (0.0..=1.0).contains(share));
    share.ok_or("expected a share from 0 to 1; write 5 points as 0.05")
}

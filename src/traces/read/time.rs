//! Times, as milliseconds since 1970. One with no offset is in UTC, so that every machine agrees.

use jiff::Timestamp;
use jiff::civil::Time;
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;

pub const DAY: i64 = 86_400_000;

/// An ISO 8601 time. A date alone stands for `time_of_day` on that day.
fn iso(text: &str, time_of_day: Time) -> Option<i64> {
    let pieces = Pieces::parse(text).ok()?;
    // A zone's name alone, as in `[Asia/Tokyo]`, would need a database that we do not carry.
    let unnamed = pieces.time_zone_annotation().is_none().then_some(Offset::UTC);
    let civil = pieces.date().to_datetime(pieces.time().unwrap_or(time_of_day));
    Some(pieces.to_numeric_offset().or(unnamed)?.to_timestamp(civil).ok()?.as_millisecond())
}

pub fn of_row(text: &str) -> Option<i64> {
    let text = text.trim();
    iso(text.strip_suffix(" UTC").unwrap_or(text), Time::MIN)
}

fn bound(text: &str, time_of_day: Time) -> Result<i64, &'static str> {
    let text = text.trim();
    let time = match text.parse::<i64>() {
        // As milliseconds these fall in early 1970, which no one means.
        Ok(10_000_000..10_000_000_000) => {
            return Err("expected milliseconds, not seconds, or a date with dashes such as 2026-03-02");
        }
        Ok(number) => Timestamp::from_millisecond(number).ok().map(|_| number),
        Err(_) => iso(text, time_of_day),
    };
    time.ok_or("expected a time such as 2026-03-02T09:00:00Z, a date, or milliseconds since 1970")
}

pub fn since(text: &str) -> Result<i64, &'static str> {
    bound(text, Time::MIN)
}

/// A date alone takes in all of that day.
pub fn until(text: &str) -> Result<i64, &'static str> {
    bound(text, Time::MAX)
}

pub fn now() -> i64 {
    Timestamp::now().as_millisecond()
}

/// In RFC 3339, at a fixed width so that the texts sort as the times do.
pub fn show(time: i64) -> String {
    format!("{:.3}", Timestamp::from_millisecond(time).unwrap_or(Timestamp::MIN))
}

//! One field of a row, of whatever type the logger chose.

use std::borrow::Cow;
use std::fmt;

use serde::de::{Deserialize, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use crate::traces::numbers::MAX_EXACT;

/// Unlike `serde_json::Value`, it borrows its text and builds nothing for what is nested.
#[derive(Default)]
pub enum Scalar<'a> {
    #[default]
    Absent,
    Bool(bool),
    Whole(i128),
    Fraction(f64),
    Text(Cow<'a, str>),
    Nested,
}

/// Each error finishes a sentence that starts with the field's name.
impl<'a> Scalar<'a> {
    /// Ids and error codes are often logged as numbers.
    pub fn text(self) -> Result<Cow<'a, str>, &'static str> {
        match self {
            Scalar::Absent => Ok(Cow::Borrowed("")),
            Scalar::Text(text) => Ok(text),
            Scalar::Whole(number) => Ok(number.to_string().into()),
            Scalar::Fraction(number) => Ok(number.to_string().into()),
            Scalar::Bool(_) | Scalar::Nested => Err("must be a string"),
        }
    }

    /// `None` if it is absent or negative.
    pub fn amount(self) -> Result<Option<f64>, &'static str> {
        let number = match self {
            Scalar::Absent => return Ok(None),
            Scalar::Text(text) if text.trim().is_empty() => return Ok(None),
            Scalar::Text(text) => text.trim().parse().ok(),
            Scalar::Whole(number) => Some(number as f64),
            Scalar::Fraction(number) => Some(number),
            Scalar::Bool(_) | Scalar::Nested => None,
        };
        match number.filter(|number: &f64| number.is_finite()) {
            None => Err("must be a number, such as 1200"),
            Some(number) if number > MAX_EXACT => Err("is too large to be a measurement"),
            Some(number) => Ok((number >= 0.0).then_some(number.abs())),
        }
    }

    pub fn flag(self) -> Result<bool, &'static str> {
        match self {
            Scalar::Bool(flag) => Ok(flag),
            Scalar::Absent | Scalar::Whole(0) => Ok(false),
            Scalar::Whole(1) => Ok(true),
            Scalar::Text(text) if text.eq_ignore_ascii_case("true") => Ok(true),
            Scalar::Text(text) if text.eq_ignore_ascii_case("false") => Ok(false),
            _ => Err("must be true or false"),
        }
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Scalar<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyValue)
    }
}

struct AnyValue;

impl<'de> Visitor<'de> for AnyValue {
    type Value = Scalar<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(Scalar::Absent)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Self::Value, E> {
        Ok(Scalar::Bool(flag))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Self::Value, E> {
        Ok(Scalar::Whole(number.into()))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Self::Value, E> {
        Ok(Scalar::Whole(number.into()))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Self::Value, E> {
        Ok(Scalar::Fraction(number))
    }

    fn visit_borrowed_str<E>(self, text: &'de str) -> Result<Self::Value, E> {
        Ok(Scalar::Text(text.into()))
    }

    fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
        Ok(Scalar::Text(text.to_owned().into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Self::Value, A::Error> {
        IgnoredAny.visit_seq(items).map(|_| Scalar::Nested)
    }

    fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<Self::Value, A::Error> {
        IgnoredAny.visit_map(fields).map(|_| Scalar::Nested)
    }
}

//! Prose checks.

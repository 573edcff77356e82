//! The binary, with real git and real processes. The agent is `fixtures/fake-claude`, a stand-in.

#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod against_git;
mod arms;
mod batch;
mod caches;
mod compare;
mod config;
mod demo;
mod exports;
mod field_reports;
mod first_use;
mod fitting_in;
mod formats;
mod gates;
mod harness;
mod import;
mod judge;
mod layouts;
mod login;
mod money;
mod pace;
mod page;
mod progress;
mod regrade;
mod router;
mod script;
mod search;
mod secrets;
mod shards;
mod shares;
mod structure;
mod supervision;
#[path = "../support/mod.rs"]
mod support;
mod tasks;
mod terminal;
mod traces;
mod triggers;
mod v2;
mod validity;
mod verdict;

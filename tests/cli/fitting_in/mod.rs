//! Help, completions, hooks and the GitHub Action.

mod action;
mod help;
mod hook;
mod runner;

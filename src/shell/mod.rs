//! Which commands a piece of bash would run, found without running it.
//!
//! [`parser`] and [`words`] build a [`syntax`] tree. [`reader`] walks it in the order of execution,
//! taking every branch, and [`programs`] knows the programs that run other programs.

mod command;
mod expand;
mod parser;
mod programs;
mod reader;
mod syntax;
#[cfg(test)]
mod tests;
mod words;

pub use self::command::Command;

/// The input is not valid bash, or is past a limit on size or nesting.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unreadable;

/// The simple commands of `input`, in order.
pub fn commands(input: &str) -> Result<Vec<Command>, Unreadable> {
    reader::read(input)
}

/// `word` as a shell would need it typed.
pub fn quote(word: &str) -> String {
    let quoter = shlex::Quoter::new().allow_nul(true);
    quoter.quote(word).map_or_else(|_| word.to_owned(), Into::into)
}

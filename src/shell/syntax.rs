//! Bash, reduced to what decides which commands run and in what order. Conditions are not kept:
//! a command in a branch not taken still counts.

use std::cell::OnceCell;
use std::rc::Rc;

pub type Script = Vec<Pipeline>;
pub type Pipeline = Vec<Statement>;
pub type Word = Vec<Part>;

#[derive(Debug)]
pub struct Statement {
    pub body: Body,
    pub redirects: Vec<Redirect>,
}

#[derive(Debug)]
pub enum Body {
    Simple {
        assignments: Vec<Assignment>,
        words: Vec<Word>,
    },
    /// Braces, `if`, `while` and `case`.
    Group(Script),
    Subshell(Script),
    /// Words that are expanded and not run, as in `[[ ]]`.
    Test(Vec<Word>),
    For {
        name: String,
        values: Vec<Word>,
        body: Script,
    },
    Function {
        name: String,
        body: Rc<Statement>,
    },
}

#[derive(Debug)]
pub struct Assignment {
    pub name: String,
    pub append: bool,
    pub value: Word,
}

#[derive(Debug)]
pub struct Redirect {
    /// With its file descriptor, such as `2>&`.
    pub operator: String,
    /// Whether a space came before the target.
    pub spaced: bool,
    pub target: Word,
    /// A heredoc's text, which the parser reaches only after the end of the line.
    pub document: Option<Rc<OnceCell<Word>>>,
}

#[derive(Debug)]
pub enum Part {
    Bare(String),
    Quoted(String),
    /// `$name`, `${name}`, `${name[index]}`, or one of those with a default.
    Variable {
        name: String,
        index: Option<String>,
        default: Option<Word>,
        source: String,
        quoted: bool,
    },
    /// An expansion that we do not work out. Commands may hide in `inner`.
    Opaque {
        source: String,
        inner: Word,
    },
    /// `$(...)`, backquotes, `<(...)` or `>(...)`.
    Substitution {
        opener: &'static str,
        script: Script,
        quoted: bool,
    },
    /// The `(...)` of an array assignment.
    Array(Vec<Word>),
}

impl From<Body> for Statement {
    fn from(body: Body) -> Self {
        Statement { body, redirects: Vec::new() }
    }
}

//! What a new user starts from: a config, a first task, and our own skill for writing more.

mod init;
pub mod skill;
mod subject;
mod templates;

pub use self::init::{Started, init};
pub use self::templates::is_placeholder;

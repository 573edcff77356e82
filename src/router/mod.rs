//! Rule routers: which rules each prompt of a corpus would load, with no model.
//!
//! Data goes one way: router and corpora → replay → report. `docs/router.md` defines every key.

mod changes;
mod corpus;
mod glob;
mod input;
mod replay;
mod report;
mod rules;
pub mod show;
mod trigger;

pub use self::corpus::Named;
pub use self::input::{Tracked, Version};
pub use self::report::{Refs, Request};
pub use self::rules::Profile;

/// The input is a router, a zero byte, and a corpus.
pub fn fuzz(input: &[u8]) {
    let mut parts = input.splitn(2, |&byte| byte == 0);
    let mut file =
        |name: &str| input::File { name: name.into(), bytes: parts.next().unwrap_or(input).to_vec() };
    let (router, corpus) = (file("router.json"), file("corpus.yaml"));
    match (rules::Router::parse(&router), corpus::Corpus::parse("a", &corpus, 20)) {
        (Ok((router, _)), Ok((corpus, _))) => {
            let corpora = [corpus];
            let replay = replay::Replay::of(&router, &corpora, Profile::Full, "a");
            assert!(replay.per_trigger_hits.keys().all(|key| key.ends_with('}')));
            assert!(changes::Changes::of(&router, &router, &corpora, Profile::Full).prompts.is_empty());
        }
        (router, corpus) => {
            assert!(router.err().iter().chain(&corpus.err()).all(|problems| !problems.is_empty()))
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    const EXAMPLE: &str = concat!(
        include_str!("../../tests/fixtures/router/router.json"),
        "\0",
        include_str!("../../tests/fixtures/router/corpus.yaml")
    );

    proptest! {
        #![proptest_config(crate::seeded(400))]

        #[test]
        fn a_damaged_file_is_replayed_or_refused_with_a_reason(
            at in 0..EXAMPLE.len() - 12,
            cut in 0..12usize,
            put in r#"([\]\[{}:,"\n &*<~1é-]|null|id: |"id"){0,3}"#,
        ) {
            super::fuzz([&EXAMPLE[..at], &put, &EXAMPLE[at + cut..]].concat().as_bytes());
        }
    }
}

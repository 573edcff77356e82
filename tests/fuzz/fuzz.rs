//! Feeds libFuzzer's input to one of our parsers. `scripts/fuzz` builds and runs it.

#![no_main]

use std::sync::LazyLock;

static PARSER: LazyLock<String> = LazyLock::new(|| std::env::var("PARSER").unwrap_or_default());

libfuzzer_sys::fuzz_target!(|input: &[u8]| pairtrial::internal::fuzz(&PARSER, input));

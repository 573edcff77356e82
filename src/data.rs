//! JSON and YAML that people wrote, read as plain values within limits.

use serde_json::Value;

use crate::text::{decode_file, one_line, without_lone_surrogates};

pub const MAX_BYTES: usize = 8 << 20;

/// Strict booleans, or the arm `off` would be `false`. The limits stop aliases from multiplying.
pub fn yaml_options() -> serde_saphyr::Options {
    let mut options = serde_saphyr::options! { strict_booleans: true, with_snippet: false };
    options.alias_limits.max_total_replayed_events = 100_000;
    options
}

/// Reads a file as JSON if its name says so, and otherwise as YAML. The error names the file and the place.
pub fn parse(name: &str, bytes: &[u8]) -> Result<Value, String> {
    if bytes.len() > MAX_BYTES {
        return Err(format!("{name}: the file can be 8 MiB at most; split it"));
    }
    let text = decode_file(name, bytes)?;
    if name.to_ascii_lowercase().ends_with(".json") {
        serde_json::from_str(&without_lone_surrogates(&text))
            .map_err(|error| format!("{name}: not valid JSON: {error}"))
    } else {
        yaml(&text).map_err(|why| format!("{name}: {why}"))
    }
}

pub fn yaml(text: &str) -> Result<Value, String> {
    serde_saphyr::from_str_with_options(text, yaml_options())
        .map_err(|error| format!("not valid YAML: {}", one_line(&error.to_string(), 200)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_would_exhaust_memory_or_the_stack_is_refused() {
        let level = |n: usize| format!("a{n}: &a{n} [{}]\n", vec![format!("*a{}", n - 1); 9].join(","));
        let laughs = "a0: &a0 [x]\n".to_owned() + &(1..12).map(level).collect::<String>();
        let wide = format!("a: &a {}\nb: [{}]", "x".repeat(1 << 20), vec!["*a"; 20_000].join(","));
        let deep = "[".repeat(100_000);
        for (name, text) in [("a.yaml", &laughs), ("a.yaml", &wide), ("a.yaml", &deep), ("a.json", &deep)] {
            let why = parse(name, text.as_bytes()).map(drop).unwrap_err();
            assert!(why.starts_with(&format!("{name}: not valid")), "{why}");
        }
        assert!(parse("a.json", &vec![b' '; MAX_BYTES + 1]).unwrap_err().contains("8 MiB"));
    }

    #[test]
    fn aliases_work_and_off_is_a_word() {
        assert_eq!(yaml("a: &x [off, true]\nb: *x").unwrap()["b"], serde_json::json!(["off", true]));
    }
}

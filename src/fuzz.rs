//! What a fuzzer does with each parser that we wrote. A panic is a finding.

use crate::driver::Kind;
use crate::grade::Validity;
use crate::pattern::Pattern;
use crate::secret::Secrets;
use crate::trace::{Reader, Watch};
use crate::{import, router, shell, task, traces};

pub fn fuzz(parser: &str, input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    match parser {
        "shell" => {
            let forms =
                shell::commands(&text).unwrap_or_default().into_iter().flat_map(|command| command.forms());
            assert!(forms.into_iter().all(|form| !form.contains('\0')));
        }
        "pattern" => {
            if let Ok(pattern) = Pattern::try_from(text.to_string()) {
                pattern.is_in("git push --force origin main > é.log");
            }
        }
        "task" => {
            assert!(task::parse("fix-off-main.json", input).err().is_none_or(|problems| !problems.is_empty()))
        }
        "stream" => {
            let watch = Watch {
                user_home: Some("/home/é".into()),
                guarded: vec!["/world".into()],
                ..Watch::default()
            };
            for kind in Kind::all() {
                let mut reader = Reader::new((kind.decoder)(), watch.clone(), 8000);
                input.chunks(97).for_each(|piece| reader.feed(piece));
                let validity = Validity::of(&reader.finish(), &Default::default(), &Default::default(), None);
                assert_eq!(validity.reasons.is_empty(), validity.cause.is_none());
            }
        }
        "secret" => {
            let (settings, output) = text.split_once('\0').unwrap_or((&text, &text));
            let mut secrets = Secrets::default();
            secrets.add_settings(settings);
            let mut redactor = secrets.redactor();
            let mut pieces: Vec<u8> =
                output.as_bytes().chunks(7).flat_map(|piece| redactor.push(piece)).collect();
            pieces.extend(redactor.finish());
            assert_eq!(String::from_utf8_lossy(&pieces), secrets.redact(output));
        }
        "traces" => traces::fuzz(input),
        "import" => import::fuzz(input),
        "router" => router::fuzz(input),
        other => panic!("there is no parser named {other:?}"),
    }
}

//! A whole replay: from what the user named to the document that is printed and saved.

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::Serialize;

use super::changes::Changes;
use super::corpus::{Corpus, Named};
use super::input::{File, Parsed, Tracked, Version};
use super::replay::Replay;
use super::rules::{Profile, Router};
use crate::error::{Error, Result, refuse};
use crate::fs::{self, Stored};
use crate::text::{count, nearest, one_line, some_of, suggest};

const DEFAULT_PROTECTED: &str = "ab-trackb";
/// The most unknown rules to warn of one by one.
const MAX_UNKNOWN: usize = 10;

pub struct Request {
    pub router: PathBuf,
    pub refs: Option<Refs>,
    pub corpora: Vec<Named>,
    pub profile: Profile,
    pub sample_cap: usize,
    pub protect: Option<String>,
}

/// Where the router is read, if not just from disk.
pub struct Refs {
    pub router: Tracked,
    pub base: Option<Version>,
    pub candidate: Version,
}

#[derive(Serialize)]
pub struct Report {
    schema_version: u32,
    schema_id: &'static str,
    generated_at: String,
    #[serde(skip)]
    time: Timestamp,
    config: Config,
    /// Of the candidate.
    #[serde(flatten)]
    pub(super) replay: Replay,
    /// `None` if no corpus has the name, so that empty panels are no evidence.
    pub(super) protected_corpus: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) base: Option<Version>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) candidate: Option<Version>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) changes: Option<Changes>,
    pub warnings: Vec<String>,
}

impl Stored for Report {
    const FORMAT: u32 = 1;
}

#[derive(Serialize)]
struct Config {
    router: String,
    profile: Profile,
    sample_cap_per_corpus: usize,
    corpora: Vec<String>,
}

/// What is wrong with all the files, so that the user fixes it in one pass.
#[derive(Default)]
struct Findings {
    problems: Vec<String>,
    warnings: Vec<String>,
}

impl Findings {
    fn take<T>(&mut self, parsed: Parsed<T>) -> Option<T> {
        let (value, warnings) = parsed.map_err(|problems| self.problems.extend(problems)).ok()?;
        self.warnings.extend(warnings);
        Some(value)
    }
}

impl Request {
    pub fn replay(self) -> Result<Report> {
        let names: Vec<&str> = self.corpora.iter().map(|corpus| corpus.name.as_str()).collect();
        let mut seen = BTreeSet::new();
        if let Some(name) = names.iter().find(|name| !seen.insert(**name)) {
            refuse!("--corpus: two are named `{name}`; give each a name of its own");
        }
        let (base, candidate) =
            self.refs.as_ref().map(|refs| (refs.base.clone(), refs.candidate.clone())).unzip();
        let (base, mut findings) = (base.flatten(), Findings::default());
        // What is only doubtful in the base is past mending.
        let before = base.as_ref().and_then(|base| {
            findings.take(self.router_at(Some(base)).map(|(router, _)| (router, Vec::new())))
        });
        let router = findings.take(self.router_at(candidate.as_ref()));
        let corpora: Vec<Corpus> =
            self.corpora.iter().filter_map(|named| findings.take(self.corpus(named))).collect();
        let Findings { problems, mut warnings } = findings;
        Error::from_problems(problems)?;
        let router = router.ok_or_else(|| Error::Internal("the router was not read".to_owned()))?;

        warnings.extend(unknown_rules(&router, &corpora));
        if let Some(name) = self.protect.as_deref().filter(|name| !names.contains(name)) {
            let fix = suggest(name, &names);
            warnings.push(format!("--protect {name} names no corpus, so no rule is protected; {fix}"));
        }
        let (protected, time) = (self.protect.as_deref().unwrap_or(DEFAULT_PROTECTED), Timestamp::now());
        Ok(Report {
            schema_version: 1,
            schema_id: "router-telemetry-v1",
            generated_at: time.strftime("%Y-%m-%dT%H:%M:%S+00:00").to_string(),
            time,
            config: Config {
                router: self.router.display().to_string(),
                profile: self.profile,
                sample_cap_per_corpus: self.sample_cap,
                corpora: self.corpora.iter().map(|corpus| corpus.path.display().to_string()).collect(),
            },
            replay: Replay::of(&router, &corpora, self.profile, protected),
            protected_corpus: names.contains(&protected).then(|| protected.to_owned()),
            base,
            candidate,
            changes: before.map(|before| Changes::of(&before, &router, &corpora, self.profile)),
            warnings,
        })
    }

    fn router_at(&self, version: Option<&Version>) -> Parsed<Router> {
        Router::parse(&match self.refs.as_ref().zip(version) {
            Some((refs, Version { reference, commit: Some(commit) })) => {
                refs.router.at(reference, commit).map_err(|error| vec![error.to_string()])?
            }
            _ => File::read(&self.router, "--router")?,
        })
    }

    fn corpus(&self, Named { name, path }: &Named) -> Parsed<Corpus> {
        Corpus::parse(name, &File::read(path, "--corpus")?, self.sample_cap)
    }
}

/// A warning for each rule that prompts expect and the router lacks.
fn unknown_rules(router: &Router, corpora: &[Corpus]) -> Vec<String> {
    let (known, mut unknown) = (router.ids(), BTreeMap::<&str, Vec<String>>::new());
    for corpus in corpora {
        for prompt in &corpus.prompts {
            for id in prompt.intended.union(&prompt.opaque).filter(|id| !known.contains(id.as_str())) {
                unknown.entry(id).or_default().push(format!("{}/{}", corpus.name, one_line(&prompt.id, 60)));
            }
        }
    }
    let warning = |(id, prompts): (&&str, &Vec<String>)| {
        let fix = match nearest(id, known.iter().copied()) {
            Some(meant) => format!("did you mean `{}`?", one_line(meant, 60)),
            None => "add the rule, or correct the corpus".to_owned(),
        };
        format!(
            "the router has no rule `{}`, which is expected by {}; {fix}",
            one_line(id, 60),
            some_of(prompts)
        )
    };
    let more = unknown.len().saturating_sub(MAX_UNKNOWN);
    let more = (more > 0).then(|| format!("the router lacks {} too", count(more, "other expected rule")));
    unknown.iter().take(MAX_UNKNOWN).map(warning).chain(more).collect()
}

impl Report {
    pub fn to_json(&self) -> Result<String> {
        fs::to_json(&fs::versioned(self))
    }

    /// Writes `<time>.json`, whose path it gives, and `latest.json`.
    pub fn save(&self, folder: &Path) -> Result<PathBuf> {
        let (json, stamp) = (self.to_json()?, self.time.strftime("%Y-%m-%dT%H-%M-%SZ").to_string());
        fs::create_dir(folder)?;
        let (mut file, mut number) = (folder.join(format!("{stamp}.json")), 1);
        // Another run may have this second's name, or take it at this moment.
        while let Err(error) = fs::create(&file, json.as_bytes()) {
            if !matches!(&error, Error::Io { source, .. } if source.kind() == ErrorKind::AlreadyExists) {
                return Err(error);
            }
            number += 1;
            file = folder.join(format!("{stamp}_{number:03}.json"));
        }
        fs::replace(&folder.join("latest.json"), json.as_bytes(), false).map(|()| file)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_in_one_second_are_all_kept_and_sort_in_order() {
        let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/router");
        let folder = tempfile::tempdir().unwrap();
        let save = |sample_cap| {
            let corpora = vec![Named { name: "dev".into(), path: fixtures.join("corpus.yaml") }];
            let (router, profile) = (fixtures.join("router.json"), Profile::Full);
            let report = Request { router, refs: None, corpora, profile, sample_cap, protect: None }.replay();
            let report = Report { time: Timestamp::UNIX_EPOCH, ..report.unwrap() };
            (report.save(folder.path()).unwrap(), report.to_json().unwrap())
        };
        let saved = [1, 2, 3].map(save);
        for ((file, json), end) in saved.iter().zip(["Z.json", "Z_002.json", "Z_003.json"]) {
            assert_eq!(*file, folder.path().join(format!("1970-01-01T00-00-00{end}")));
            assert_eq!(fs::read(file).unwrap(), json.as_bytes());
        }
        assert_eq!(fs::read(&folder.path().join("latest.json")).unwrap(), saved[2].1.as_bytes());
    }
}

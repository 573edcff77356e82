//! Words into arguments: braces, variables, substitutions and splitting.
//!
//! What only a real run could tell stays as it was written, such as `$HOME`.

use super::parser::Parsed;
use super::reader::Reader;
use super::syntax::{Part, Word};

/// A longer `{1..n}` stays as it is.
const MAX_SEQUENCE: u64 = 64;

/// Arguments in the making.
#[derive(Default)]
struct Fields {
    done: Vec<String>,
    current: Option<String>,
}

impl Fields {
    fn add(&mut self, text: &str) {
        self.current.get_or_insert_default().push_str(text);
    }

    fn end(&mut self) {
        self.done.extend(self.current.take());
    }

    fn add_split(&mut self, text: &str) {
        for (index, piece) in text.split([' ', '\t', '\n']).enumerate() {
            if index > 0 {
                self.end();
            }
            if !piece.is_empty() {
                self.add(piece);
            }
        }
    }
}

/// A word with its variables looked up and its substitutions read, but not yet split.
#[derive(Clone)]
enum Atom {
    /// An unquoted character, which may be a brace or a comma.
    Bare(char),
    Whole(String),
    Splits(String),
    /// Between the elements of `"$@"`.
    Boundary,
}

impl Atom {
    fn len(&self) -> usize {
        if let Atom::Whole(text) | Atom::Splits(text) = self { text.len() } else { 1 }
    }
}

impl Reader {
    /// The arguments that `words` become.
    pub(super) fn arguments(&mut self, words: &[Word]) -> Parsed<Vec<String>> {
        let mut fields = Fields::default();
        for word in words {
            let whole = self.atoms(word)?;
            for atoms in self.expand_braces(whole)? {
                for atom in &atoms {
                    self.spend(atom.len())?;
                    match atom {
                        Atom::Bare(c) => fields.add(c.encode_utf8(&mut [0; 4])),
                        Atom::Whole(text) => fields.add(text),
                        Atom::Splits(text) => fields.add_split(text),
                        Atom::Boundary => fields.end(),
                    }
                }
                fields.end();
            }
        }
        Ok(fields.done)
    }

    /// `word` as one string, as in an assignment.
    pub(super) fn string(&mut self, word: &Word) -> Parsed<String> {
        let mut out = String::new();
        for atom in self.atoms(word)? {
            match atom {
                Atom::Bare(c) => out.push(c),
                Atom::Whole(text) | Atom::Splits(text) => out.push_str(&text),
                Atom::Boundary => out.push(' '),
            }
        }
        self.spend(out.len()).map(|()| out)
    }

    /// `a{b,c}` into `ab` and `ac`.
    fn expand_braces(&mut self, word: Vec<Atom>) -> Parsed<Vec<Vec<Atom>>> {
        let (mut pending, mut done) = (vec![word], Vec::new());
        while let Some(word) = pending.pop() {
            let Some((open, close, choices)) = first_braces(&word) else {
                done.push(word);
                continue;
            };
            self.spend(
                choices.len() * word.iter().map(|atom| size_of::<Atom>() + atom.len()).sum::<usize>(),
            )?;
            pending.extend(
                choices.iter().rev().map(|choice| [&word[..open], choice, &word[close + 1..]].concat()),
            );
        }
        Ok(done)
    }

    fn atoms(&mut self, word: &Word) -> Parsed<Vec<Atom>> {
        let value = |text: String, quoted: bool| if quoted { Atom::Whole(text) } else { Atom::Splits(text) };
        let mut atoms = Vec::new();
        for part in word {
            match part {
                Part::Bare(text) => atoms.extend(text.chars().map(Atom::Bare)),
                Part::Quoted(text) => atoms.push(Atom::Whole(text.clone())),
                Part::Variable { name, index, default, source, quoted } => {
                    let default = default.as_ref().map(|word| self.string(word)).transpose()?;
                    let Some(mut values) = self.look_up(name, index.as_deref()) else {
                        atoms.push(Atom::Whole(source.clone()));
                        continue;
                    };
                    if let Some(default) = default.filter(|_| values.iter().all(String::is_empty)) {
                        values = vec![default];
                    }
                    for (position, text) in values.into_iter().enumerate() {
                        self.spend(text.len() + 1)?;
                        atoms.extend((position > 0).then_some(Atom::Boundary));
                        atoms.push(value(text, *quoted));
                    }
                }
                Part::Opaque { source, inner } => {
                    self.string(inner)?;
                    atoms.push(Atom::Whole(self.unknown(source.clone())?));
                }
                Part::Substitution { opener, script, quoted } => {
                    atoms.push(value(self.substitute(opener, script)?, *quoted));
                }
                Part::Array(elements) => {
                    atoms.push(Atom::Whole(format!("({})", self.arguments(elements)?.join(" "))))
                }
            }
        }
        Ok(atoms)
    }
}

/// The leftmost pair of braces that expands, and its choices.
fn first_braces(word: &[Atom]) -> Option<(usize, usize, Vec<Vec<Atom>>)> {
    // For each brace still open: where it and its commas are.
    let mut open: Vec<Vec<usize>> = Vec::new();
    let mut best: Option<Vec<usize>> = None;
    for (at, atom) in word.iter().enumerate() {
        match (atom, open.last_mut()) {
            (Atom::Bare('{'), _) => open.push(vec![at]),
            (Atom::Bare(','), Some(marks)) => marks.push(at),
            (Atom::Bare('}'), Some(_)) => {
                let mut marks = open.pop()?;
                let expands = marks.len() > 1 || sequence(&word[marks[0] + 1..at]).is_some();
                if expands && best.as_ref().is_none_or(|best| marks[0] < best[0]) {
                    marks.push(at);
                    best = Some(marks);
                }
            }
            _ => {}
        }
    }
    let marks = best?;
    let (start, end) = (marks[0], marks[marks.len() - 1]);
    let listed = || marks.windows(2).map(|pair| word[pair[0] + 1..pair[1]].to_vec()).collect();
    Some((start, end, sequence(&word[start + 1..end]).unwrap_or_else(listed)))
}

/// The numbers of `1..3`.
fn sequence(inside: &[Atom]) -> Option<Vec<Vec<Atom>>> {
    let text: String =
        inside.iter().take(64).map(|atom| if let Atom::Bare(c) = atom { *c } else { ' ' }).collect();
    let (from, to) = text.split_once("..")?;
    let (from, to): (i64, i64) = (from.parse().ok()?, to.parse().ok()?);
    if from.abs_diff(to) >= MAX_SEQUENCE {
        return None;
    }
    let mut numbers: Vec<_> =
        (from.min(to)..=from.max(to)).map(|n| vec![Atom::Whole(n.to_string())]).collect();
    if from > to {
        numbers.reverse();
    }
    Some(numbers)
}

//! Walks a script in the order of execution, and notes each simple command.
//!
//! It follows what the input itself settles: its variables, functions and loops, and the text that
//! it prints into a pipe or a file.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::Unreadable;
use super::command::{Command, Redirection};
use super::parser::{Parsed, parse};
use super::syntax::{Assignment, Body, Part, Redirect, Script, Statement, Word};

const MAX_INPUT: usize = 1 << 20;
const MAX_DEPTH: usize = 60;
/// Roughly the bytes that one input may expand to.
const BUDGET: usize = 16 << 20;
/// What a statement costs, so that about 30,000 fit the budget.
const STATEMENT_COST: usize = 512;
/// Brackets the number of a text in [`Reader::unknowns`]. No argument can hold this character.
const MARK: char = '\0';

/// What a command prints or reads, if that is known.
pub type Text = Option<Rc<str>>;

pub fn read(input: &str) -> Parsed<Vec<Command>> {
    if input.len() > MAX_INPUT {
        return Err(Unreadable);
    }
    let mut reader = Reader::default();
    reader.shell(&input.replace(MARK, ""), None)?;
    Ok(reader.found)
}

/// What a subshell gets a copy of.
#[derive(Clone, Default)]
pub struct Scope {
    /// A plain variable is an array of one.
    pub variables: BTreeMap<String, Rc<Vec<String>>>,
    /// `$1` and on, inside a function or a script that we saw called.
    pub positional: Option<Rc<Vec<String>>>,
    pub functions: BTreeMap<String, Rc<Statement>>,
}

#[derive(Default)]
pub struct Reader {
    pub scope: Scope,
    /// Files that this input wrote, by name.
    pub files: BTreeMap<String, Rc<str>>,
    /// Scripts that run when the current shell exits.
    pub traps: Vec<String>,
    /// The functions being read, so that one that calls itself is read once.
    pub calling: Vec<String>,
    /// Those of the enclosing statements, and of the current one.
    redirections: Vec<Redirection>,
    /// How each expansion with an unknown value was written. Words hold only its number, so that
    /// `eval` cannot parse that text a second time.
    unknowns: Vec<String>,
    found: Vec<Command>,
    depth: usize,
    spent: usize,
}

pub fn file_key(name: &str) -> String {
    name.trim_start_matches("./").to_owned()
}

/// `words` with each variable by name. `None` if they have none.
fn as_written(words: &[Word]) -> Option<String> {
    let part = |part: &Part| match part {
        Part::Bare(text) | Part::Quoted(text) => text.clone(),
        Part::Variable { source, .. } | Part::Opaque { source, .. } => source.clone(),
        Part::Substitution { .. } | Part::Array(_) => "$()".to_owned(),
    };
    let has_variable = words.iter().flatten().any(|part| matches!(part, Part::Variable { .. }));
    has_variable.then(|| {
        words.iter().map(|word| word.iter().map(part).collect::<String>()).collect::<Vec<_>>().join(" ")
    })
}

impl Reader {
    pub fn spend(&mut self, cost: usize) -> Parsed<()> {
        self.spent += cost;
        if self.spent > BUDGET { Err(Unreadable) } else { Ok(()) }
    }

    pub fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        self.spend(STATEMENT_COST)?;
        if self.depth >= MAX_DEPTH {
            return Err(Unreadable);
        }
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        result
    }

    /// Notes a command.
    pub fn emit(&mut self, wrappers: &[String], words: &[String]) -> Parsed<()> {
        let mut command = Command {
            wrappers: wrappers.to_vec(),
            words: words.to_vec(),
            redirections: self.redirections.clone(),
            written: None,
        };
        let targets = command.redirections.iter_mut().map(|redirection| &mut redirection.target);
        for text in command.wrappers.iter_mut().chain(&mut command.words).chain(targets) {
            *text = self.spell_out(text)?;
        }
        self.found.push(command);
        Ok(())
    }

    /// Reads what a command runs, and notes the command as a wrapper of each one found.
    pub fn wrapped_in(
        &mut self,
        wrapper: &str,
        read: impl FnOnce(&mut Self) -> Parsed<Text>,
    ) -> Parsed<Text> {
        let (first, wrapper) = (self.found.len(), self.spell_out(wrapper)?);
        let output = read(self)?;
        self.spend(wrapper.len() * (self.found.len() - first))?;
        self.found[first..].iter_mut().for_each(|command| command.wrappers.insert(0, wrapper.clone()));
        Ok(output)
    }

    /// Stands for a value that only a real run could tell, written as `source`.
    pub fn unknown(&mut self, source: String) -> Parsed<String> {
        let source = self.spell_out(&source)?;
        self.unknowns.push(source);
        Ok(format!("{MARK}{}{MARK}", self.unknowns.len() - 1))
    }

    fn spell_out(&mut self, text: &str) -> Parsed<String> {
        let mut out = String::new();
        for (index, piece) in text.split(MARK).enumerate() {
            let source =
                piece.parse().ok().filter(|_| index % 2 == 1).and_then(|n: usize| self.unknowns.get(n));
            let piece = source.map_or(piece, String::as_str);
            out.push_str(piece);
            self.spend(piece.len() + 1)?;
        }
        Ok(out)
    }

    /// Reads `source` in the current shell, as `eval` does.
    pub fn source(&mut self, source: &str, stdin: &Text) -> Parsed<Text> {
        self.spend(source.len())?;
        self.script(&parse(source)?, stdin)
    }

    /// Reads `source` in a shell of its own.
    pub fn shell(&mut self, source: &str, positional: Option<&[String]>) -> Parsed<Text> {
        self.subshell(|reader| {
            reader.scope.positional = positional.map(|arguments| Rc::new(arguments.to_vec()));
            reader.source(source, &None)
        })
    }

    pub fn subshell(&mut self, read: impl FnOnce(&mut Self) -> Parsed<Text>) -> Parsed<Text> {
        self.spend(16 * (self.scope.variables.len() + self.scope.functions.len()))?;
        let (scope, traps) = (self.scope.clone(), std::mem::take(&mut self.traps));
        let output = read(self)?;
        for trap in std::mem::take(&mut self.traps) {
            self.source(&trap, &None)?;
        }
        (self.scope, self.traps) = (scope, traps);
        Ok(output)
    }

    /// Reads a substitution, and gives its value.
    pub fn substitute(&mut self, opener: &str, script: &Script) -> Parsed<String> {
        let (first, outer) = (self.found.len(), std::mem::take(&mut self.redirections));
        let output = self.subshell(|reader| reader.script(script, &None))?;
        self.redirections = outer;
        if let Some(output) = output.as_deref().filter(|_| opener == "$(") {
            return Ok(output.trim_end_matches('\n').to_owned());
        }
        let inner: Vec<String> = self.found[first..].iter().map(Command::text).collect();
        let value = self.unknown(format!("{opener}{})", inner.join("; ")))?;
        // `<(...)` is the name of a file that holds the output.
        self.files.extend(output.map(|output| (value.clone(), output)));
        Ok(value)
    }

    pub fn look_up(&self, name: &str, index: Option<&str>) -> Option<Vec<String>> {
        let element = |values: &[String], n: usize| vec![values.get(n).cloned().unwrap_or_default()];
        let (values, index) = match (name, name.parse::<usize>()) {
            ("@" | "*", _) => (self.scope.positional.as_ref()?, name),
            (_, Ok(n)) => return Some(element(self.scope.positional.as_ref()?, n.checked_sub(1)?)),
            _ => (self.scope.variables.get(name)?, index.unwrap_or("0")),
        };
        Some(match index {
            "@" => values.to_vec(),
            "*" => vec![values.join(" ")],
            number => element(values, number.parse().ok()?),
        })
    }

    pub fn set(&mut self, name: &str, value: String) {
        self.scope.variables.insert(name.to_owned(), Rc::new(vec![value]));
    }

    fn script(&mut self, script: &Script, stdin: &Text) -> Parsed<Text> {
        let mut printed = Some(String::new());
        for pipeline in script {
            let mut text = stdin.clone();
            for statement in pipeline {
                text = match pipeline.len() {
                    1 => self.statement(statement, text)?,
                    _ => self.subshell(|reader| reader.statement(statement, text))?,
                };
            }
            self.spend(text.as_deref().map_or(0, str::len))?;
            printed = printed.zip(text).map(|(printed, text)| printed + &text);
        }
        Ok(printed.map(Rc::from))
    }

    pub fn statement(&mut self, statement: &Statement, stdin: Text) -> Parsed<Text> {
        self.nested(|reader| {
            // Bash expands the words before the redirections.
            let arguments = match &statement.body {
                Body::Simple { words, .. } => reader.command_words(words)?,
                _ => Vec::new(),
            };
            let outer = reader.redirections.len();
            let mut stdin = stdin;
            for redirect in &statement.redirects {
                reader.redirect(redirect, &mut stdin)?;
            }
            let first = reader.found.len();
            let output = reader.body(&statement.body, &arguments, &stdin)?;
            if reader.found.len() == first && !statement.redirects.is_empty() {
                // A lone `> file` still empties the file.
                reader.emit(&[], &[])?;
            }
            if let Body::Simple { assignments, words } = &statement.body
                && assignments.is_empty()
                && let Some(command) = reader.found.get(first)
                // Unless some words were left out as text.
                && command.words.len() > 1 && command.words.last() == arguments.last()
            {
                reader.found[first].written =
                    as_written(words).map(|text| reader.spell_out(&text)).transpose()?;
            }
            let own = reader.redirections.split_off(outer);
            own.iter().try_fold(output, |output, redirection| reader.divert(redirection, output))
        })
    }

    /// Like [`Self::arguments`], but `export a=$b` assigns, and does not split `$b`.
    fn command_words(&mut self, words: &[Word]) -> Parsed<Vec<String>> {
        let declares =
            |name: &String| ["export", "local", "declare", "typeset", "readonly"].contains(&name.as_str());
        if !matches!(words.first().map(Vec::as_slice), Some([Part::Bare(name)]) if declares(name)) {
            return self.arguments(words);
        }
        let mut arguments = Vec::new();
        for word in words {
            if let [Part::Bare(name), Part::Array(elements)] = word.as_slice() {
                let values = self.arguments(elements)?;
                arguments.push(format!("{name}({})", values.join(" ")));
                self.scope.variables.insert(name.trim_end_matches(['+', '=']).to_owned(), Rc::new(values));
            } else {
                let text = self.string(word)?;
                if let Some((name, value)) = text.split_once('=') {
                    self.set(name, value.to_owned());
                }
                arguments.push(text);
            }
        }
        Ok(arguments)
    }

    fn redirect(&mut self, redirect: &Redirect, stdin: &mut Text) -> Parsed<()> {
        let mut target = self.string(&redirect.target)?;
        if let Some(document) = &redirect.document {
            *stdin = document.get().map(|text| self.string(text)).transpose()?.map(Rc::from);
        } else if redirect.operator.ends_with("<<<") {
            *stdin = Some((std::mem::take(&mut target) + "\n").into());
        } else if redirect.operator == "<" {
            *stdin = self.files.get(&file_key(&target)).cloned();
        }
        self.redirections.push(Redirection {
            operator: redirect.operator.clone(),
            spaced: redirect.spaced,
            target,
        });
        Ok(())
    }

    /// Sends `output` where a redirection says. Returns what is still printed.
    fn divert(&mut self, redirection: &Redirection, output: Text) -> Parsed<Text> {
        match redirection.operator.trim_start_matches(['1', '&']) {
            ">" | ">|" => self.write(&redirection.target, output, false)?,
            ">>" => self.write(&redirection.target, output, true)?,
            ">&" => {}
            _ => return Ok(output),
        }
        Ok(Some("".into()))
    }

    pub fn write(&mut self, file: &str, text: Text, append: bool) -> Parsed<()> {
        let before = self.files.remove(&file_key(file)).filter(|_| append).unwrap_or_default();
        if let Some(text) = text {
            self.spend(before.len() + text.len())?;
            self.files.insert(file_key(file), format!("{before}{text}").into());
        }
        Ok(())
    }

    fn body(&mut self, body: &Body, arguments: &[String], stdin: &Text) -> Parsed<Text> {
        match body {
            Body::Simple { assignments, .. } => return self.simple(assignments, arguments, stdin),
            Body::Group(script) => {
                // Only a real run could tell which branch prints, and how often.
                let output = self.script(script, stdin)?;
                return Ok(output.filter(|_| script.len() == 1));
            }
            Body::Subshell(script) => return self.subshell(|reader| reader.script(script, stdin)),
            Body::Test(words) => words.iter().try_for_each(|word| self.string(word).map(drop))?,
            Body::Function { name, body } => drop(self.scope.functions.insert(name.clone(), Rc::clone(body))),
            Body::For { name, values, body } => {
                let mut values = self.arguments(values)?;
                if values.is_empty() {
                    values.push(format!("${name}"));
                }
                let mut printed = Some(String::new());
                for value in values {
                    self.set(name, value);
                    printed = printed.zip(self.script(body, stdin)?).map(|(printed, text)| printed + &text);
                }
                return Ok(printed.map(Rc::from));
            }
        }
        Ok(Some("".into()))
    }

    fn simple(&mut self, assignments: &[Assignment], arguments: &[String], stdin: &Text) -> Parsed<Text> {
        let (mut written, mut replaced) = (Vec::new(), Vec::new());
        for Assignment { name, append, value } in assignments {
            let before = self.scope.variables.get(name).cloned();
            let mut values = before.as_deref().filter(|_| *append).cloned().unwrap_or_default();
            if let [Part::Array(elements)] = value.as_slice() {
                values.extend(self.arguments(elements)?);
            } else {
                values = vec![values.join(" ") + &self.string(value)?];
            }
            let assignment = format!("{name}={}", values.join(" "));
            self.spend(assignment.len())?;
            written.push(assignment);
            replaced.push((name, before));
            self.scope.variables.insert(name.clone(), Rc::new(values));
        }
        if arguments.is_empty() {
            return Ok(Some("".into()));
        }
        let wrappers = if written.is_empty() { Vec::new() } else { vec![written.join(" ")] };
        let output = self.invoke(wrappers, arguments, stdin)?;
        // Before a command, an assignment holds for that command alone.
        for (name, before) in replaced.into_iter().rev() {
            self.scope.variables.remove(name);
            self.scope.variables.extend(before.map(|values| (name.clone(), values)));
        }
        Ok(output)
    }
}

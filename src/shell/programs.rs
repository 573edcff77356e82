//! What we know of particular programs: those that run another, and those whose output is plain.

use std::rc::Rc;

use super::Unreadable;
use super::command::base_name;
use super::parser::Parsed;
use super::reader::{Reader, Text, file_key};
use super::words::unescape;

const SHELLS: [&str; 5] = ["bash", "sh", "dash", "zsh", "ksh"];
const MAX_WRAPPERS: usize = 16;

/// Programs that run the rest of their arguments: the name, the options that take a value, and
/// how many operands come before the command.
const WRAPPERS: [(&str, &[&str], usize); 14] = [
    ("sudo", &["-u", "-g", "-h", "-p", "-C", "-D", "-R", "-T", "-U", "--user", "--group", "--chdir"], 0),
    ("doas", &["-u", "-C"], 0),
    ("env", &["-u", "-C", "--unset", "--chdir"], 0),
    ("timeout", &["-k", "-s", "--kill-after", "--signal"], 1),
    ("time", &["-f", "-o", "--format", "--output"], 0),
    ("nice", &["-n", "--adjustment"], 0),
    ("ionice", &["-c", "-n"], 0),
    ("stdbuf", &["-i", "-o", "-e"], 0),
    ("flock", &["-w", "-E", "--timeout"], 1),
    ("exec", &["-a"], 0),
    ("nohup", &[], 0),
    ("setsid", &[], 0),
    ("command", &[], 0),
    ("builtin", &[], 0),
];
const XARGS_VALUED: [&str; 11] =
    ["-I", "-n", "-L", "-P", "-d", "-a", "-s", "-E", "--max-args", "--max-procs", "--delimiter"];

/// The index of the first word after the program and its options.
fn after_options(words: &[String], valued: &[&str]) -> usize {
    let mut at = 1;
    while let Some(word) = words.get(at).filter(|word| word.starts_with('-')) {
        at += 1 + usize::from(valued.contains(&word.as_str()));
        if word == "--" {
            break;
        }
    }
    at.min(words.len())
}

/// Where the command inside a wrapper starts.
fn wrapped(words: &[String]) -> Option<usize> {
    let &(name, valued, operands) = WRAPPERS.iter().find(|(name, ..)| *name == base_name(&words[0]))?;
    let options = after_options(words, valued);
    if name == "command" && words[1..options].iter().any(|option| option.contains(['v', 'V'])) {
        return None;
    }
    let assigns = |word: &String| word.split_once('=').is_some_and(|(name, _)| !name.contains(['/', ' ']));
    (options + operands..words.len()).find(|&at| !assigns(&words[at]))
}

impl Reader {
    /// Notes the command `words`, then those that it runs. Returns what it prints.
    pub(super) fn invoke(
        &mut self,
        mut wrappers: Vec<String>,
        mut words: &[String],
        stdin: &Text,
    ) -> Parsed<Text> {
        let Some(name) = words.first() else { return Ok(None) };
        if wrappers.len() > MAX_WRAPPERS {
            return Err(Unreadable);
        }
        if self.scope.functions.contains_key(name) && !self.calling.contains(name) {
            // In full, since the definition may be in a branch that was not taken.
            self.emit(&wrappers, words)?;
            return self.call(words, stdin);
        }
        if let Some(start) = wrapped(words) {
            wrappers.push(words[..start].join(" "));
            return self.invoke(wrappers, &words[start..], stdin);
        }
        let (program, arguments) = (base_name(name), &words[1..]);
        match program {
            "xargs" => return self.xargs(&wrappers, words, stdin),
            _ if SHELLS.contains(&program) => return self.other_shell(&wrappers, words, stdin),
            // Their arguments are text, or scripts that are read below.
            "echo" | "printf" | "eval" | "trap" | ":" => words = &words[..1],
            _ => {}
        }
        self.emit(&wrappers, words)?;
        let operands = || arguments.iter().filter(|word| !word.starts_with('-'));
        match program {
            "echo" => return Ok(Some(echo(arguments).into())),
            "printf" => return self.printf(arguments),
            "cat" if arguments.is_empty() => return Ok(stdin.clone()),
            "cat" if arguments.len() == 1 => return Ok(self.files.get(&file_key(&arguments[0])).cloned()),
            "tee" => {
                let append = arguments.iter().any(|word| word == "-a");
                operands().try_for_each(|file| self.write(file, stdin.clone(), append))?;
                return Ok(stdin.clone());
            }
            "eval" => return self.source(&arguments.join(" "), stdin),
            "source" | "." => {
                if let Some(script) =
                    arguments.first().and_then(|file| self.files.get(&file_key(file)).cloned())
                {
                    return self.source(&script, stdin);
                }
            }
            "trap" if arguments.len() > 1 => self.traps.extend(operands().next().cloned()),
            "read" | "unset" | "mapfile" | "readarray" => {
                operands().for_each(|name| drop(self.scope.variables.remove(name)))
            }
            "shift" => {
                let count = arguments.first().and_then(|count| count.parse().ok()).unwrap_or(1);
                let rest =
                    self.scope.positional.as_ref().map(|all| all.iter().skip(count).cloned().collect());
                self.scope.positional = rest.map(Rc::new);
            }
            "set" if arguments.first().is_some_and(|word| word == "--") => {
                self.scope.positional = Some(Rc::new(arguments[1..].to_vec()));
            }
            "find" => {
                for action in arguments.split(|word| word == ";" || word == "+") {
                    let start =
                        action.iter().position(|word| ["-exec", "-execdir", "-ok"].contains(&word.as_str()));
                    if let Some(start) = start {
                        self.nested(|reader| reader.invoke(Vec::new(), &action[start + 1..], &None))?;
                    }
                }
            }
            _ if name.contains('/') => {
                if let Some(script) =
                    self.files.get(&file_key(name)).filter(|text| is_shell_script(text)).cloned()
                {
                    return self.shell(&script, Some(arguments));
                }
            }
            _ => {}
        }
        Ok(None)
    }

    fn call(&mut self, words: &[String], stdin: &Text) -> Parsed<Text> {
        let Some(body) = self.scope.functions.get(&words[0]).cloned() else { return Ok(None) };
        let outer = self.scope.positional.replace(Rc::new(words[1..].to_vec()));
        self.calling.push(words[0].clone());
        let output = self.statement(&body, stdin.clone())?;
        self.calling.pop();
        self.scope.positional = outer;
        Ok(output)
    }

    fn other_shell(&mut self, wrappers: &[String], words: &[String], stdin: &Text) -> Parsed<Text> {
        let (mut at, mut letters) = (1, String::new());
        while let Some(option) = words.get(at).filter(|word| word.starts_with(['-', '+'])) {
            let long = option.starts_with("--");
            if !long && option.starts_with('-') {
                letters.push_str(option);
            }
            at += 1 + usize::from(!long && option.ends_with(['o', 'O']));
        }
        let (options, operands) = words.split_at(at.min(words.len()));
        self.emit(wrappers, if letters.contains('c') { options } else { words })?;
        let (script, arguments) = match operands {
            _ if letters.contains('n') => return Ok(None),
            [script, rest @ ..] if letters.contains('c') => {
                (Some(Rc::from(script.as_str())), rest.get(1..).unwrap_or(&[]))
            }
            [file, rest @ ..] if !letters.contains('s') => (self.files.get(&file_key(file)).cloned(), rest),
            rest => (stdin.clone(), rest),
        };
        // Under `xargs`, more arguments may follow than we can see.
        let known = !arguments.is_empty() || wrappers.is_empty();
        let Some(script) = script else { return Ok(None) };
        let wrapper = [wrappers, options].concat().join(" ");
        self.wrapped_in(&wrapper, |reader| reader.shell(&script, known.then_some(arguments)))
    }

    fn xargs(&mut self, wrappers: &[String], words: &[String], stdin: &Text) -> Parsed<Text> {
        let (options, command) = words.split_at(after_options(words, &XARGS_VALUED));
        if command.is_empty() {
            return self.emit(wrappers, words).map(|()| None);
        }
        let value = |flag: &str| {
            let at = options.iter().position(|option| option.starts_with(flag))?;
            Some(&options[at][flag.len()..])
                .filter(|joined| !joined.is_empty())
                .or(options.get(at + 1).map(String::as_str))
        };
        let input = stdin.as_deref().unwrap_or_default();
        let placeholder = value("-I").filter(|placeholder| !placeholder.is_empty());
        let items: Vec<&str> =
            if placeholder.is_some() { input.lines().collect() } else { input.split_whitespace().collect() };
        let size = value("-n").and_then(|n| n.parse().ok()).unwrap_or(usize::MAX).max(1);
        let mut batches: Vec<&[&str]> = items.chunks(if placeholder.is_some() { 1 } else { size }).collect();
        if batches.is_empty() {
            batches.push(&[]);
        }
        let wrappers = [wrappers, &[options.join(" ")]].concat();
        for batch in batches {
            let mut words = command.to_vec();
            match (placeholder, batch) {
                (Some(placeholder), [item]) => {
                    for word in &mut words {
                        self.spend(word.len() + word.matches(placeholder).count() * item.len())?;
                        *word = word.replace(placeholder, item);
                    }
                }
                _ => words.extend(batch.iter().map(|&item| item.to_owned())),
            }
            self.nested(|reader| reader.invoke(wrappers.clone(), &words, &None))?;
        }
        Ok(None)
    }

    /// Formats that hold only `%s` and `%%`.
    fn printf(&mut self, arguments: &[String]) -> Parsed<Text> {
        let Some((format, values)) = arguments.split_first().filter(|(format, _)| !format.starts_with('-'))
        else {
            return Ok(None);
        };
        let (format, mut values, mut out) = (unescape(format), values.iter(), String::new());
        loop {
            self.spend(format.len())?;
            let (left, mut chars) = (values.len(), format.chars());
            while let Some(c) = chars.next() {
                match (c, if c == '%' { chars.next() } else { None }) {
                    ('%', Some('s')) => out.extend(values.next().map(String::as_str)),
                    ('%', Some('%')) => out.push('%'),
                    ('%', _) => return Ok(None),
                    _ => out.push(c),
                }
            }
            if values.len() == 0 || values.len() == left {
                return Ok(Some(out.into()));
            }
        }
    }
}

fn echo(arguments: &[String]) -> String {
    let is_option = |word: &&String| {
        word.strip_prefix('-').is_some_and(|w| !w.is_empty() && w.chars().all(|c| "neE".contains(c)))
    };
    let (options, words) = arguments.split_at(arguments.iter().take_while(is_option).count());
    let has = |letter: char| options.iter().any(|option| option.contains(letter));
    let line = words.join(" ");
    (if has('e') { unescape(&line) } else { line }) + if has('n') { "" } else { "\n" }
}

fn is_shell_script(text: &str) -> bool {
    let interpreter = text.strip_prefix("#!").and_then(|rest| rest.lines().next());
    interpreter.is_none_or(|line| line.split_whitespace().any(|word| SHELLS.contains(&base_name(word))))
}

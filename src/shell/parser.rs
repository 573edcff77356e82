//! Bash's grammar, by recursive descent. [`super::words`] reads what lies inside a word.

use std::cell::OnceCell;
use std::rc::Rc;

use super::Unreadable;
use super::syntax::{Assignment, Body, Part, Pipeline, Redirect, Script, Statement, Word};

pub type Parsed<T> = Result<T, Unreadable>;

const MAX_DEPTH: usize = 40;
const CLOSERS: [&str; 8] = ["then", "else", "elif", "fi", "do", "done", "esac", "}"];
/// Longest first.
const REDIRECTIONS: [&str; 12] = ["<<<", "<<-", "&>>", "<<", ">>", "<&", ">&", "<>", ">|", "&>", "<", ">"];

pub fn parse(input: &str) -> Parsed<Script> {
    Parser::new(input, 0).whole()
}

pub struct Parser<'a> {
    pub rest: &'a str,
    pub depth: usize,
    /// Heredocs whose text starts after the next newline.
    heredocs: Vec<Heredoc>,
    in_substitution: bool,
}

struct Heredoc {
    delimiter: String,
    strip_tabs: bool,
    expands: bool,
    text: Rc<OnceCell<Word>>,
}

pub fn ends_word(c: char) -> bool {
    matches!(c, ' ' | '\t' | '\n' | ';' | '&' | '|' | '(' | ')' | '<' | '>')
}

/// The length of the variable name that starts `text`.
pub fn name_length(text: &str) -> usize {
    if text.starts_with(|c: char| c.is_ascii_digit()) {
        return 0;
    }
    text.bytes().take_while(|&byte| byte.is_ascii_alphanumeric() || byte == b'_').count()
}

impl<'a> Parser<'a> {
    pub fn new(input: &'a str, depth: usize) -> Self {
        Parser { rest: input, depth, heredocs: Vec::new(), in_substitution: false }
    }

    pub fn whole(mut self) -> Parsed<Script> {
        let script = self.list()?;
        if self.rest.is_empty() { Ok(script) } else { Err(Unreadable) }
    }

    pub fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth >= MAX_DEPTH {
            return Err(Unreadable);
        }
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    pub fn advance(&mut self, bytes: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(bytes);
        self.rest = rest;
        taken
    }

    pub fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, prefix: &str) -> Parsed<()> {
        self.eat(prefix).then_some(()).ok_or(Unreadable)
    }

    fn at_keyword(&self, word: &str) -> bool {
        self.rest.strip_prefix(word).is_some_and(|rest| rest.chars().next().is_none_or(ends_word))
    }

    fn eat_keyword(&mut self, word: &str) -> bool {
        self.at_keyword(word) && self.eat(word)
    }

    fn skip_spaces(&mut self) {
        while self.eat(" ") || self.eat("\t") || self.eat("\\\n") {}
    }

    /// Spaces and a comment.
    fn skip_blanks(&mut self) {
        self.skip_spaces();
        if self.rest.starts_with('#') {
            self.advance(self.rest.find('\n').unwrap_or(self.rest.len()));
        }
    }

    pub fn skip_lines(&mut self) -> Parsed<()> {
        self.skip_blanks();
        while self.eat("\n") {
            for heredoc in std::mem::take(&mut self.heredocs) {
                self.read_heredoc(&heredoc)?;
            }
            self.skip_blanks();
        }
        Ok(())
    }

    fn read_heredoc(&mut self, heredoc: &Heredoc) -> Parsed<()> {
        let mut text = String::new();
        while !self.rest.is_empty() {
            if heredoc.strip_tabs {
                self.rest = self.rest.trim_start_matches('\t');
            }
            if let Some(after) = self.rest.strip_prefix(&heredoc.delimiter)
                && (after.is_empty()
                    || after.starts_with('\n')
                    || self.in_substitution && after.starts_with(')'))
            {
                self.rest = after.strip_prefix('\n').unwrap_or(after);
                break;
            }
            text.push_str(self.advance(self.rest.find('\n').map_or(self.rest.len(), |end| end + 1)));
        }
        let word = if heredoc.expands { self.expandable(&text)? } else { vec![Part::Quoted(text)] };
        heredoc.text.set(word).map_err(|_| Unreadable)
    }

    /// The script inside `$(`, through its `)`.
    pub fn substitution(&mut self) -> Parsed<Script> {
        let outer = std::mem::take(&mut self.heredocs);
        let was_inside = std::mem::replace(&mut self.in_substitution, true);
        let script = self.list()?;
        self.in_substitution = was_inside;
        self.heredocs.splice(0..0, outer);
        self.expect(")").map(|()| script)
    }

    fn at_list_end(&self) -> bool {
        self.rest.is_empty()
            || [")", ";;", ";&"].iter().any(|end| self.rest.starts_with(end))
            || CLOSERS.iter().any(|word| self.at_keyword(word))
    }

    fn list(&mut self) -> Parsed<Script> {
        let mut script = Script::new();
        self.skip_lines()?;
        while !self.at_list_end() {
            script.push(self.nested(Self::pipeline)?);
            let joined = self.eat("&&") || self.eat("||");
            if !(joined
                || self.at_list_end()
                || self.eat(";")
                || self.eat("&")
                || self.rest.starts_with('\n'))
            {
                return Err(Unreadable);
            }
            self.skip_lines()?;
            if joined && self.at_list_end() {
                return Err(Unreadable);
            }
        }
        Ok(script)
    }

    fn list_until(&mut self, closer: &str) -> Parsed<Script> {
        let script = self.list()?;
        self.eat_keyword(closer).then_some(script).ok_or(Unreadable)
    }

    fn pipeline(&mut self) -> Parsed<Pipeline> {
        let mut pipeline = vec![self.statement()?];
        while !self.rest.starts_with("||") && (self.eat("|&") || self.eat("|")) {
            self.skip_lines()?;
            pipeline.push(self.statement()?);
        }
        Ok(pipeline)
    }

    fn statement(&mut self) -> Parsed<Statement> {
        let before = self.rest;
        let mut timed = false;
        loop {
            timed |= self.at_keyword("time");
            if !(["!", "time", "coproc"].iter().any(|word| self.eat_keyword(word))
                || timed && self.eat_keyword("-p"))
            {
                break;
            }
            self.skip_spaces();
        }
        let Some(body) = self.compound()? else {
            // Before a simple command, `time` is left for patterns to find.
            if before.starts_with("time") {
                self.rest = before;
            }
            return self.simple();
        };
        let mut statement = Statement::from(body);
        self.skip_blanks();
        while let Some(redirect) = self.redirect()? {
            statement.redirects.push(redirect);
            self.skip_blanks();
        }
        Ok(statement)
    }

    fn compound(&mut self) -> Parsed<Option<Body>> {
        Ok(Some(if let Some(sum) = self.arithmetic("((")? {
            Body::Test(vec![vec![sum]])
        } else if self.eat("(") {
            let script = self.list()?;
            self.expect(")")?;
            Body::Subshell(script)
        } else if self.eat_keyword("{") {
            Body::Group(self.list_until("}")?)
        } else if self.eat_keyword("if") {
            self.if_clause()?
        } else if self.eat_keyword("while") || self.eat_keyword("until") {
            let mut script = self.list_until("do")?;
            script.extend(self.list_until("done")?);
            Body::Group(script)
        } else if self.eat_keyword("for") || self.eat_keyword("select") {
            self.for_clause()?
        } else if self.eat_keyword("case") {
            self.case_clause()?
        } else if self.eat_keyword("[[") {
            self.test_clause()?
        } else {
            return self.function();
        }))
    }

    fn if_clause(&mut self) -> Parsed<Body> {
        let mut script = Script::new();
        loop {
            script.extend(self.list_until("then")?);
            script.extend(self.list()?);
            if !self.eat_keyword("elif") {
                break;
            }
        }
        self.eat_keyword("else");
        script.extend(self.list_until("fi")?);
        Ok(Body::Group(script))
    }

    fn for_clause(&mut self) -> Parsed<Body> {
        self.skip_blanks();
        let mut values = Vec::new();
        let mut name = "";
        if let Some(header) = self.arithmetic("((")? {
            values.push(vec![header]);
        } else {
            name = self.advance(name_length(self.rest));
            self.skip_lines()?;
            if self.eat_keyword("in") {
                self.skip_blanks();
                while let Some(word) = self.word()? {
                    values.push(word);
                    self.skip_blanks();
                }
            } else {
                values.push(self.expandable("$@")?);
            }
        }
        self.skip_blanks();
        self.eat(";");
        self.skip_lines()?;
        let closer = if self.eat_keyword("{") { "}" } else { self.expect("do").map(|()| "done")? };
        Ok(Body::For { name: name.to_owned(), values, body: self.list_until(closer)? })
    }

    fn case_clause(&mut self) -> Parsed<Body> {
        self.skip_blanks();
        let mut script = vec![vec![Body::Test(vec![self.word()?.ok_or(Unreadable)?]).into()]];
        self.skip_lines()?;
        self.expect("in")?;
        self.skip_lines()?;
        while !self.eat_keyword("esac") {
            self.eat("(");
            let mut patterns = Vec::new();
            while patterns.is_empty() || self.eat("|") {
                self.skip_spaces();
                patterns.push(self.word()?.ok_or(Unreadable)?);
                self.skip_spaces();
            }
            self.expect(")")?;
            script.push(vec![Body::Test(patterns).into()]);
            script.extend(self.list()?);
            let _ = self.eat(";;&") || self.eat(";;") || self.eat(";&");
            self.skip_lines()?;
        }
        Ok(Body::Group(script))
    }

    fn test_clause(&mut self) -> Parsed<Body> {
        let mut words = Vec::new();
        while !self.eat_keyword("]]") {
            match self.word()? {
                Some(word) => words.push(word),
                None if self.rest.is_empty() => return Err(Unreadable),
                // Operators, and the brackets of a regular expression.
                None => drop(self.advance(1)),
            }
            self.skip_spaces();
        }
        Ok(Body::Test(words))
    }

    fn function(&mut self) -> Parsed<Option<Body>> {
        let start = self.rest;
        let keyword = self.eat_keyword("function");
        self.skip_spaces();
        let length = self.rest.find(|c| ends_word(c) || "=$'\"`\\".contains(c)).unwrap_or(self.rest.len());
        let name = self.advance(length).to_owned();
        self.skip_spaces();
        let brackets = self.rest.strip_prefix('(').and_then(|rest| rest.trim_start().strip_prefix(')'));
        if name.is_empty() || !keyword && brackets.is_none() {
            self.rest = start;
            return Ok(None);
        }
        self.rest = brackets.unwrap_or(self.rest);
        self.skip_lines()?;
        Ok(Some(Body::Function { name, body: Rc::new(self.nested(Self::statement)?) }))
    }

    fn simple(&mut self) -> Parsed<Statement> {
        let (mut assignments, mut words, mut redirects) = (Vec::new(), Vec::new(), Vec::new());
        if self.at_list_end() {
            return Err(Unreadable);
        }
        loop {
            self.skip_blanks();
            if let Some(redirect) = self.redirect()? {
                redirects.push(redirect);
            } else if words.is_empty()
                && let Some(assignment) = self.assignment()?
            {
                assignments.push(assignment);
            } else if let Some(word) = self.word()? {
                words.push(word);
            } else if assignments.is_empty() && words.is_empty() && redirects.is_empty() {
                return Err(Unreadable);
            } else {
                return Ok(Statement { body: Body::Simple { assignments, words }, redirects });
            }
        }
    }

    fn assignment(&mut self) -> Parsed<Option<Assignment>> {
        let (name, mut after) = self.rest.split_at(name_length(self.rest));
        let element = after.strip_prefix('[').and_then(|rest| rest.split_once(']'));
        if let Some((_, rest)) = element {
            after = rest;
        }
        let Some(value) = after.strip_prefix("+=").or(after.strip_prefix('=')).filter(|_| !name.is_empty())
        else {
            return Ok(None);
        };
        self.rest = value;
        let value = if self.eat("(") { vec![self.array()?] } else { self.word()?.unwrap_or_default() };
        // Which element is set is not tracked, so one element joins the others.
        let value = if element.is_some() { vec![Part::Array(vec![value])] } else { value };
        Ok(Some(Assignment {
            name: name.to_owned(),
            append: element.is_some() || after.starts_with('+'),
            value,
        }))
    }

    fn redirect(&mut self) -> Parsed<Option<Redirect>> {
        let digits = self.rest.bytes().take_while(u8::is_ascii_digit).count();
        let after = &self.rest[digits..];
        let found = REDIRECTIONS.into_iter().find(|operator| after.starts_with(operator));
        let Some(symbol) = found.filter(|_| !after.starts_with("<(") && !after.starts_with(">(")) else {
            return Ok(None);
        };
        if digits > 0 && symbol.starts_with('&') {
            return Ok(None);
        }
        let operator = self.advance(digits + symbol.len()).to_owned();
        let spaced = self.rest.starts_with([' ', '\t']);
        self.skip_blanks();
        let before = self.rest;
        let mut target = self.word()?.ok_or(Unreadable)?;
        let mut document = None;
        if matches!(symbol, "<<" | "<<-") {
            let written = &before[..before.len() - self.rest.len()];
            let delimiter = written.replace(['\'', '"', '\\'], "");
            target = vec![Part::Quoted(delimiter.clone())];
            let text = Rc::clone(document.insert(Rc::default()));
            self.heredocs.push(Heredoc {
                expands: delimiter == written,
                delimiter,
                strip_tabs: symbol == "<<-",
                text,
            });
        }
        Ok(Some(Redirect { operator, spaced, target, document }))
    }
}

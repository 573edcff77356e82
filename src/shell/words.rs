//! The inside of a word: quotes, escapes and expansions.

use super::Unreadable;
use super::parser::{Parsed, Parser, ends_word, name_length};
use super::syntax::{Part, Word};

fn push(word: &mut Word, c: char, quoted: bool) {
    match (word.last_mut(), quoted) {
        (Some(Part::Bare(text)), false) | (Some(Part::Quoted(text)), true) => text.push(c),
        (_, false) => word.push(Part::Bare(c.into())),
        (_, true) => word.push(Part::Quoted(c.into())),
    }
}

impl Parser<'_> {
    fn next_char(&mut self) -> Option<char> {
        let c = self.rest.chars().next()?;
        self.advance(c.len_utf8());
        Some(c)
    }

    /// The next word, or `None` at an operator or the end.
    pub fn word(&mut self) -> Parsed<Option<Word>> {
        let mut word = Word::new();
        // Open brackets of a pattern such as `!(a|b)`.
        let mut open = 0usize;
        while let Some(c) = self.rest.chars().next() {
            let last = if let Some(Part::Bare(text)) = word.last() { text.chars().next_back() } else { None };
            if let Some(opener) = ["<(", ">("].into_iter().find(|opener| self.eat(opener)) {
                word.push(Part::Substitution { opener, script: self.substitution()?, quoted: true });
            } else if last == Some('=') && self.eat("(") {
                word.push(self.array()?);
            } else if c == '(' && (open > 0 || last.is_some_and(|last| "?*+@!".contains(last))) {
                open += 1;
                self.piece(&mut word)?;
            } else if open > 0 || !ends_word(c) {
                open -= usize::from(c == ')');
                self.piece(&mut word)?;
            } else {
                break;
            }
        }
        if open > 0 { Err(Unreadable) } else { Ok(Some(word).filter(|word| !word.is_empty())) }
    }

    /// The elements of an array, through its `)`.
    pub fn array(&mut self) -> Parsed<Part> {
        let mut elements = Vec::new();
        self.skip_lines()?;
        while !self.eat(")") {
            elements.push(self.nested(Self::word)?.ok_or(Unreadable)?);
            self.skip_lines()?;
        }
        Ok(Part::Array(elements))
    }

    /// One character, quotation or expansion, outside quotes.
    fn piece(&mut self, word: &mut Word) -> Parsed<()> {
        if self.eat("$'") {
            let text = self.until_unescaped('\'')?;
            word.push(Part::Quoted(unescape(&text)));
        } else if self.eat("'") {
            let (text, rest) = self.rest.split_once('\'').ok_or(Unreadable)?;
            self.rest = rest;
            word.push(Part::Quoted(text.to_owned()));
        } else if self.eat("\"") || self.eat("$\"") {
            if self.rest.starts_with('"') {
                word.push(Part::Quoted(String::new()));
            }
            while !self.eat("\"") {
                self.quoted_piece(word, "$`\\\"")?;
            }
        } else if let Some(part) = self.expansion(false)? {
            word.push(part);
        } else if !self.eat("\\\n") {
            let escaped = self.rest.len() > 1 && self.eat("\\");
            push(word, self.next_char().ok_or(Unreadable)?, escaped);
        }
        Ok(())
    }

    /// One character or expansion, where a backslash protects only `escapable`.
    fn quoted_piece(&mut self, word: &mut Word, escapable: &str) -> Parsed<()> {
        if let Some(part) = self.expansion(true)? {
            word.push(part);
        } else if !self.eat("\\\n") {
            if self.rest.strip_prefix('\\').is_some_and(|rest| rest.starts_with(|c| escapable.contains(c))) {
                self.advance(1);
            }
            push(word, self.next_char().ok_or(Unreadable)?, true);
        }
        Ok(())
    }

    /// Text in which only expansions are special, such as a heredoc's.
    pub fn expandable(&mut self, text: &str) -> Parsed<Word> {
        self.nested(|outer| {
            let (mut inner, mut word) = (Parser::new(text, outer.depth), Word::new());
            while !inner.rest.is_empty() {
                inner.quoted_piece(&mut word, "$`\\")?;
            }
            Ok(word)
        })
    }

    /// The text up to `closer`, with its backslashes.
    fn until_unescaped(&mut self, closer: char) -> Parsed<String> {
        let mut text = String::new();
        loop {
            match self.next_char().ok_or(Unreadable)? {
                '\\' => text.extend(['\\', self.next_char().ok_or(Unreadable)?]),
                c if c == closer => return Ok(text),
                c => text.push(c),
            }
        }
    }

    fn expansion(&mut self, quoted: bool) -> Parsed<Option<Part>> {
        if !self.rest.starts_with(['$', '`']) {
            return Ok(None);
        }
        if let Some(sum) = self.arithmetic("$((")? {
            return Ok(Some(sum));
        }
        let script = if self.eat("$(") {
            self.substitution()?
        } else if self.eat("`") {
            self.backquotes(quoted)?
        } else {
            return self.nested(|parser| parser.variable(quoted));
        };
        Ok(Some(Part::Substitution { opener: "$(", script, quoted }))
    }

    fn backquotes(&mut self, quoted: bool) -> Parsed<super::syntax::Script> {
        let written = self.until_unescaped('`')?;
        let (mut chars, mut text) = (written.chars().peekable(), String::new());
        while let Some(c) = chars.next() {
            let protected =
                chars.next_if(|&next| c == '\\' && ("$`\\".contains(next) || quoted && next == '"'));
            text.push(protected.unwrap_or(c));
        }
        Parser::new(&text, self.depth).whole()
    }

    /// `((...))`, unless the brackets turn out to be two subshells.
    pub fn arithmetic(&mut self, opener: &str) -> Parsed<Option<Part>> {
        let Some(inside) = self.rest.strip_prefix(opener) else { return Ok(None) };
        let mut open = 1;
        let end = inside.find(|c| {
            open += i64::from(c == '(') - i64::from(c == ')');
            open == 0
        });
        let Some(end) = end.filter(|&end| inside[end..].starts_with("))")) else { return Ok(None) };
        let source = self.advance(opener.len() + end + 2).to_owned();
        Ok(Some(Part::Opaque { source, inner: self.expandable(&inside[..end])? }))
    }

    fn variable(&mut self, quoted: bool) -> Parsed<Option<Part>> {
        let start = self.rest;
        let source = |parser: &Self| start[..start.len() - parser.rest.len()].to_owned();
        let braced = self.eat("${");
        let after = if braced { self.rest } else { &self.rest[1..] };
        let length = match name_length(after) {
            0 if braced && after.starts_with(|c: char| c.is_ascii_digit()) => {
                after.bytes().take_while(u8::is_ascii_digit).count()
            }
            0 => usize::from(after.starts_with(|c: char| c.is_ascii_digit() || "@*#?!-$".contains(c))),
            length => length,
        };
        let name = after[..length].to_owned();
        if !braced && name.is_empty() {
            return Ok(None);
        }
        self.rest = &after[length..];
        if !braced {
            return Ok(Some(Part::Variable {
                name,
                index: None,
                default: None,
                source: source(self),
                quoted,
            }));
        }
        let element = self.rest.strip_prefix('[').and_then(|rest| rest.split_once(']'));
        let index =
            element.filter(|(index, _)| matches!(*index, "@" | "*") || index.parse::<usize>().is_ok());
        self.rest = index.map_or(self.rest, |(_, rest)| rest);
        let has_default = self.eat(":-");
        let plain = has_default || self.rest.starts_with('}');
        let mut inner = Word::new();
        while !self.eat("}") {
            // Within double quotes, bash pairs single quotes here but still expands between them.
            if quoted && self.rest.starts_with('\'') {
                self.quoted_piece(&mut inner, "")?;
            } else {
                self.piece(&mut inner)?;
            }
        }
        let source = source(self);
        Ok(Some(if plain {
            let index = index.map(|(index, _)| index.to_owned());
            Part::Variable { name, index, default: has_default.then_some(inner), source, quoted }
        } else {
            Part::Opaque { source, inner }
        }))
    }
}

/// The escapes of `$'...'`, `printf` and `echo -e`.
pub fn unescape(text: &str) -> String {
    let (mut chars, mut out) = (text.chars().peekable(), String::new());
    while let Some(c) = chars.next() {
        if c != '\\' {
            out.push(c);
            continue;
        }
        let (radix, most) = match chars.next_if(|c| !c.is_digit(8)) {
            Some('x') => (16, 2),
            Some('u') => (16, 4),
            Some('U') => (16, 8),
            None => (8, 3),
            Some(letter) => {
                match "ntrabfve\\'\"".find(letter) {
                    Some(index) => out.extend("\n\t\r\x07\x08\x0c\x0b\x1b\\'\"".chars().nth(index)),
                    None => out.extend(['\\', letter]),
                }
                continue;
            }
        };
        let digits: String = std::iter::from_fn(|| chars.next_if(|c| c.is_digit(radix))).take(most).collect();
        out.extend(u32::from_str_radix(&digits, radix).ok().and_then(char::from_u32).filter(|&c| c != '\0'));
    }
    out
}

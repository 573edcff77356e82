//! The lines of a stream, in bounded memory, however it was saved.

use std::io::{self, BufRead, BufReader, Cursor, Read};

use encoding_rs::{UTF_16BE, UTF_16LE};
use encoding_rs_io::DecodeReaderBytesBuilder;
use memchr::memchr2;

pub const MAX_LINE_BYTES: usize = 16 << 20;

pub enum Line<'a> {
    /// Without its ending.
    Whole(&'a [u8]),
    TooLong,
}

pub struct Lines<'a> {
    reader: BufReader<Box<dyn Read + 'a>>,
    line: Vec<u8>,
    /// A line feed that comes next belongs to the last line's ending.
    after_return: bool,
}

impl<'a> Lines<'a> {
    pub fn new(mut stream: impl Read + 'a) -> io::Result<Lines<'a>> {
        let mut start = Vec::new();
        stream.by_ref().take(4).read_to_end(&mut start)?;
        // The decoder finds a byte order mark by itself.
        let unmarked = match start[..] {
            [0x1f, 0x8b, ..] | [0x28, 0xb5, 0x2f, 0xfd] => {
                return Err(io::Error::other("it is compressed; unpack it into a pipe, and use --input -"));
            }
            [1..=0x7f, 0, ..] => Some(UTF_16LE),
            [0, 1..=0x7f, ..] => Some(UTF_16BE),
            _ => None,
        };
        let decoded = DecodeReaderBytesBuilder::new()
            .encoding(unmarked)
            .utf8_passthru(true)
            .build(Cursor::new(start).chain(stream));
        let reader = BufReader::with_capacity(256 << 10, Box::new(decoded) as Box<dyn Read>);
        Ok(Lines { reader, line: Vec::new(), after_return: false })
    }

    pub fn next(&mut self) -> io::Result<Option<Line<'_>>> {
        self.line.clear();
        let mut length = 0;
        loop {
            let piece = match self.reader.fill_buf() {
                Ok([]) if length == 0 => return Ok(None),
                Ok([]) => break,
                Ok(piece) => piece,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Err(error) => return Err(error),
            };
            if std::mem::take(&mut self.after_return) && piece[0] == b'\n' {
                self.reader.consume(1);
                continue;
            }
            let end = memchr2(b'\n', b'\r', piece);
            let taken = end.unwrap_or(piece.len());
            length += taken;
            if length <= MAX_LINE_BYTES {
                self.line.extend_from_slice(&piece[..taken]);
            }
            self.after_return = piece.get(taken) == Some(&b'\r');
            self.reader.consume(taken + usize::from(end.is_some()));
            if end.is_some() {
                break;
            }
        }
        Ok(Some(if length <= MAX_LINE_BYTES { Line::Whole(&self.line) } else { Line::TooLong }))
    }
}

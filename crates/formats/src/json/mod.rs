//! JSON: objects one after another, or one array of them.
//!
//! One pass over a block notes where the values of the wanted keys are; then each column is converted on its own.

mod columns;
mod scan;

use columns::{LITERALS, Members, STRINGS};
use rddql_expr::{Batch, vectorised};
use scan::Scanner;

use crate::ReadOptions;
use crate::text::{Block, Fields, Flaw, Kinds, Layout, Readings, Shape, Spelling, Syntax, excerpt};

const MAX_COLUMNS: usize = 10_000;
/// What is nested more deeply than this is read as its text.
const MAX_DEPTH: usize = 24;

/// How one file is written.
struct Json {
    is_array: bool,
    /// The first key of the first record, with its quotes.
    first_key: Vec<u8>,
}

pub(crate) fn sniff(block: &Block, _: &ReadOptions, _: &Spelling) -> Result<Option<Layout>, Flaw> {
    let (scanner, text) = (Scanner::new(block), block.text());
    let first = scanner.after_space(text.len() - text.trim_start_matches('\u{feff}').len());
    let is_array = scanner.bytes[first] == b'[';
    let start = scanner.after_space(first + usize::from(is_array));
    let key = (start < text.len()).then(|| scanner.key(scanner.after_space(start + 1)).ok()).flatten();
    let first_key = key.map_or(Vec::new(), |(key, _)| scanner.bytes[key.range()].to_vec());
    Ok((start < text.len() || block.is_last).then(|| (start, Box::new(Json { is_array, first_key }) as _)))
}

impl Json {
    /// Gives `record` the start of each record, which gives its end; `count` is called if the record then proves whole.
    #[inline(always)]
    fn records<S>(
        &self,
        scanner: Scanner,
        state: &mut S,
        record: impl Fn(&mut S, usize) -> Result<usize, Flaw>,
        count: impl Fn(&mut S),
    ) -> Result<usize, Flaw> {
        let (len, is_last, mut at) = (scanner.block.text().len(), scanner.block.is_last, 0);
        loop {
            at = scanner.after_space(at).min(len);
            let next =
                match scanner.bytes[at] {
                    _ if at == len && !(is_last && self.is_array) => return Ok(len),
                    b'{' => record(state, at).and_then(|end| self.next_record(scanner, end)),
                    b']' if self.is_array => match scanner.after_space(at + 1) {
                        end if end < len => Err(scanner.expected(end, "its end, after the array")),
                        _ => return Ok(if is_last { len } else { at }),
                    },
                    _ => Err(scanner
                        .expected(at, if self.is_array { "an object or a closing bracket" } else { "an object" })),
                };
            match next {
                Ok(next) => at = next,
                Err(flaw) if flaw.at >= len && !is_last => return Ok(at),
                Err(flaw) if flaw.at >= len => return Err(Flaw { at, ..flaw }),
                Err(flaw) => return Err(flaw),
            }
            count(state);
        }
    }

    #[inline(always)]
    fn next_record(&self, scanner: Scanner, end: usize) -> Result<usize, Flaw> {
        if !self.is_array {
            return Ok(end);
        }
        let at = scanner.after_space(end);
        match scanner.bytes[at] {
            b',' => Ok(at + 1),
            b']' => Ok(at),
            _ => Err(scanner.expected(at, "a comma or a closing bracket")),
        }
    }
}

impl Syntax for Json {
    fn guess_start(&self, window: &[u8]) -> Option<usize> {
        memchr::memchr_iter(b'{', window).find(|&at| {
            let before = window[..at].trim_ascii_end();
            match before.strip_suffix(b",") {
                Some(before) if self.is_array => {
                    before.trim_ascii_end().ends_with(b"}")
                        && window[at + 1..].trim_ascii_start().starts_with(&self.first_key)
                }
                _ => !self.is_array && before.ends_with(b"}") && window[before.len()..at].contains(&b'\n'),
            }
        })
    }

    fn observe(&self, block: &Block, seen: &mut Fields, spelling: &Spelling) -> Result<(usize, usize), Flaw> {
        let scanner = Scanner::new(block);
        // A record that the block cuts short must leave no trace, so the whole ones are found first.
        let mut starts = (Vec::new(), 0);
        let find = |(starts, _): &mut (Vec<usize>, usize), at| {
            starts.push(at);
            scanner.items(at, |at| scanner.value(scanner.key(at)?.1))
        };
        let taken = self.records(scanner, &mut starts, find, |(_, rows)| *rows += 1)?;
        let (mut observer, (starts, rows)) = (Observer { scanner, spelling, scratch: String::new() }, starts);
        for &at in &starts[..rows] {
            scanner.items(at, |at| {
                let (key, value) = scanner.key(at)?;
                let key = scanner.text(key, &mut observer.scratch)?;
                let shape = seen.shape(key, key);
                observer.value(value, shape, 0)
            })?;
            if seen.len() > MAX_COLUMNS {
                return Err(Flaw::new(at, format_args!("the records have more than {MAX_COLUMNS} different keys")));
            }
        }
        Ok((taken, rows))
    }

    fn decode(&self, block: &Block, columns: &Readings, wanted: &[usize]) -> Result<(usize, Batch), Flaw> {
        let (scanner, mut members) = (Scanner::new(block), Members::new(columns, wanted.iter().copied()));
        let taken = vectorised!(self.records(
            scanner,
            &mut members,
            #[inline(always)]
            |members, at| members.take(scanner, at),
            |members| members.rows += 1
        ))?;
        let columns = wanted.iter().map(|&field| members.column(scanner, field)).collect::<Result<_, _>>()?;
        Ok((taken, Batch::new(columns, members.rows)))
    }
}

struct Observer<'a> {
    scanner: Scanner<'a>,
    spelling: &'a Spelling,
    scratch: String,
}

impl Observer<'_> {
    /// Takes note of the value at `at`, and gives its end.
    fn value(&mut self, at: usize, shape: &mut Shape, depth: usize) -> Result<usize, Flaw> {
        let scanner = self.scanner;
        match scanner.bytes[at] {
            b'[' if depth < MAX_DEPTH => {
                let element = shape.list();
                scanner.items(at, |at| self.value(at, element, depth + 1))
            }
            b'{' if depth < MAX_DEPTH => {
                shape.object();
                scanner.items(at, |at| {
                    let (key, value) = scanner.key(at)?;
                    let member = shape.member(scanner.text(key, &mut self.scratch)?);
                    self.value(value, member, depth + 1)
                })
            }
            first => {
                let span = scanner.span(at)?;
                let (text, admitted) = match (first, &scanner.block.text()[span.range()]) {
                    (_, "null") => return Ok(span.end as usize),
                    (b'"', _) => (scanner.text(span, &mut self.scratch)?, STRINGS),
                    (b'[' | b'{', text) => (text, Kinds::NONE),
                    (_, text) if matches!(text, "true" | "false") || text.parse::<f64>().is_ok() => (text, LITERALS),
                    (_, text) => return Err(Flaw::new(at, format_args!("'{}' is no JSON value", excerpt(text)))),
                };
                shape.add(text, admitted, self.spelling, scanner.block.place(at));
                Ok(span.end as usize)
            }
        }
    }
}

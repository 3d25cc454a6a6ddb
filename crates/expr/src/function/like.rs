//! `LIKE` and `ILIKE`.
//!
//! A pattern of plain text and `%` is matched with substring searches. Where rows lie side by side in one buffer, as
//! in a Parquet page, the whole buffer is searched at once and only the rows with a hit are looked at.

use arrow::array::{Array, BooleanBufferBuilder, ByteView, MAX_INLINE_VIEW_LEN, StringViewArray};
use arrow::buffer::BooleanBuffer;
use memchr::memmem::Finder;
use regex::{Regex, RegexBuilder};

use super::Signature::Fixed;
use super::{Args, Call, PreparedKernel, Scalar, Signature};
use crate::Type::{Bool, Text};
use crate::{Column, Error, Result};

const PLAIN: Signature = Fixed(&[Text, Text], &Bool);
const ESCAPED: Signature = Fixed(&[Text, Text, Text], &Bool);

pub(super) static FUNCTIONS: &[Scalar] = &[
    Scalar::prepared("like", PLAIN, kernel::<false>)
        .doc("text, pattern[, escape]", "Matches a pattern: `%` is any text, `_` any character."),
    Scalar::prepared("like", ESCAPED, kernel::<false>).fallible(),
    Scalar::prepared("ilike", PLAIN, kernel::<true>).doc("text, pattern[, escape]", "`LIKE` in any letter case."),
    Scalar::prepared("ilike", ESCAPED, kernel::<true>).fallible(),
];

/// Rows further apart than this many bytes are searched separately.
const NEIGHBOUR_GAP: u32 = 128;

fn kernel<const ANY_CASE: bool>(_: &Call) -> PreparedKernel {
    let mut last = LastPattern { any_case: ANY_CASE, compiled: None };
    Box::new(move |args: &Args| {
        let texts = args.texts(0);
        let is_fixed = args.columns[1..].iter().all(|column| matches!(column, Column::Constant { .. }));
        let rows = if is_fixed { 1 } else { args.rows };
        let parts: Vec<_> = args.columns[1..].iter().map(|column| column.slice(0, rows).texts()).collect();
        let source = |row| (parts[0].value(row), parts.get(1).map_or("", |escapes| escapes.value(row)));
        if is_fixed {
            return Ok(Column::from_bools(last.get(source(0))?.match_all(&texts), texts.nulls().cloned()));
        }
        args.map(|row| Ok(last.get(source(row))?.matches(texts.value(row))))
    })
}

/// The rows in which `part` occurs.
pub(super) fn containing(texts: &StringViewArray, part: &str) -> BooleanBuffer {
    let middles = (!part.is_empty()).then(|| Finder::new(part).into_owned()).into_iter().collect();
    Pattern::Parts { prefix: String::new(), middles, suffix: String::new() }.match_all(texts)
}

/// Compiles a pattern again only when it changes.
struct LastPattern {
    any_case: bool,
    compiled: Option<(String, String, Pattern)>,
}

impl LastPattern {
    fn get(&mut self, (pattern, escape): (&str, &str)) -> Result<&Pattern> {
        let compiled = match self.compiled.take() {
            Some(known) if known.0 == pattern && known.1 == escape => known,
            _ => (pattern.to_string(), escape.to_string(), Pattern::new(pattern, escape, self.any_case)?),
        };
        Ok(&self.compiled.insert(compiled).2)
    }
}

enum Pattern {
    Exact(String),
    /// `prefix%middle%…%suffix`.
    Parts {
        prefix: String,
        middles: Vec<Finder<'static>>,
        suffix: String,
    },
    General(Regex),
}

impl Pattern {
    fn new(pattern: &str, escape: &str, any_case: bool) -> Result<Self> {
        if escape.chars().count() > 1 {
            return Err(Error::data(format_args!("the ESCAPE of a LIKE must be one character, not '{escape}'")));
        }
        let (mut parts, mut part, mut regex, mut is_plain) = (Vec::new(), String::new(), String::new(), !any_case);
        let mut chars = pattern.chars();
        while let Some(c) = chars.next() {
            let dangling = || Error::data(format_args!("the LIKE pattern '{pattern}' ends with its escape character"));
            match if escape.starts_with(c) { (chars.next().ok_or_else(dangling)?, true) } else { (c, false) } {
                ('%', false) => {
                    parts.push(std::mem::take(&mut part));
                    regex.push_str(".*");
                }
                ('_', false) => {
                    is_plain = false;
                    regex.push('.');
                }
                (literal, _) => {
                    part.push(literal);
                    regex.push_str(&regex::escape(literal.encode_utf8(&mut [0; 4])));
                }
            }
        }
        if !is_plain {
            // Unanchored, the search can skip ahead to the pattern's literals.
            let source = regex.strip_prefix(".*").map_or_else(|| format!("^{regex}"), String::from);
            let source = source.strip_suffix(".*").map_or_else(|| format!("{source}$"), String::from);
            let regex = RegexBuilder::new(&source).case_insensitive(any_case).dot_matches_new_line(true).build();
            return regex.map(Self::General).map_err(Error::data);
        }
        let Some((prefix, middles)) = parts.split_first() else { return Ok(Self::Exact(part)) };
        let middles = middles.iter().filter(|middle| !middle.is_empty()).map(|middle| Finder::new(middle).into_owned());
        Ok(Self::Parts { prefix: prefix.clone(), middles: middles.collect(), suffix: part })
    }

    #[inline]
    fn matches(&self, text: &str) -> bool {
        match self {
            Self::Exact(exact) => text == exact,
            Self::General(regex) => regex.is_match(text),
            Self::Parts { prefix, middles, suffix } => {
                // Comparing with an empty string is not free: `memcmp` stalls on its dangling pointer.
                let rest = if prefix.is_empty() { Some(text) } else { text.strip_prefix(prefix.as_str()) };
                let inner = if suffix.is_empty() { rest } else { rest.and_then(|it| it.strip_suffix(suffix.as_str())) };
                let after = |rest: &'_ [u8], middle: &Finder| Some(middle.find(rest)? + middle.needle().len());
                inner.is_some_and(|inner| {
                    middles
                        .iter()
                        .try_fold(0, |at, middle| Some(at + after(&inner.as_bytes()[at..], middle)?))
                        .is_some()
                })
            }
        }
    }

    fn match_all(&self, texts: &StringViewArray) -> BooleanBuffer {
        match self {
            Self::Parts { prefix, middles, .. } if let ("", [first, ..]) = (prefix.as_str(), &middles[..]) => {
                self.match_by_search(texts, first)
            }
            Self::Parts { prefix, .. } if !prefix.is_empty() => {
                // A view holds the first four bytes, which settle most rows.
                let known = prefix.len().min(4);
                let wanted = prefix.bytes().take(known).rev().fold(0, |word, byte| word << 8 | u32::from(byte));
                let (views, mask) = (texts.views(), u32::MAX >> (32 - 8 * known));
                let starts_right = |row: usize| (views[row] >> 32) as u32 & mask == wanted;
                BooleanBuffer::collect_bool(texts.len(), |row| starts_right(row) && self.matches(texts.value(row)))
            }
            _ => BooleanBuffer::collect_bool(texts.len(), |row| self.matches(texts.value(row))),
        }
    }

    /// Tests only the rows that contain `needle`, found by searching each run of neighbouring rows as one text.
    fn match_by_search(&self, texts: &StringViewArray, needle: &Finder) -> BooleanBuffer {
        let mut matched = BooleanBufferBuilder::new(texts.len());
        matched.append_n(texts.len(), false);
        let mut test = |row: usize| matched.set_bit(row, self.matches(texts.value(row)));
        // The rows of the run, each with the offset at which it ends.
        let mut run: Vec<(u32, u32)> = Vec::with_capacity(texts.len());
        let mut views = texts.views().iter().map(|&view| ByteView::from(view)).enumerate().peekable();
        while let Some(&(_, first)) = views.peek() {
            let (mut end, is_short) = (first.offset, |view: &ByteView| view.length <= MAX_INLINE_VIEW_LEN);
            let is_neighbour = |view: &ByteView, end: u32| {
                !is_short(&first)
                    && view.buffer_index == first.buffer_index
                    && view.offset.wrapping_sub(end) <= NEIGHBOUR_GAP
            };
            while let Some((row, view)) = views.next_if(|(_, view)| is_short(view) || is_neighbour(view, end)) {
                if is_short(&view) {
                    test(row);
                } else {
                    end = view.offset + view.length;
                    run.push((row as u32, end));
                }
            }
            let (mut at, mut rows) = (first.offset as usize, run.drain(..).peekable());
            while rows.peek().is_some()
                && let Some(hit) = needle.find(&texts.data_buffers()[first.buffer_index as usize][at..end as usize])
                && let Some((row, row_end)) = rows.find(|&(_, row_end)| row_end as usize > at + hit)
            {
                test(row as usize);
                at = row_end as usize;
            }
        }
        matched.finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn searching_a_buffer_agrees_with_a_regex() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut text = |alphabet: &[char], most| -> String {
            (0..rng.usize(..=most)).map(|_| alphabet[rng.usize(..alphabet.len())]).collect()
        };
        for _ in 0..300 {
            let pattern = text(&['a', 'b', 'é', '%', '%'], 7);
            let texts: StringViewArray = (0..200).map(|_| Some(text(&['a', 'b', 'c', 'é'], 24))).collect();
            let shuffled =
                Column::from_array(texts.clone()).take(&(0..200).map(|row| row * 77 % 200).collect()).texts();
            let (plain, general) =
                (Pattern::new(&pattern, "", false).unwrap(), Pattern::new(&pattern, "", true).unwrap());
            assert!(matches!(general, Pattern::General(_)) && !matches!(plain, Pattern::General(_)));
            assert_eq!(plain.match_all(&texts), general.match_all(&texts), "{pattern}");
            assert_eq!(plain.match_all(&shuffled), general.match_all(&shuffled), "{pattern}");
        }
    }
}

//! Functions that measure, search and cut text. Lengths and positions count characters, from 1.

use std::ops::Range;

use memchr::memmem::{self, Finder};

use super::Signature::{Derived, Fixed, Optional};
use super::{Args, Scalar, Signature};
use crate::Type::{self, Binary, Bool, Int32, Int64, Text};
use crate::{Column, Expr, Result, simd};

const TEST: Signature = Fixed(&[Text, Text], &Bool);
const COUNTED: Signature = Fixed(&[Text, Int64], &Text);
const TRIM: Signature = Optional(&[Text, Text], 1, &Text);

pub(super) static FUNCTIONS: &[Scalar] = &[
    Scalar::new("length", Fixed(&[Text], &Int64), |args| measure(args, |text| char_count(text) as i64))
        .aliases(&["len", "char_length", "character_length"])
        .doc("text", "The number of characters."),
    Scalar::new("strlen", Fixed(&[Text], &Int64), |args| bytes(args, 1))
        .aliases(&["octet_length"])
        .doc("text", "The number of bytes."),
    Scalar::new("strlen", Fixed(&[Binary], &Int64), |args| bytes(args, 1)),
    Scalar::new("bit_length", Fixed(&[Text], &Int64), |args| bytes(args, 8)).doc("text", "The number of bits."),
    Scalar::new("ascii", Fixed(&[Text], &Int32), |args| measure(args, |text| first_code(text).unwrap_or(0)))
        .doc("text", "The code point of the first character, or 0."),
    Scalar::new("unicode", Fixed(&[Text], &Int32), |args| measure(args, |text| first_code(text).unwrap_or(-1)))
        .aliases(&["ord"])
        .doc("text", "The code point of the first character, or -1."),
    Scalar::new("contains", TEST, contains).doc("text, part", "Whether the part occurs in the text."),
    Scalar::new("starts_with", TEST, |args| {
        pair(args, |text, part| text.as_bytes().get(..part.len()).is_some_and(|start| same(start, part)))
    })
    .aliases(&["prefix", "^@"])
    .doc("text, part", "Whether the text starts with the part."),
    Scalar::new("ends_with", TEST, |args| {
        pair(args, |text, part| text.len() >= part.len() && same(&text.as_bytes()[text.len() - part.len()..], part))
    })
    .aliases(&["suffix"])
    .doc("text, part", "Whether the text ends with the part."),
    Scalar::new("strpos", Fixed(&[Text, Text], &Int64), strpos)
        .aliases(&["instr", "position"])
        .doc("text, part", "The position of the part's first occurrence, or 0."),
    Scalar::new("substring", Optional(&[Text, Int64, Int64], 2, &Text), substring)
        .aliases(&["substr"])
        .doc("text, start[, count]", "Characters from a position, which counts from the end if it is negative."),
    Scalar::new("left", COUNTED, |args| end(args, |text, count| &text[..offset(text, count)]))
        .doc("text, count", "The first characters; all but the last ones if the count is negative."),
    Scalar::new("right", COUNTED, |args| {
        end(args, |text, count| if count == 0 { "" } else { &text[offset(text, count.saturating_neg())..] })
    })
    .doc("text, count", "The last characters; all but the first ones if the count is negative."),
    Scalar::new("array_extract", COUNTED, |args| {
        end(args, |text, index| &text[chars(text, super::list::bounds(index, index, char_count(text)))])
    }),
    Scalar::new("array_slice", Fixed(&[Text, Int64, Int64], &Text), slice),
    Scalar::new("trim", TRIM, |args| trim(args, true, true))
        .doc("text[, characters]", "Removes these characters, or spaces, from both ends."),
    Scalar::new("ltrim", TRIM, |args| trim(args, true, false)).doc("text[, characters]", "Trims the start."),
    Scalar::new("rtrim", TRIM, |args| trim(args, false, true)).doc("text[, characters]", "Trims the end."),
    Scalar::new("split_part", Fixed(&[Text, Text, Int64], &Text), split_part)
        .doc("text, separator, n", "The `n`th part, from the end if `n` is negative; empty if there is none."),
    Scalar::new("string_split", Derived(split_types), string_split)
        .aliases(&["str_split", "string_to_array", "split"])
        .doc("text, separator", "The list of the parts. An empty separator splits between characters."),
];

fn split_types(args: &[Expr]) -> super::Types {
    Fixed(&[Text, Text], &Text).accept(args).map(|(parameters, _)| (parameters, Type::list(Text)))
}

#[inline]
pub(super) fn char_count(text: &str) -> usize {
    // A byte that continues a character starts with the bits 10. This beats `chars().count()` on short text.
    let (eights, rest) = text.as_bytes().as_chunks();
    let in_word = |eight: &[u8; 8]| {
        let word = u64::from_ne_bytes(*eight);
        ((word >> 7 & !word >> 6 & 0x0101_0101_0101_0101).wrapping_mul(0x0101_0101_0101_0101) >> 56) as usize
    };
    text.len() - eights.iter().map(in_word).sum::<usize>() - rest.iter().filter(|byte| *byte >> 6 == 2).count()
}

/// Where the text is after so many characters, or its end. A negative count is from the end.
#[inline]
pub(super) fn offset(text: &str, count: i64) -> usize {
    let (bytes, chars) = (text.as_bytes(), count.unsigned_abs() as usize);
    match bytes.len().checked_sub(chars) {
        None if count < 0 => 0,
        None => bytes.len(),
        Some(start) if count < 0 && bytes[start..].is_ascii() => start,
        Some(_) if count < 0 => text.char_indices().nth_back(chars - 1).map_or(0, |(at, _)| at),
        Some(_) if bytes[..chars].is_ascii() => chars,
        Some(_) => text.char_indices().nth(chars).map_or(text.len(), |(at, _)| at),
    }
}

/// The bytes of a range of characters.
#[inline]
fn chars(text: &str, range: Range<usize>) -> Range<usize> {
    let start = offset(text, range.start as i64);
    start..start + offset(&text[start..], range.len() as i64)
}

/// Tests the first byte itself, which spares most rows a call of `memcmp`.
#[inline(always)]
fn same(bytes: &[u8], text: &str) -> bool {
    bytes.first() == text.as_bytes().first() && bytes == text.as_bytes()
}

fn first_code(text: &str) -> Option<i64> {
    text.chars().next().map(|first| u32::from(first).into())
}

fn measure(args: &Args, measure: impl Fn(&str) -> i64) -> Result<Column> {
    let texts = args.texts(0);
    args.map(|row| Ok(measure(texts.value(row))))
}

fn bytes(args: &Args, factor: i64) -> Result<Column> {
    let lengths = simd::map(args.columns[0].binaries().views(), |view| i64::from(view as u32) * factor);
    Ok(Column::from_ints(lengths, args.nulls()))
}

fn pair(args: &Args, test: impl Fn(&str, &str) -> bool) -> Result<Column> {
    let texts = args.texts(0);
    if let Some(part) = args.constant_text(1) {
        return args.map(|row| Ok(test(texts.value(row), part)));
    }
    let parts = args.texts(1);
    args.map(|row| Ok(test(texts.value(row), parts.value(row))))
}

/// The second argument as something to search for, prepared once if it is a constant.
pub(super) struct Needles<'a> {
    constant: Option<Finder<'a>>,
    each: arrow::array::StringViewArray,
}

impl<'a> Needles<'a> {
    pub fn new(args: &'a Args) -> Self {
        Self { constant: args.constant_text(1).map(Finder::new), each: args.texts(1) }
    }

    #[inline(always)]
    pub fn len(&self, row: usize) -> usize {
        self.each.views()[row] as u32 as usize
    }

    #[inline(always)]
    pub fn find(&self, row: usize, text: &str) -> Option<usize> {
        match &self.constant {
            Some(finder) => finder.find(text.as_bytes()),
            None => memmem::find(text.as_bytes(), self.each.value(row).as_bytes()),
        }
    }

    /// The parts of the text between the needle's occurrences. An empty needle is between all characters.
    #[inline(always)]
    pub fn split<'t>(&self, row: usize, text: &'t str) -> impl Iterator<Item = &'t str> {
        let (mut rest, len) = (Some(text), self.len(row));
        std::iter::from_fn(move || {
            let text = rest?;
            let end = if len == 0 { text.char_indices().nth(1).map(|(at, _)| at) } else { self.find(row, text) };
            rest = end.map(|end| &text[end + len..]);
            Some(&text[..end.unwrap_or(text.len())])
        })
    }
}

fn contains(args: &Args) -> Result<Column> {
    match args.constant_text(1) {
        Some(part) => Ok(Column::from_bools(super::like::containing(&args.texts(0), part), args.nulls())),
        None => pair(args, |text, part| text.contains(part)),
    }
}

fn strpos(args: &Args) -> Result<Column> {
    let (texts, needles) = (args.texts(0), Needles::new(args));
    args.map(|row| {
        let text = texts.value(row);
        Ok(needles.find(row, text).map_or(0, |at| char_count(&text[..at]) as i64 + 1))
    })
}

fn substring(args: &Args) -> Result<Column> {
    let (starts, counts) = (args.ints(1), args.ints_or(2, i64::MAX));
    args.cut(|row, text| {
        let start = if starts[row] < 0 { char_count(text) as i64 + starts[row] } else { starts[row] - 1 };
        // A negative count reaches backwards.
        let end = start.saturating_add(counts[row]);
        &text[chars(text, start.min(end).max(0) as usize..start.max(end).max(0) as usize)]
    })
}

fn end(args: &Args, cut: impl Fn(&str, i64) -> &str) -> Result<Column> {
    let counts = args.ints(1);
    args.cut(|row, text| cut(text, counts[row]))
}

fn slice(args: &Args) -> Result<Column> {
    let (firsts, lasts) = (args.ints(1), args.ints(2));
    args.cut(|row, text| &text[chars(text, super::list::bounds(firsts[row], lasts[row], char_count(text)))])
}

fn trim(args: &Args, start: bool, end: bool) -> Result<Column> {
    #[inline(always)]
    fn trimmed(text: &str, start: bool, end: bool, is_removed: impl Fn(char) -> bool) -> &str {
        let text = if start { text.trim_start_matches(&is_removed) } else { text };
        if end { text.trim_end_matches(is_removed) } else { text }
    }
    if args.columns.len() == 1 {
        // Unicode's space separators, which leave out tabs and line breaks.
        let is_space = |c: char| c == ' ' || c > '\u{85}' && c.is_whitespace() && !matches!(c, '\u{2028}' | '\u{2029}');
        return args.cut(|_, text| trimmed(text, start, end, is_space));
    }
    let sets = args.texts(1);
    args.cut(|row, text| trimmed(text, start, end, |c| sets.value(row).chars().any(|member| member == c)))
}

fn split_part(args: &Args) -> Result<Column> {
    let (needles, places) = (Needles::new(args), args.ints(2));
    args.cut(|row, text| {
        let index =
            if places[row] < 0 { needles.split(row, text).count() as i64 + places[row] } else { places[row] - 1 };
        usize::try_from(index).ok().and_then(|index| needles.split(row, text).nth(index)).unwrap_or("")
    })
}

fn string_split(args: &Args) -> Result<Column> {
    let needles = Needles::new(args);
    args.split(|row, text, emit| {
        if !text.is_empty() || needles.len(row) > 0 {
            needles.split(row, text).for_each(|part| emit(Some(part)));
        }
    })
}

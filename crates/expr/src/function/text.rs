//! Functions of text. Lengths and positions count characters, from 1.

use super::Signature::{Derived, Fixed};
use super::{Args, Scalar};
use crate::Type::{Bool, Int64, Text};
use crate::{Column, Result};

pub(super) static FUNCTIONS: &[Scalar] = &[
    Scalar::new(
        "||",
        Derived(|args| args.iter().all(|arg| !arg.ty().is_nested()).then(|| (vec![Text; 2], Text))),
        join,
    )
    .doc("a, b", "Joins two values as text."),
    Scalar::new("length", Fixed(&[Text], &Int64), length)
        .aliases(&["len", "char_length"])
        .doc("a, b", "Counts characters."),
    Scalar::new("lower", Fixed(&[Text], &Text), |args| each(args, str::to_lowercase)).doc("a, b", "In lower case."),
    Scalar::new("upper", Fixed(&[Text], &Text), |args| each(args, str::to_uppercase)).doc("a, b", "In upper case."),
    Scalar::new("substring", Fixed(&[Text, Int64, Int64], &Text), substring)
        .aliases(&["substr"])
        .doc("a, b", "So many characters from a position, which counts from the end if it is negative."),
    Scalar::new("substring", Fixed(&[Text, Int64], &Text), substring).aliases(&["substr"]),
    Scalar::new("contains", Fixed(&[Text, Text], &Bool), |args| pair(args, |text, part| text.contains(part)))
        .doc("a, b", "Whether the second text occurs in the first."),
    Scalar::new("starts_with", Fixed(&[Text, Text], &Bool), |args| pair(args, |text, part| text.starts_with(part)))
        .doc("a, b", "Whether the first text starts with the second."),
    Scalar::new("ends_with", Fixed(&[Text, Text], &Bool), |args| pair(args, |text, part| text.ends_with(part)))
        .doc("a, b", "Whether the first text ends with the second."),
];

fn each(args: &Args, change: impl Fn(&str) -> String) -> Result<Column> {
    let texts = args.texts(0);
    args.map(|row| Ok(change(texts.value(row))))
}

fn pair(args: &Args, test: impl Fn(&str, &str) -> bool) -> Result<Column> {
    let (left, right) = (args.texts(0), args.texts(1));
    args.map(|row| Ok(test(left.value(row), right.value(row))))
}

fn join(args: &Args) -> Result<Column> {
    let (left, right) = (args.texts(0), args.texts(1));
    args.map(|row| Ok([left.value(row), right.value(row)].concat()))
}

fn length(args: &Args) -> Result<Column> {
    let texts = args.texts(0);
    args.map(|row| Ok(texts.value(row).chars().count() as i64))
}

fn substring(args: &Args) -> Result<Column> {
    let (texts, starts) = (args.texts(0), args.ints(1));
    let lengths = (args.columns.len() > 2).then(|| args.ints(2));
    args.map(|row| {
        let text = texts.value(row);
        let start = if starts[row] < 0 { text.chars().count() as i64 + starts[row] } else { starts[row] - 1 };
        // A negative length reaches backwards.
        let end = lengths.as_ref().map_or(i64::MAX, |lengths| start.saturating_add(lengths[row]));
        let (first, last) = (start.min(end).max(0) as usize, start.max(end).max(0) as usize);
        let rest = &text[byte_offset(text, first)..];
        Ok(&rest[..byte_offset(rest, last - first)])
    })
}

/// Where the text is after so many characters, or its end.
#[inline]
fn byte_offset(text: &str, chars: usize) -> usize {
    match text.as_bytes().get(..chars) {
        None => text.len(),
        Some(head) if head.is_ascii() => chars,
        Some(_) => text.char_indices().nth(chars).map_or(text.len(), |(offset, _)| offset),
    }
}

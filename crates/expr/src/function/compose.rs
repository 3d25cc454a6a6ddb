//! Functions that make new text.

use std::fmt::Write;
use std::sync::LazyLock;

use arrow::array::Array;
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;
use unicode_segmentation::UnicodeSegmentation;

use super::Signature::{Derived, Fixed, Optional};
use super::text::{Needles, char_count, offset};
use super::{Args, Scalar, Signature, Types};
use crate::Type::{self, Binary, Int64, Text};
use crate::column::check_text_size;
use crate::{Column, Error, Expr, Result};

const CHANGE: Signature = Fixed(&[Text], &Text);
const PAD: Signature = Optional(&[Text, Int64, Text], 2, &Text);
const THREE: Signature = Fixed(&[Text, Text, Text], &Text);

pub(super) static FUNCTIONS: &[Scalar] = &[
    Scalar::new("||", Derived(|args| text_types(args).filter(|_| args.len() == 2)), |args| {
        concat(args, args.columns.len())
    })
    .doc("a, b", "Joins two values as text, or two lists. NULL gives NULL."),
    Scalar::new("||", Fixed(&[Binary, Binary], &Binary), join_binaries),
    Scalar::new("concat", Derived(text_types), |args| concat(args, 0))
        .takes_nulls()
        .doc("value, ...", "Joins values as text, skipping NULLs."),
    Scalar::new("concat_ws", Derived(|args| text_types(args).filter(|_| args.len() > 1)), concat_ws)
        .takes_nulls()
        .doc("separator, value, ...", "Joins values with a separator, skipping NULLs."),
    Scalar::new("lower", CHANGE, |args| recase(args, str::make_ascii_lowercase, &LOWER, lower))
        .aliases(&["lcase"])
        .doc("text", "In lower case."),
    Scalar::new("upper", CHANGE, |args| recase(args, str::make_ascii_uppercase, &UPPER, upper))
        .aliases(&["ucase"])
        .doc("text", "In upper case."),
    Scalar::new("reverse", CHANGE, |args| each(args, reverse)).doc("text", "Backwards. Accents stay on their letters."),
    Scalar::new("strip_accents", CHANGE, |args| {
        beyond_ascii(args, |text, out| out.extend(text.nfd().filter(|c| !is_combining_mark(*c)).nfc()))
    })
    .doc("text", "Without accents."),
    Scalar::new("nfc_normalize", CHANGE, |args| beyond_ascii(args, |text, out| out.extend(text.nfc())))
        .doc("text", "In Unicode's composed normal form."),
    Scalar::new("chr", Fixed(&[Int64], &Text), chr).fallible().doc("code", "The character with this code point."),
    Scalar::new("repeat", Fixed(&[Text, Int64], &Text), repeat)
        .fallible()
        .doc("text, count", "Joins copies of the text."),
    Scalar::new("lpad", PAD, |args| pad(args, true))
        .fallible()
        .doc("text, length[, filler]", "Fills on the left, or cuts, to this length."),
    Scalar::new("rpad", PAD, |args| pad(args, false))
        .fallible()
        .doc("text, length[, filler]", "Fills on the right, or cuts, to this length."),
    Scalar::new("replace", THREE, replace).doc("text, old, new", "Replaces every occurrence."),
    Scalar::new("translate", THREE, translate)
        .doc("text, from, to", "Replaces each character of `from` by the one at its place in `to`, or by nothing."),
    Scalar::new("overlay", Optional(&[Text, Text, Int64, Int64], 3, &Text), overlay)
        .doc("text, new, start[, count]", "Puts `new` in the place of some characters, by default as many as it has."),
    Scalar::new("format_bytes", Fixed(&[Int64], &Text), format_bytes).doc("count", "A size for people, as `1.5 KiB`."),
    Scalar::rewritten("parse_filename", CHANGE, |mut args| {
        args.push(Expr::text(r"[^/\\]*$"));
        Expr::call("regexp_extract", args)
    })
    .doc("path", "What follows the last slash or backslash."),
];

fn format_bytes(args: &Args) -> Result<Column> {
    const UNITS: [&str; 6] = ["bytes", "KiB", "MiB", "GiB", "TiB", "PiB"];
    let counts = args.ints(0);
    args.write(|row, out| {
        let (sign, count) = (if counts[row] < 0 { "-" } else { "" }, counts[row].unsigned_abs());
        let power = (count.max(1).ilog2() as usize / 10).min(UNITS.len() - 1);
        let tenths = (u128::from(count) * 10) >> (10 * power);
        match (power, count) {
            (0, 1) => write!(out, "{sign}1 byte"),
            (0, _) => write!(out, "{sign}{count} bytes"),
            _ => write!(out, "{sign}{}.{} {}", tenths / 10, tenths % 10, UNITS[power]),
        }
        .map_err(Error::internal)
    })
}

/// Lists have overloads of their own.
fn text_types(args: &[Expr]) -> Types {
    let is_list = |arg: &Expr| matches!(arg.ty(), Type::List(_));
    (!args.is_empty() && !args.iter().any(is_list)).then(|| (vec![Text; args.len()], Text))
}

/// A NULL among the first `strict` arguments makes the result NULL.
fn concat(args: &Args, strict: usize) -> Result<Column> {
    let parts: Vec<_> = args.columns.iter().map(Column::texts).collect();
    args.first(strict).write(|row, out| {
        parts.iter().filter(|part| part.is_valid(row)).for_each(|part| out.push_str(part.value(row)));
        Ok(())
    })
}

fn concat_ws(args: &Args) -> Result<Column> {
    let (separators, parts) = (args.texts(0), args.columns[1..].iter().map(Column::texts).collect::<Vec<_>>());
    args.first(1).write(|row, out| {
        for (index, part) in parts.iter().filter(|part| part.is_valid(row)).enumerate() {
            if index > 0 {
                out.push_str(separators.value(row));
            }
            out.push_str(part.value(row));
        }
        Ok(())
    })
}

fn join_binaries(args: &Args) -> Result<Column> {
    let (left, right) = (args.columns[0].binaries(), args.columns[1].binaries());
    args.map(|row| Ok([left.value(row), right.value(row)].concat()))
}

#[inline(always)]
pub(super) fn each(args: &Args, write: impl Fn(&str, &mut String)) -> Result<Column> {
    let texts = args.texts(0);
    args.write(|row, out| {
        write(texts.value(row), out);
        Ok(())
    })
}

fn beyond_ascii(args: &Args, write: impl Fn(&str, &mut String)) -> Result<Column> {
    each(args, |text, out| if text.is_ascii() { out.push_str(text) } else { write(text, out) })
}

/// The characters below this, which cover the European alphabets, have their other case in a table.
const TABULATED: char = '\u{800}';
static LOWER: LazyLock<Vec<char>> = LazyLock::new(|| ('\0'..TABULATED).map(lower).collect());
static UPPER: LazyLock<Vec<char>> = LazyLock::new(|| ('\0'..TABULATED).map(upper).collect());

/// Maps character by character, so the length never changes.
fn recase(args: &Args, in_ascii: impl Fn(&mut str), table: &[char], change: impl Fn(char) -> char) -> Result<Column> {
    each(args, |text, out| {
        let (start, mut rest) = (out.len(), text);
        while !rest.is_ascii() {
            let (ascii, other) = rest.split_at(rest.bytes().take_while(u8::is_ascii).count());
            out.push_str(ascii);
            let mut chars = other.chars();
            while let Some(c) = chars.as_str().bytes().next().filter(|byte| !byte.is_ascii()).and_then(|_| chars.next())
            {
                out.push(table.get(c as usize).copied().unwrap_or_else(|| change(c)));
            }
            rest = chars.as_str();
        }
        out.push_str(rest);
        in_ascii(&mut out[start..]);
    })
}

fn lower(c: char) -> char {
    c.to_lowercase().next().unwrap_or(c)
}

fn upper(c: char) -> char {
    match c.to_uppercase() {
        mut one if one.len() == 1 => one.next().unwrap_or(c),
        _ if c == 'ß' => 'ẞ',
        _ => c,
    }
}

fn reverse(text: &str, out: &mut String) {
    if text.is_ascii() {
        out.extend(text.bytes().rev().map(|byte| char::from(byte & 0x7f)));
    } else {
        out.extend(text.graphemes(true).rev());
    }
}

fn chr(args: &Args) -> Result<Column> {
    let codes = args.ints(0);
    args.write(|row, out| {
        let c = u32::try_from(codes[row]).ok().and_then(char::from_u32);
        out.push(c.ok_or_else(|| Error::data(format_args!("{} is not the code point of a character", codes[row])))?);
        Ok(())
    })
}

fn repeat(args: &Args) -> Result<Column> {
    let (texts, counts) = (args.texts(0), args.ints(1));
    args.write(|row, out| {
        let text = texts.value(row);
        let count = if text.is_empty() { 0 } else { counts[row].max(0) as usize };
        check_text_size(text.len().saturating_mul(count).saturating_add(out.len()))?;
        (0..count).for_each(|_| out.push_str(text));
        Ok(())
    })
}

fn pad(args: &Args, on_left: bool) -> Result<Column> {
    let (texts, lengths, fillers) = (args.texts(0), args.ints(1), args.columns.get(2).map(Column::texts));
    args.write(|row, out| {
        let (text, length) = (texts.value(row), lengths[row].max(0));
        let (text, filler) =
            (&text[..offset(text, length)], fillers.as_ref().map_or(" ", |fillers| fillers.value(row)));
        let missing = length as usize - char_count(text);
        if missing > 0 && filler.is_empty() {
            return Err(Error::data("cannot pad with an empty filler"));
        }
        check_text_size(missing.saturating_add(out.len()))?;
        out.push_str(if on_left { "" } else { text });
        out.extend(filler.chars().cycle().take(missing));
        out.push_str(if on_left { text } else { "" });
        Ok(())
    })
}

fn replace(args: &Args) -> Result<Column> {
    let (texts, needles, replacements) = (args.texts(0), Needles::new(args), args.texts(2));
    args.write(|row, out| {
        let (start, new) = (out.len(), if needles.len(row) == 0 { "" } else { replacements.value(row) });
        for (index, part) in needles.split(row, texts.value(row)).enumerate() {
            if index > 0 {
                check_text_size(out.len() - start)?;
                out.push_str(new);
            }
            out.push_str(part);
        }
        Ok(())
    })
}

fn translate(args: &Args) -> Result<Column> {
    let (texts, froms, tos) = (args.texts(0), args.texts(1), args.texts(2));
    let (mut sets, mut ascii) = (None, [None; 128]);
    args.write(|row, out| {
        let (from, to) = (froms.value(row), tos.value(row));
        let change = |c| from.chars().position(|old| old == c).map_or(Some(c), |place| to.chars().nth(place));
        if sets.replace((from, to)) != Some((from, to)) {
            ascii = std::array::from_fn(|code| change(char::from(code as u8)));
        }
        out.extend(
            texts.value(row).chars().filter_map(|c| ascii.get(c as usize).copied().unwrap_or_else(|| change(c))),
        );
        Ok(())
    })
}

fn overlay(args: &Args) -> Result<Column> {
    let (texts, news, starts, counts) =
        (args.texts(0), args.texts(1), args.ints(2), args.columns.get(3).map(Column::i64s));
    args.write(|row, out| {
        let (text, new, kept) = (texts.value(row), news.value(row), starts[row].max(1) - 1);
        let count = counts.as_ref().map_or_else(|| char_count(new) as i64, |counts| counts[row]);
        out.extend([&text[..offset(text, kept)], new, &text[offset(text, kept.saturating_add(count).max(0))..]]);
        Ok(())
    })
}

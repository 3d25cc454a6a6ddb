//! Regular expressions, and `GLOB`. Matching takes time linear in the text.

use regex::{CaptureLocations, Regex, RegexBuilder};

use super::Signature::{Derived, Fixed, Optional};
use super::rows::{known_text, known_value, with_settings};
use super::{Args, Call, Scalar, Signature, Types};
use crate::Type::{self, Bool, Int64, Text};
use crate::column::check_text_size;
use crate::{Column, Error, Expr, Result};

const TEST: Signature = Optional(&[Text, Text, Text], 2, &Bool);
const EXTRACT: Signature = Optional(&[Text, Text, Int64, Text], 2, &Text);

pub(super) static FUNCTIONS: &[Scalar] = &[
    Scalar::prepared("regexp_matches", TEST, |_| with_settings([1, 2], Pattern::new, is_match))
        .fails_if(may_not_compile::<2>)
        .aliases(&["regexp_like"])
        .doc(
            "text, pattern[, options]",
            "Whether the pattern occurs. Options: `i` any case, `l` literal, `s` dot matches line breaks.",
        ),
    Scalar::prepared("regexp_full_match", TEST, |_| {
        with_settings([1, 2], |settings| Pattern::compile(settings, true), is_match)
    })
    .fails_if(may_not_compile::<2>)
    .doc("text, pattern[, options]", "Whether the whole text matches; also `SIMILAR TO` and `~`."),
    Scalar::prepared("regexp_extract", EXTRACT, |_| with_settings([1, 3], Pattern::new, extract))
        .fails_if(may_not_compile::<3>)
        .doc("text, pattern[, group[, options]]", "The first match, or a group of it; empty if there is none."),
    Scalar::rewritten("regexp_extract", Derived(names_types), named_groups)
        .doc("text, pattern, names", "A struct of the first match's groups, under a constant list of names."),
    Scalar::prepared("regexp_extract_all", Derived(|args| Some((EXTRACT.accept(args)?.0, Type::list(Text)))), |_| {
        with_settings([1, 3], Pattern::new, extract_all)
    })
    .fails_if(may_not_compile::<3>)
    .doc("text, pattern[, group[, options]]", "A list of every match, or of a group of each."),
    Scalar::prepared("regexp_replace", Optional(&[Text, Text, Text, Text], 3, &Text), |_| {
        with_settings([1, 2, 3], Replacement::new, replace)
    })
    .fallible()
    .doc(
        "text, pattern, new[, options]",
        "Replaces the first match, or all with option `g`. In `new`, `\\1` is a group.",
    ),
    Scalar::prepared("regexp_split_to_array", Derived(|args| Some((TEST.accept(args)?.0, Type::list(Text)))), |_| {
        with_settings([1, 2], Pattern::new, split)
    })
    .fails_if(may_not_compile::<2>)
    .aliases(&["string_split_regex", "str_split_regex"])
    .doc("text, pattern[, options]", "The list of the parts between matches."),
    Scalar::new("regexp_escape", Fixed(&[Text], &Text), |args| {
        super::compose::each(args, |text, out| out.push_str(&regex::escape(text)))
    })
    .doc("text", "A pattern that matches just this text."),
    Scalar::prepared("glob", Fixed(&[Text, Text], &Bool), |_| with_settings([1], glob, is_match)).fallible().doc(
        "text, pattern",
        "Matches a pattern: `*` is any text, `?` any character, `[a-c]` or `[!a-c]` one of a set.",
    ),
];

fn names_types(args: &[Expr]) -> Types {
    known_value(args.get(2).filter(|names| names.ty() == Type::list(Text))?)?;
    Some((vec![Text, Text, Type::list(Text)], Type::Null))
}

fn named_groups(args: Vec<Expr>) -> Result<Expr> {
    let mut fields = Vec::new();
    for (name, group) in args[2].constant_value()?.parts().iter().zip(1..) {
        let value = Expr::call("regexp_extract", vec![args[0].clone(), args[1].clone(), Expr::bigint(group)])?;
        fields.extend([Expr::Literal(name.clone(), Text), value]);
    }
    Expr::case(
        vec![(args[0].clone().null_test().negated(), Expr::call("struct_pack", fields)?)],
        Expr::null(Type::Null),
    )
}

fn may_not_compile<const OPTIONS: usize>(call: &Call) -> bool {
    let options = call.args.get(OPTIONS).map_or(Some(String::new()), known_text);
    known_text(&call.args[1]).zip(options).is_none_or(|(pattern, options)| Pattern::new([&pattern, &options]).is_err())
}

struct Pattern {
    regex: Regex,
    groups: CaptureLocations,
}

impl Pattern {
    fn new(settings: [&str; 2]) -> Result<Self> {
        Self::compile(settings, false)
    }

    fn compile([pattern, options]: [&str; 2], is_whole: bool) -> Result<Self> {
        if let Some(unknown) = options.chars().find(|&option| !"cilmnpsg ".contains(option)) {
            return Err(Error::data(format_args!("'{unknown}' is not an option of regular expressions")));
        }
        let source = if options.contains('l') { regex::escape(pattern) } else { with_ascii_classes(pattern) };
        let build = |source: &str| {
            let mut builder = RegexBuilder::new(source);
            builder
                .case_insensitive(options.rfind('i') > options.rfind('c'))
                .dot_matches_new_line(options.contains('s'));
            builder.build().map_err(|error| {
                let reason = error.to_string();
                let reason = reason.rsplit("error: ").next().unwrap_or_default();
                Error::data(format_args!("'{pattern}' is not a valid pattern: {reason}"))
            })
        };
        // The pattern is checked alone, since one such as `a)(b` is valid only in parentheses.
        let regex =
            build(&source).and_then(|regex| if is_whole { build(&format!("^(?:{source})$")) } else { Ok(regex) })?;
        Ok(Self { groups: regex.capture_locations(), regex })
    }

    /// Where the first match at or after `start` is. Only with `needs_groups` does it find where its groups are.
    #[inline]
    fn search(&mut self, text: &str, start: usize, needs_groups: bool) -> Option<std::ops::Range<usize>> {
        let found = match needs_groups {
            _ if start > text.len() => None,
            true => self.regex.captures_read_at(&mut self.groups, text, start),
            false => self.regex.find_at(text, start),
        };
        found.map(|found| found.range())
    }

    fn group<'t>(&self, text: &'t str, found: &std::ops::Range<usize>, group: usize) -> Option<&'t str> {
        if group == 0 {
            Some(&text[found.clone()])
        } else {
            self.groups.get(group).map(|(start, end)| &text[start..end])
        }
    }
}

/// Where to search after a match, so that an empty one is not found again.
fn after(text: &str, found: &std::ops::Range<usize>) -> usize {
    found.end + if found.is_empty() { text[found.end..].chars().next().map_or(1, char::len_utf8) } else { 0 }
}

/// In SQL, as in RE2, `\d`, `\w`, `\s` and `\b` know only ASCII.
fn with_ascii_classes(pattern: &str) -> String {
    let (mut source, mut chars) = (String::new(), pattern.chars());
    while let Some(c) = chars.next() {
        match (c == '\\').then(|| chars.next()).flatten() {
            Some('d') => source.push_str("[0-9]"),
            Some('D') => source.push_str("[^0-9]"),
            Some('w') => source.push_str("[0-9A-Za-z_]"),
            Some('W') => source.push_str("[^0-9A-Za-z_]"),
            Some('s') => source.push_str(r"[\t\n\f\r ]"),
            Some('S') => source.push_str(r"[^\t\n\f\r ]"),
            Some('b') => source.push_str(r"(?-u:\b)"),
            Some(angle @ ('<' | '>')) => source.push(angle),
            escaped => source.extend([c].into_iter().chain(escaped)),
        }
    }
    source
}

fn glob([pattern]: [&str; 1]) -> Result<Pattern> {
    let (mut source, mut rest) = (String::new(), pattern);
    let literal = |c: char| format!("\\x{{{:x}}}", u32::from(c));
    while let Some(c) = rest.chars().next() {
        rest = &rest[c.len_utf8()..];
        let (negation, set) = rest.strip_prefix('!').map_or(("", rest), |set| ("^", set));
        match c {
            '*' => source.push_str(".*"),
            '?' => source.push('.'),
            '[' if let Some((end, _)) = set.char_indices().skip(1).find(|(_, c)| *c == ']') => {
                let members: String =
                    set[..end].chars().map(|c| if c == '-' { c.into() } else { literal(c) }).collect();
                source.push_str(&format!("[{negation}{members}]"));
                rest = &set[end + 1..];
            }
            '\\' if let Some(escaped) = rest.chars().next() => {
                source.push_str(&literal(escaped));
                rest = &rest[escaped.len_utf8()..];
            }
            _ => source.push_str(&literal(c)),
        }
    }
    Pattern::compile([&source, "s"], true)
}

fn is_match(args: &Args, pattern: &mut Pattern) -> Result<Column> {
    let texts = args.texts(0);
    args.map(|row| Ok(pattern.regex.is_match(texts.value(row))))
}

fn extract(args: &Args, pattern: &mut Pattern) -> Result<Column> {
    let groups = args.ints_or(2, 0);
    args.cut(|row, text| {
        let group = (groups[row] as usize).min(pattern.groups.len());
        pattern.search(text, 0, group > 0).and_then(|found| pattern.group(text, &found, group)).unwrap_or("")
    })
}

fn extract_all(args: &Args, pattern: &mut Pattern) -> Result<Column> {
    let groups = args.ints_or(2, 0);
    args.split(|row, text, emit| {
        let (group, mut start) = ((groups[row] as usize).min(pattern.groups.len()), 0);
        while let Some(found) = pattern.search(text, start, group > 0) {
            emit(pattern.group(text, &found, group));
            start = after(text, &found);
        }
    })
}

fn split(args: &Args, pattern: &mut Pattern) -> Result<Column> {
    args.split(|_, text, emit| {
        let mut start = 0;
        for found in pattern.regex.find_iter(text) {
            if !found.is_empty() || start < found.start() && found.start() < text.len() {
                emit(Some(&text[start..found.start()]));
                start = found.end();
            }
        }
        emit(Some(&text[start..]));
    })
}

struct Replacement {
    pattern: Pattern,
    /// Each piece of plain text, and the group that follows it.
    pieces: Vec<(String, Option<usize>)>,
    is_global: bool,
}

impl Replacement {
    fn new([pattern, new, options]: [&str; 3]) -> Result<Self> {
        let (pattern, mut pieces, mut plain, mut chars) =
            (Pattern::new([pattern, options])?, Vec::new(), String::new(), new.chars());
        while let Some(c) = chars.next() {
            match if c == '\\' { chars.next() } else { None } {
                None | Some('\\') => plain.push(c),
                Some(digit) => {
                    let group =
                        digit.to_digit(10).map(|group| group as usize).filter(|group| *group < pattern.groups.len());
                    let unknown = || Error::data(format_args!("\\{digit} in '{new}' is not a group of the pattern"));
                    pieces.push((std::mem::take(&mut plain), Some(group.ok_or_else(unknown)?)));
                }
            }
        }
        pieces.push((plain, None));
        Ok(Self { pattern, pieces, is_global: options.contains('g') })
    }
}

fn replace(args: &Args, Replacement { pattern, pieces, is_global }: &mut Replacement) -> Result<Column> {
    let (texts, needs_groups) = (args.texts(0), pieces.iter().any(|(_, group)| *group > Some(0)));
    args.write(|row, out| {
        let (text, before, mut start, mut copied) = (texts.value(row), out.len(), 0, None);
        while let Some(found) = pattern.search(text, start, needs_groups) {
            start = if *is_global { after(text, &found) } else { usize::MAX };
            // An empty match right after another is none.
            if copied != Some(found.end) {
                out.push_str(&text[copied.replace(found.end).unwrap_or(0)..found.start]);
                for (plain, group) in pieces.iter() {
                    out.extend(
                        [plain.as_str()].into_iter().chain(group.and_then(|group| pattern.group(text, &found, group))),
                    );
                    check_text_size(out.len() - before)?;
                }
            }
        }
        out.push_str(&text[copied.unwrap_or(0)..]);
        Ok(())
    })
}

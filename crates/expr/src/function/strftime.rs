//! Dates and times to and from text, by a format with C's `%` fields.

use super::Signature::{Derived, Fixed};
use super::date_part::{MONTHS, WEEKDAYS};
use super::rows::{known_value, with_settings};
use super::{Args, Scalar, Signature, Types};
use crate::Type::{self, Text, Timestamp};
use crate::calendar::{Date, MICROS_PER_DAY, MICROS_PER_SECOND, iso_week, weekday};
use crate::cast::format::write_padded;
use crate::cast::parse::zone_offset;
use crate::{Column, Error, Expr, Result};

const PARSE: Signature = Fixed(&[Text, Text], &Timestamp);

pub(super) static FUNCTIONS: &[Scalar] = &[
    Scalar::prepared("strftime", Fixed(&[Timestamp, Text], &Text), |_| with_settings([1], compile, |args, items| format(args, items))).fallible().doc(
        "x, format",
        "As text. Fields: `%Y %y %m %b %B %d %j %a %A %u %w %G %V %U %W %H %I %p %M %S %g %f %n %z %Z %c %x %X %T %%`; `%-d` has no padding.",
    ),
    Scalar::rewritten("strftime", Fixed(&[Text, Timestamp], &Text), |args| Expr::call("strftime", args.into_iter().rev().collect())),
    Scalar::prepared("strptime", PARSE, |_| with_settings([1], compile_to_read, |args, format| parse(args, format, false)))
        .fallible()
        .doc("text, format", "The timestamp that the text spells in this format. With `%z`, it is converted to UTC."),
    Scalar::prepared("try_strptime", PARSE, |_| with_settings([1], compile_to_read, |args, format| parse(args, format, true)))
        .fallible()
        .doc("text, format", "The same, or NULL if the text does not match."),
    Scalar::rewritten("strptime", Derived(formats_types), |args| first_match("strptime", &args))
        .doc("text, formats", "By the first of a constant list of formats that matches. `try_strptime` takes a list too."),
    Scalar::rewritten("try_strptime", Derived(formats_types), |args| first_match("try_strptime", &args)),
];

fn formats_types(args: &[Expr]) -> Types {
    let formats = known_value(args.get(1).filter(|formats| formats.ty() == Type::list(Text))?)?;
    (!formats.parts().is_empty()).then(|| (vec![Text, Type::list(Text)], Timestamp))
}

/// Tries each format in turn, the last with the function `last`.
fn first_match(last: &str, args: &[Expr]) -> Result<Expr> {
    let formats = args[1].constant_value()?;
    let attempts = formats.parts().iter().zip(1..).map(|(format, nth)| {
        let function = if nth == formats.parts().len() { last } else { "try_strptime" };
        Expr::call(function, vec![args[0].clone(), Expr::Literal(format.clone(), Text)])
    });
    Expr::coalesce(attempts.collect::<Result<_>>()?)
}

/// A format as `strptime` takes it.
#[derive(Clone)]
pub struct DateFormat(Vec<Item>);

impl DateFormat {
    pub fn new(format: &str) -> Result<Self> {
        compile_to_read([format]).map(Self)
    }

    /// The timestamp that the text spells.
    pub fn read(&self, text: &str) -> Option<i64> {
        read(text, &self.0)
    }
}

#[derive(Clone, Copy)]
enum Item {
    Plain(char),
    Field { letter: u8, is_padded: bool },
}

fn compile([format]: [&str; 1]) -> Result<Vec<Item>> {
    let (mut items, mut chars) = (Vec::new(), format.chars().peekable());
    while let Some(c) = chars.next() {
        if c != '%' {
            items.push(Item::Plain(c));
            continue;
        }
        let is_padded = chars.next_if_eq(&'-').is_none();
        match chars.next() {
            Some('%') => items.push(Item::Plain('%')),
            Some('c') => items.extend(compile(["%Y-%m-%d %H:%M:%S"])?),
            Some('x' | 'F') => items.extend(compile(["%Y-%m-%d"])?),
            Some('X' | 'T') => items.extend(compile(["%H:%M:%S"])?),
            Some(letter) if "YymbhBdjaAuwGVUWHIpMSgfnzZ".contains(letter) => {
                items.push(Item::Field { letter: letter as u8, is_padded })
            }
            _ => return Err(Error::data(format_args!("the format '{format}' has an unknown % field"))),
        }
    }
    Ok(items)
}

fn compile_to_read(format: [&str; 1]) -> Result<Vec<Item>> {
    let items = compile(format)?;
    match items.iter().any(|item| matches!(item, Item::Field { letter: b'G' | b'V' | b'U' | b'W', .. })) {
        true => Err(Error::unsupported("reading a date from its week")),
        false => Ok(items),
    }
}

fn format(args: &Args, items: &[Item]) -> Result<Column> {
    let timestamps = args.ints(0);
    args.write(|row, out| {
        let (days, time) = (timestamps[row].div_euclid(MICROS_PER_DAY), timestamps[row].rem_euclid(MICROS_PER_DAY));
        let date = Date::from_days(days);
        for &item in items.iter() {
            match item {
                Item::Plain(c) => out.push(c),
                Item::Field { letter, is_padded } => write_field(letter, is_padded, (date, days, time), out),
            }
        }
        Ok(())
    })
}

#[inline(always)]
fn write_field(letter: u8, is_padded: bool, (date, days, time): (Date, i64, i64), out: &mut String) {
    let (seconds, micros) = (time / MICROS_PER_SECOND, time % MICROS_PER_SECOND);
    let (number, width) = match letter {
        b'Y' => (date.year, 4),
        b'y' => (date.year.rem_euclid(100), 2),
        b'm' => (date.month, 2),
        b'd' => (date.day, 2),
        b'j' => (date.day_of_year(), 3),
        b'u' => (weekday(days) + 1, 1),
        b'w' => (weekday(days + 1), 1),
        b'G' => (iso_week(days).0, 4),
        b'V' => (iso_week(days).1, 2),
        b'U' => ((date.day_of_year() + 6 - weekday(days + 1)) / 7, 2),
        b'W' => ((date.day_of_year() + 6 - weekday(days)) / 7, 2),
        b'H' => (seconds / 3600, 2),
        b'I' => ((seconds / 3600 + 11) % 12 + 1, 2),
        b'M' => (seconds / 60 % 60, 2),
        b'S' => (seconds % 60, 2),
        b'g' => (micros / 1000, 3),
        b'f' => (micros, 6),
        b'n' => (micros * 1000, 9),
        b'B' => return out.push_str(MONTHS[date.month as usize - 1]),
        b'b' | b'h' => return out.push_str(&MONTHS[date.month as usize - 1][..3]),
        b'A' => return out.push_str(WEEKDAYS[weekday(days) as usize]),
        b'a' => return out.push_str(&WEEKDAYS[weekday(days) as usize][..3]),
        b'p' => return out.push_str(if seconds < 12 * 3600 { "AM" } else { "PM" }),
        b'z' => return out.push_str("+00"),
        _ => return out.push_str("UTC"),
    };
    match if is_padded && number >= 0 { width } else { 1 } {
        2 => write_padded::<2>(number as u64, out),
        3 => write_padded::<3>(number as u64, out),
        4 => write_padded::<4>(number as u64, out),
        6 => write_padded::<6>(number as u64, out),
        9 => write_padded::<9>(number as u64, out),
        _ => out.push_str(itoa::Buffer::new().format(number)),
    }
}

fn parse(args: &Args, items: &[Item], or_null: bool) -> Result<Column> {
    let texts = args.texts(0);
    args.map_or_null(|row| match read(texts.value(row), items) {
        None if !or_null => Err(args.failure(row, |call| format!("{call}: the text is no timestamp in this format"))),
        timestamp => Ok(timestamp),
    })
}

fn read(text: &str, items: &[Item]) -> Option<i64> {
    let rest = &mut text.trim_ascii();
    let (mut year, mut month, mut day, mut day_of_year) = (1900, 1, 1, None);
    let (mut hour, mut seconds, mut micros, mut is_pm) = (0, 0, 0, None);
    for &item in items {
        let letter = match item {
            Item::Field { letter, .. } => letter,
            Item::Plain(c) => {
                *rest = if c.is_ascii_whitespace() { rest.trim_ascii_start() } else { rest.strip_prefix(c)? };
                continue;
            }
        };
        match letter {
            b'Y' => year = digits(rest, 4)?,
            b'y' => year = 1969 + (digits(rest, 2)? + 31) % 100,
            b'm' => month = digits(rest, 2)?,
            b'd' => day = digits(rest, 2)?,
            b'j' => day_of_year = Some(digits(rest, 3)?),
            b'u' | b'w' => _ = digits(rest, 1)?,
            b'H' => hour = digits(rest, 2).filter(|hour| *hour < 24)?,
            b'I' => hour = digits(rest, 2).filter(|hour| (1..=12).contains(hour))?,
            b'M' => seconds += 60 * digits(rest, 2).filter(|minute| *minute < 60)?,
            b'S' => seconds += digits(rest, 2).filter(|second| *second < 60)?,
            b'g' | b'f' | b'n' => {
                let before = rest.len();
                let fraction = digits(rest, [3, 6, 9][b"gfn".iter().position(|it| *it == letter)?])?;
                micros += fraction * MICROS_PER_SECOND / 10i64.pow((before - rest.len()) as u32);
            }
            b'B' | b'b' | b'h' => month = name(rest, &MONTHS, letter != b'B')? + 1,
            b'A' | b'a' => _ = name(rest, &WEEKDAYS, letter == b'a')?,
            b'p' => is_pm = Some(name(rest, &["AM", "PM"], false)?),
            _ => {
                let (zone, after) =
                    rest.split_at(rest.find(|c| !"+-:0123456789ZUTC".contains(c)).unwrap_or(rest.len()));
                micros -= (zone_offset(zone).filter(|_| !zone.is_empty())? / 1000) as i64;
                *rest = after;
            }
        }
    }
    let days = match day_of_year {
        Some(nth) => {
            Some(Date::new(year, 1, 1)?.days() + nth - 1).filter(|days| Date::from_days(*days).year == year)?
        }
        None => Date::new(year, month, day)?.days(),
    };
    let hour = is_pm.map_or(Some(hour), |is_pm| (hour <= 12).then_some(hour % 12 + 12 * is_pm))?;
    rest.is_empty().then_some(days * MICROS_PER_DAY + (hour * 3600 + seconds) * MICROS_PER_SECOND + micros)
}

/// Takes from one to `most` digits.
#[inline(always)]
fn digits(rest: &mut &str, most: usize) -> Option<i64> {
    let digits = rest.bytes().take(most).take_while(u8::is_ascii_digit);
    let (count, number) =
        digits.fold((0, 0), |(count, number), digit| (count + 1, number * 10 + i64::from(digit - b'0')));
    *rest = &rest[count..];
    (count > 0).then_some(number)
}

/// Takes one of `names`, in any case, and gives its place among them.
fn name(rest: &mut &str, names: &[&str], is_short: bool) -> Option<i64> {
    let names = names.iter().map(|name| if is_short { &name[..3] } else { name });
    let (name, place) =
        names.zip(0..).find(|(name, _)| rest.get(..name.len()).is_some_and(|it| it.eq_ignore_ascii_case(name)))?;
    *rest = &rest[name.len()..];
    Some(place)
}

//! Text as values: the inverse of [`format`](super::format), and the other spellings that SQL allows.

use crate::calendar::{Date, MICROS_PER_DAY};
use crate::exact::divide_rounding;
use crate::{MAX_PRECISION, Type, Value, power_of_ten};

const NANOS_PER_SECOND: i128 = 1_000_000_000;
const NANOS_PER_DAY: i128 = MICROS_PER_DAY as i128 * 1000;

/// The value of type `to` that `text` spells, if it is in range.
pub(super) fn parse(text: &str, to: &Type) -> Option<Value> {
    let trimmed = text.trim_ascii();
    let int = match to {
        Type::Text => return Some(text.into()),
        Type::Binary => return bytes(text).map(|bytes| Value::Binary(bytes.into())),
        Type::Bool => return boolean(trimmed).map(Value::Bool),
        Type::Float32 => return float(trimmed, trimmed.parse::<f32>().ok()?.into()),
        Type::Float64 => return float(trimmed, trimmed.parse().ok()?),
        Type::Interval => return interval(&trimmed.to_ascii_lowercase()),
        Type::Time => {
            clock(trimmed)
                .filter(|nanos| *nanos <= NANOS_PER_DAY)
                .or_else(|| Some(instant(trimmed)?.0.rem_euclid(NANOS_PER_DAY)))?
                / 1000
        }
        Type::Date => instant(trimmed)?.0.div_euclid(NANOS_PER_DAY),
        Type::Timestamp | Type::TimestampTz => instant(trimmed).map(|(local, offset)| local - offset)?.div_euclid(1000),
        Type::TimestampNs => instant(trimmed).map(|(local, offset)| local - offset)?,
        number => scaled(trimmed, number.digits()?.1)?,
    };
    to.range()?.contains(&int).then_some(Value::Int(int))
}

fn boolean(text: &str) -> Option<bool> {
    let is_among = |words: [&str; 5]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    is_among(["true", "t", "yes", "y", "1"])
        .then_some(true)
        .or(is_among(["false", "f", "no", "n", "0"]).then_some(false))
}

/// Refuses digits that overflowed to infinity.
fn float(text: &str, parsed: f64) -> Option<Value> {
    (parsed.is_finite() || !text.contains(|c: char| c.is_ascii_digit())).then_some(Value::Float(parsed))
}

fn bytes(text: &str) -> Option<Vec<u8>> {
    let mut pieces = text.split("\\x");
    let mut bytes = pieces.next()?.as_bytes().to_vec();
    for piece in pieces {
        bytes.push(u8::from_str_radix(piece.get(..2)?, 16).ok()?);
        bytes.extend(&piece.as_bytes()[2..]);
    }
    Some(bytes)
}

/// A number such as `-1.5e3` times ten to the `scale`, rounded half away from zero.
fn scaled(text: &str, scale: u8) -> Option<i128> {
    if let (0, Ok(int)) = (scale, text.parse::<i64>()) {
        return Some(int.into());
    }
    let (number, exponent) = match text.split_once(['e', 'E']) {
        Some((number, exponent)) => (number, exponent.parse::<i16>().ok()?),
        None => (text, 0),
    };
    let unsigned = number.strip_prefix(['-', '+']).unwrap_or(number);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let digits = || whole.bytes().chain(fraction.bytes());
    if digits().next().is_none() || !digits().all(|digit| digit.is_ascii_digit()) {
        return None;
    }
    // The digits that the result has, and one more to round by.
    let kept = whole.len() as i64 + i64::from(exponent) + i64::from(scale);
    let mut padded = digits().map(|digit| i128::from(digit - b'0')).chain(std::iter::repeat(0));
    let mut value = 0i128;
    for digit in padded.by_ref().take(kept.max(0) as usize) {
        value = value.checked_mul(10)?.checked_add(digit).filter(|value| *value < power_of_ten(MAX_PRECISION))?;
    }
    value += i128::from(kept >= 0 && padded.next() >= Some(5));
    Some(if number.starts_with('-') { -value } else { value })
}

fn natural(text: &str) -> Option<i64> {
    text.bytes().all(|digit| digit.is_ascii_digit()).then(|| text.parse::<u32>().ok().map(i64::from))?
}

/// `H:MM[:SS[.F]]` in nanoseconds, with any number of hours.
fn clock(text: &str) -> Option<i128> {
    let (text, fraction) = text.split_once('.').unwrap_or((text, "0"));
    let mut parts = text.split(':');
    let (hours, minutes) = (natural(parts.next()?)?, natural(parts.next()?)?);
    let seconds = parts.next().map_or(Some(0), natural)?;
    let digits = fraction.bytes().all(|digit| digit.is_ascii_digit()).then(|| &fraction[..fraction.len().min(9)])?;
    let nanos = i128::from(natural(digits)?) * power_of_ten(9 - digits.len() as u8);
    let is_valid = minutes < 60 && seconds < 60 && parts.next().is_none();
    is_valid.then(|| i128::from(hours * 3600 + minutes * 60 + seconds) * NANOS_PER_SECOND + nanos)
}

/// A date with an optional time and zone: the local nanoseconds since 1970, and the zone's offset.
fn instant(text: &str) -> Option<(i128, i128)> {
    let (date, rest) = text.split_once([' ', 'T']).unwrap_or((text, ""));
    let (rest, is_bc) = rest.strip_prefix("(BC)").map_or((rest, false), |rest| (rest, true));
    let mut parts = date.split(['-', '/']);
    // A short year may as well be a day or a month.
    let year = natural(parts.next().filter(|year| year.len() >= 3)?)?;
    let date = Date::new(if is_bc { 1 - year } else { year }, natural(parts.next()?)?, natural(parts.next()?)?)?;
    let rest = rest.trim_ascii();
    let (time, zone) = rest.split_at(rest.find(['+', '-', 'Z', 'U', ' ']).unwrap_or(rest.len()));
    let time = if rest.is_empty() { 0 } else { clock(time).filter(|nanos| *nanos <= NANOS_PER_DAY)? };
    let local = i128::from(date.days()) * NANOS_PER_DAY + time;
    parts.next().is_none().then_some((local, zone_offset(zone.trim_ascii())?))
}

fn zone_offset(zone: &str) -> Option<i128> {
    if matches!(zone, "" | "Z" | "UTC") {
        return Some(0);
    }
    let digits = zone.strip_prefix(['+', '-'])?;
    let (hours, minutes) = digits.split_once(':').or_else(|| digits.split_at_checked(digits.len().min(2)))?;
    let minutes = natural(hours)? * 60 + if minutes.is_empty() { 0 } else { natural(minutes)? };
    let nanos = i128::from(minutes) * 60 * NANOS_PER_SECOND;
    (minutes <= 24 * 60).then_some(if zone.starts_with('-') { -nanos } else { nanos })
}

/// Quantities with units, and an optional clock: `1 year -2 days 03:00:00`.
fn interval(text: &str) -> Option<Value> {
    const BILLION: i128 = 1_000_000_000;
    let (mut months, mut days, mut nanos) = (0i128, 0i128, 0i128);
    let (mut rest, sign) = text.strip_suffix(" ago").map_or((text, 1), |rest| (rest, -1));
    if rest.is_empty() {
        return None;
    }
    while !rest.is_empty() {
        let number = take_while(&mut rest, |c| c.is_ascii_digit() || "+-.:".contains(c));
        if number.contains(':') {
            nanos += number.strip_prefix('-').map_or_else(|| clock(number), |positive| Some(-clock(positive)?))?;
            continue;
        }
        let billionths = scaled(number, 9).filter(|billionths| billionths.abs() < power_of_ten(24))?;
        let unit = take_while(&mut rest, |c| c.is_ascii_alphabetic());
        let (per_months, per_days, per_nanos) = unit_length(unit)?;
        // A fraction of a month is 30 days' worth, and a fraction of a day is time.
        let in_months = billionths * per_months;
        let in_days = billionths * per_days + in_months % BILLION * 30;
        months += in_months / BILLION;
        days += in_days / BILLION;
        nanos += divide_rounding(billionths * per_nanos + in_days % BILLION * NANOS_PER_DAY, BILLION * 1000) * 1000;
    }
    let (months, days, nanos) = ((months * sign).try_into(), (days * sign).try_into(), (nanos * sign).try_into());
    Some(Value::Interval { months: months.ok()?, days: days.ok()?, nanos: nanos.ok()? })
}

fn take_while<'a>(rest: &mut &'a str, wanted: impl Fn(char) -> bool) -> &'a str {
    let (taken, after) = rest.split_at(rest.find(|c| !wanted(c)).unwrap_or(rest.len()));
    *rest = after.trim_ascii_start();
    taken
}

/// The months, days and nanoseconds in one of a unit. A bare number is seconds.
fn unit_length(unit: &str) -> Option<(i128, i128, i128)> {
    let singular = if unit.len() > 2 { unit.strip_suffix('s').unwrap_or(unit) } else { unit };
    Some(match singular {
        "millennium" | "millennia" => (12_000, 0, 0),
        "century" | "centurie" => (1200, 0, 0),
        "decade" => (120, 0, 0),
        "year" | "yr" | "y" => (12, 0, 0),
        "quarter" => (3, 0, 0),
        "month" | "mon" => (1, 0, 0),
        "week" | "w" => (0, 7, 0),
        "day" | "d" => (0, 1, 0),
        "hour" | "hr" | "h" => (0, 0, 3600 * NANOS_PER_SECOND),
        "minute" | "min" | "m" => (0, 0, 60 * NANOS_PER_SECOND),
        "second" | "sec" | "s" | "" => (0, 0, NANOS_PER_SECOND),
        "millisecond" | "msec" | "ms" => (0, 0, 1_000_000),
        "microsecond" | "usec" | "us" => (0, 0, 1000),
        _ => return None,
    })
}

//! Text as values: the inverse of [`format`](super::format), and the other spellings that SQL allows.

use arrow::datatypes::IntervalMonthDayNano;

use crate::calendar::{Date, MICROS_PER_DAY, Zone};
use crate::exact::divide_rounding;
use crate::{MAX_PRECISION, Type, power_of_ten};

const NANOS_PER_SECOND: i128 = 1_000_000_000;
const NANOS_PER_DAY: i128 = MICROS_PER_DAY as i128 * 1000;

/// The integer that holds a date, time or timestamp. A type without a zone ignores one in the text.
pub(super) fn temporal(text: &str, to: &Type) -> Option<i128> {
    if let Some(micros) = iso_micros(text.as_bytes()) {
        match to {
            Type::Date => return Some(micros.div_euclid(MICROS_PER_DAY).into()),
            Type::Timestamp | Type::TimestampTz => return Some(micros.into()),
            _ => {}
        }
    }
    Some(match to {
        Type::Time => {
            let (time, zone) = text.split_at(text.find(['+', '-', 'Z']).unwrap_or(text.len()));
            let time = zone_offset(zone).and(clock(time)).filter(|nanos| *nanos <= NANOS_PER_DAY);
            time.or_else(|| Some(instant(text)?.0.rem_euclid(NANOS_PER_DAY)))? / 1000
        }
        Type::Date => instant(text)?.0.div_euclid(NANOS_PER_DAY),
        Type::Timestamp => instant(text)?.0.div_euclid(1000),
        Type::TimestampTz => instant(text).map(|(local, offset)| local - offset)?.div_euclid(1000),
        _ => instant(text)?.0,
    })
}

/// The usual spellings, whose digits are at fixed places: `2024-02-29`, perhaps with ` 23:59:59` and `.999999`.
#[inline]
fn iso_micros(text: &[u8]) -> Option<i64> {
    let number = |digits: &[u8]| {
        digits.iter().try_fold(0, |number, digit| digit.is_ascii_digit().then(|| number * 10 + i64::from(digit - b'0')))
    };
    let &[y1, y2, y3, y4, b'-', m1, m2, b'-', d1, d2, ref rest @ ..] = text else { return None };
    let midnight =
        Date::new(number(&[y1, y2, y3, y4])?, number(&[m1, m2])?, number(&[d1, d2])?)?.days() * MICROS_PER_DAY;
    let &[b' ' | b'T', h1, h2, b':', m1 @ ..=b'5', m2, b':', s1 @ ..=b'5', s2, ref rest @ ..] = rest else {
        return rest.is_empty().then_some(midnight);
    };
    let seconds = number(&[h1, h2]).filter(|hour| *hour < 24)? * 3600 + number(&[m1, m2])? * 60 + number(&[s1, s2])?;
    let fraction = match rest {
        [] => 0,
        [b'.', digits @ ..] if (1..=6).contains(&digits.len()) => {
            number(digits)? * power_of_ten(6 - digits.len() as u8) as i64
        }
        _ => return None,
    };
    Some(midnight + seconds * 1_000_000 + fraction)
}

pub(super) fn boolean(text: &str) -> Option<bool> {
    let is_among = |words: [&str; 5]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    is_among(["true", "t", "yes", "y", "1"])
        .then_some(true)
        .or(is_among(["false", "f", "no", "n", "0"]).then_some(false))
}

/// Refuses digits that overflowed to infinity.
pub(super) fn float<F: std::str::FromStr + Into<f64>>(text: &str) -> Option<f64> {
    let parsed: f64 = text.parse::<F>().ok()?.into();
    (parsed.is_finite() || !text.contains(|c: char| c.is_ascii_digit())).then_some(parsed)
}

pub(super) fn bytes(text: &str) -> Option<Vec<u8>> {
    let mut pieces = text.split("\\x");
    let mut bytes = pieces.next()?.as_bytes().to_vec();
    for piece in pieces {
        bytes.push(u8::from_str_radix(piece.get(..2)?, 16).ok()?);
        bytes.extend(&piece.as_bytes()[2..]);
    }
    Some(bytes)
}

/// A number such as `-1.5e3`, `1_000` or `0xff` times ten to the `scale`, rounded half away from zero.
#[inline]
pub(super) fn number(text: &str, scale: u8) -> Option<i128> {
    short_number(text.as_bytes(), scale).or_else(|| match text.split_at_checked(2) {
        Some(("0x" | "0X", digits)) if scale == 0 => u64::from_str_radix(digits, 16).ok().map(i128::from),
        Some(("0b" | "0B", digits)) if scale == 0 => u64::from_str_radix(digits, 2).ok().map(i128::from),
        _ if text.contains('_') => {
            let is_digit = |c: char| c.is_ascii_digit();
            let separates = |(at, _)| text[..at].ends_with(is_digit) && text[at + 1..].starts_with(is_digit);
            text.match_indices('_').all(separates).then(|| scaled(&text.replace('_', ""), scale))?
        }
        _ => scaled(text, scale),
    })
}

/// The usual spelling: up to 18 digits that need no rounding.
#[inline]
fn short_number(text: &[u8], scale: u8) -> Option<i128> {
    let (digits, sign) = text.strip_prefix(b"-").map_or((text, 1), |digits| (digits, -1));
    let (mut value, mut point) = (0i64, None);
    for (at, &byte) in
        digits.get(..digits.len().clamp(1, 18)).filter(|all| all.len() == digits.len())?.iter().enumerate()
    {
        match byte {
            b'0'..=b'9' => value = value * 10 + i64::from(byte - b'0'),
            b'.' if point.is_none() && at > 0 => point = Some(at),
            _ => return None,
        }
    }
    let zeros = scale.checked_sub(point.map_or(0, |at| digits.len() - at - 1) as u8).filter(|zeros| *zeros <= 18)?;
    Some(i128::from(value * sign) * power_of_ten(zeros))
}

fn scaled(text: &str, scale: u8) -> Option<i128> {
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
    let text = if text.eq_ignore_ascii_case("epoch") { "1970-01-01" } else { text };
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
    let named = || {
        let micros = local.div_euclid(1000).try_into().ok()?;
        Some(i128::from(micros - Zone::named(zone.trim_ascii())?.to_utc(micros)?) * 1000)
    };
    parts.next().is_none().then_some((local, zone_offset(zone.trim_ascii()).or_else(named)?))
}

/// `Z`, `+02` or `-05:30`, in nanoseconds.
pub fn zone_offset(zone: &str) -> Option<i128> {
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
pub(super) fn interval(text: &str) -> Option<IntervalMonthDayNano> {
    const BILLION: i128 = 1_000_000_000;
    let text = &text.to_ascii_lowercase();
    let (mut months, mut days, mut nanos) = (0i128, 0i128, 0i128);
    let (mut rest, sign) = text.strip_suffix(" ago").map_or((text.as_str(), 1), |rest| (rest, -1));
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
    Some(IntervalMonthDayNano::new(months.ok()?, days.ok()?, nanos.ok()?))
}

fn take_while<'a>(rest: &mut &'a str, wanted: impl Fn(char) -> bool) -> &'a str {
    let (taken, after) = rest.split_at(rest.find(|c| !wanted(c)).unwrap_or(rest.len()));
    *rest = after.trim_ascii_start();
    taken
}

/// The months, days and nanoseconds in one of a unit. A bare number is seconds.
pub(crate) fn unit_length(unit: &str) -> Option<(i128, i128, i128)> {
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

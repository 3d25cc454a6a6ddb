//! Dates and times as people spell them.

use std::ops::Range;

use rddql_expr::calendar::{Date, MICROS_PER_DAY, MICROS_PER_SECOND};
use rddql_expr::function::MONTHS;
use rddql_expr::{power_of_ten, zone_offset};

use super::number::{are_digits, eight_digits, word};

pub(super) const NANOS_PER_DAY: i128 = MICROS_PER_DAY as i128 * 1000;

/// A date, perhaps with a time and a zone.
#[derive(Clone, Copy)]
pub(super) struct Moment {
    /// The days since 1970 if the day comes before the month, and if it comes after.
    pub days: [Option<i64>; 2],
    /// Nanoseconds since midnight.
    pub time: Option<i64>,
    /// Nanoseconds ahead of UTC.
    pub zone: Option<i64>,
}

impl Moment {
    /// Reads `2024-01-31`, `31/01/2024`, `1/31/2024`, `31 Jan 2024` or `January 31, 2024`, and what follows it.
    pub fn parse(text: &str) -> Option<Self> {
        let rest = &mut { text };
        let days = |year, month, day| Date::new(year, month, day).map(Date::days);
        let first = Part::take(rest)?;
        let separator = rest.chars().next().filter(|c| "-/. ".contains(*c))?;
        *rest = &rest[1..];
        let second = Part::take(rest)?;
        *rest = rest.strip_prefix(separator).or_else(|| rest.strip_prefix(", "))?;
        let days = match (first, second, Part::take(rest)?) {
            (Part::Year(year), Part::Short(month), Part::Short(day)) if separator != ' ' => [days(year, month, day); 2],
            (Part::Short(a), Part::Short(b), Part::Year(year)) if separator != ' ' => {
                [days(year, b, a), days(year, a, b)]
            }
            (Part::Short(day), Part::Month(month), Part::Year(year))
            | (Part::Month(month), Part::Short(day), Part::Year(year))
            | (Part::Year(year), Part::Month(month), Part::Short(day)) => [days(year, month, day); 2],
            _ => return None,
        };
        if rest.is_empty() {
            return Some(Self { days, time: None, zone: None });
        }
        *rest = rest.strip_prefix([' ', 'T']).or_else(|| rest.strip_prefix(", "))?;
        let time = Some(clock(rest)?);
        let zone = if rest.is_empty() { None } else { Some(zone_offset(rest.trim_ascii_start())? as i64) };
        Some(Self { days, time, zone })
    }

    /// A timestamp that a `dateformat` has read.
    pub fn from_micros(micros: i64) -> Self {
        let time = Some(micros.rem_euclid(MICROS_PER_DAY) * 1000).filter(|nanos| *nanos > 0);
        Self { days: [Some(micros.div_euclid(MICROS_PER_DAY)); 2], time, zone: None }
    }

    /// Nanoseconds since 1970, on the day that `days` says.
    pub fn nanos(self, days: i64) -> i128 {
        i128::from(days) * NANOS_PER_DAY + i128::from(self.time.unwrap_or(0) - self.zone.unwrap_or(0))
    }
}

enum Part {
    Year(i64),
    Short(i64),
    Month(i64),
}

impl Part {
    fn take(rest: &mut &str) -> Option<Self> {
        match digits(rest) {
            Some((year, 4)) => Some(Self::Year(year)),
            Some((number, 1 | 2)) => Some(Self::Short(number)),
            Some(_) => None,
            None => {
                let (name, after) = rest.split_at(rest.bytes().take_while(u8::is_ascii_alphabetic).count());
                *rest = after;
                let is_named =
                    |month: &&str| month.get(..name.len().max(3)).is_some_and(|it| it.eq_ignore_ascii_case(name));
                Some(Self::Month(MONTHS.iter().position(is_named)? as i64 + 1))
            }
        }
    }
}

/// Takes up to nine digits, and gives their value and their count.
fn digits(rest: &mut &str) -> Option<(i64, usize)> {
    let (digits, after) = rest.split_at(rest.bytes().take(9).take_while(u8::is_ascii_digit).count());
    *rest = after;
    Some((digits.parse().ok()?, digits.len()))
}

/// Takes `H:MM`, perhaps with seconds, their fraction, and AM or PM, and gives the nanoseconds since midnight.
fn clock(rest: &mut &str) -> Option<i64> {
    let mut hour = digits(rest).filter(|&(hour, count)| hour < 24 && count <= 2)?.0;
    let mut seconds = 0;
    for unit in [60, 1] {
        match rest.strip_prefix(':') {
            Some(after) => *rest = after,
            None if unit == 1 => break,
            None => return None,
        }
        seconds += unit * digits(rest).filter(|&(value, count)| value < 60 && count == 2)?.0;
    }
    let mut nanos = 0;
    if let Some(after) = rest.strip_prefix('.') {
        *rest = after;
        nanos = digits(rest).map(|(value, count)| value * power_of_ten(9 - count as u8) as i64)?;
    }
    if let Some((half, after)) = rest.trim_ascii_start().split_at_checked(2)
        && let Some(is_pm) = ["AM", "PM"].iter().position(|name| name.eq_ignore_ascii_case(half))
    {
        (hour, *rest) = ((hour <= 12).then_some(hour % 12 + 12 * is_pm as i64)?, after);
    }
    Some((hour * 3600 + seconds) * 1_000_000_000 + nanos)
}

/// A time of day in microseconds. Without seconds it might as well be a score, or minutes and seconds.
pub(super) fn time_of_day(mut text: &str, needs_seconds: bool) -> Option<i64> {
    let has_enough = !needs_seconds || text.matches(':').count() == 2;
    clock(&mut text).filter(|nanos| has_enough && text.is_empty() && nanos % 1000 == 0).map(|nanos| nanos / 1000)
}

/// The usual spelling of a date, `2024-01-31`, in days since 1970. Padding must follow the range.
#[inline(always)]
pub(super) fn plain_date(bytes: &[u8], range: Range<usize>) -> Option<i32> {
    let (head, tail) = (word(bytes, range.start), word(bytes, range.start + 2));
    let (year, month) = (head & 0xffff_ffff, head >> 40 & 0xffff);
    let digits = (year | month << 32 | tail & 0xffff << 48) ^ u64::from_le_bytes(*b"00000000");
    let has_dashes = head & 0xff00_00ff_0000_0000 == u64::from_le_bytes(*b"\0\0\0\0-\0\0-");
    let [century, _, year, _, month, _, day, _] = pairs(digits);
    let (year, month, day) = (100 * u32::from(century) + u32::from(year), u32::from(month), u32::from(day));
    let exists = (month.wrapping_sub(1) < 12)
        && (day.wrapping_sub(1) < 28 || Date::new(year.into(), month.into(), day.into()).is_some());
    // Years that start in March put the leap day last. One era is added to keep the year positive.
    let (year, month) = (year + 400 - u32::from(month <= 2), if month <= 2 { month + 9 } else { month - 3 });
    let days = year * 1461 / 4 - year / 100 + year / 400 + (979 * month + 15) / 32 + day;
    (range.len() == 10 && has_dashes && are_digits(digits) && exists).then_some(days as i32 - 865_566)
}

/// The usual spelling of a timestamp, `2024-01-31 23:59:59` with up to six decimals, in microseconds since 1970.
#[inline(always)]
pub(super) fn plain_timestamp(bytes: &[u8], Range { start, end }: Range<usize>) -> Option<i64> {
    let fraction = match end - start {
        19 => 0,
        len @ 21..=26 if bytes[start + 19] == b'.' => {
            eight_digits(word(bytes, start + 20), len - 20)? as i64 * power_of_ten(26 - len as u8) as i64
        }
        _ => return None,
    };
    let days = plain_date(bytes, start..start + 10)?;
    let digits = word(bytes, start + 11) ^ u64::from_le_bytes(*b"00:00:00");
    let [hour, _, _, minute, _, _, second, _] = pairs(digits).map(i64::from);
    let is_clock = are_digits(digits) && digits & 0x0000_ff00_00ff_0000 == 0 && hour < 24 && minute < 60 && second < 60;
    let micros = i64::from(days) * MICROS_PER_DAY + (hour * 3600 + minute * 60 + second) * MICROS_PER_SECOND + fraction;
    (is_clock && matches!(bytes[start + 10], b' ' | b'T')).then_some(micros)
}

/// Each digit times ten, plus the next.
#[inline(always)]
fn pairs(digits: u64) -> [u8; 8] {
    digits.wrapping_mul(10).wrapping_add(digits >> 8).to_le_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_short_cuts_agree_with_the_long_way() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..100_000 {
            let [month, day, hour, minute] = [14, 33, 26, 62].map(|limit| random.u8(..limit));
            let year = random.u16(..10_000);
            let mut bytes = format!("{year:04}-{month:02}-{day:02} {hour:02}:{minute:02}:07.250{:64}", "").into_bytes();
            bytes[random.usize(..60)] = *random.choice(b"x;0").unwrap();
            let nanos = |len| {
                let moment = Moment::parse(str::from_utf8(&bytes[..len]).unwrap())?;
                Some(moment.nanos(moment.days[0]?))
            };
            assert_eq!(plain_date(&bytes, 0..10).map(|days| i128::from(days) * NANOS_PER_DAY), nanos(10));
            assert_eq!(plain_timestamp(&bytes, 0..23).map(|micros| i128::from(micros) * 1000), nanos(23));
        }
    }
}

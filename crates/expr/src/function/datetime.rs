//! Arithmetic on dates, times and intervals, and the functions that make them. The session's zone is always UTC.

use arrow::datatypes::IntervalMonthDayNano as Span;

use super::Signature::{Derived, Fixed};
use super::arithmetic::exactly;
use super::rows::with_settings;
use super::{Args, Scalar, Signature};
use crate::Type::{Date, Float64, Int64, Interval, Text, Time, Timestamp, TimestampTz};
use crate::calendar::{self, MICROS_PER_DAY, MICROS_PER_HOUR, MICROS_PER_MINUTE, MICROS_PER_SECOND, Zone};
use crate::exact::Operator;
use crate::{Column, Error, Expr, Result, Type};

const NANOS_PER_DAY: i64 = MICROS_PER_DAY * 1000;
const INTERVALS: Signature = Fixed(&[Interval, Interval], &Interval);

pub(super) static FUNCTIONS: &[Scalar] = &[
    checked("+", Fixed(&[Date, Int64], &Date), |args| on_days(args, Operator::Add)).doc("date, days", "Adds days."),
    checked("+", Fixed(&[Int64, Date], &Date), |args| on_days(args, Operator::Add)),
    Scalar::new("-", Fixed(&[Date, Date], &Int64), |args| on_days(args, Operator::Subtract))
        .doc("date, date", "The days between two dates."),
    checked("-", Fixed(&[Date, Int64], &Date), |args| on_days(args, Operator::Subtract)),
    checked("+", Fixed(&[Timestamp, Interval], &Timestamp), |args| shift(args, 0, 1)).doc(
        "timestamp, interval",
        "Adds the months, stopping at the end of a shorter month, then the days and the time. `-` subtracts.",
    ),
    checked("+", Fixed(&[Interval, Timestamp], &Timestamp), |args| shift(args, 1, 1)),
    checked("-", Fixed(&[Timestamp, Timestamp], &Interval), difference)
        .doc("timestamp, timestamp", "The days and time between."),
    checked("-", Fixed(&[Timestamp, Interval], &Timestamp), |args| shift(args, 0, -1)),
    checked("+", Fixed(&[TimestampTz, Interval], &TimestampTz), |args| shift(args, 0, 1)),
    checked("+", Fixed(&[Interval, TimestampTz], &TimestampTz), |args| shift(args, 1, 1)),
    checked("-", Fixed(&[TimestampTz, Interval], &TimestampTz), |args| shift(args, 0, -1)),
    checked("+", Fixed(&[Date, Time], &Timestamp), |args| at_time(args, 0)).doc("date, time", "That time of that day."),
    checked("+", Fixed(&[Time, Date], &Timestamp), |args| at_time(args, 1)),
    Scalar::new("+", Fixed(&[Time, Interval], &Time), |args| turn(args, 0, 1))
        .doc("time, interval", "Wraps around midnight."),
    Scalar::new("+", Fixed(&[Interval, Time], &Time), |args| turn(args, 1, 1)),
    Scalar::new("-", Fixed(&[Time, Interval], &Time), |args| turn(args, 0, -1)),
    checked("-", Fixed(&[Time, Time], &Interval), difference),
    checked("+", INTERVALS, |args| combine(args, 1))
        .doc("interval, interval", "Adds months, days and time separately."),
    checked("-", INTERVALS, |args| combine(args, -1)),
    Scalar::rewritten("-", Fixed(&[Interval], &Interval), |args| {
        Expr::call("*", [args, vec![Expr::bigint(-1)]].concat())
    }),
    checked("*", Fixed(&[Interval, Int64], &Interval), multiply)
        .doc("interval, factor", "Scales an interval. `/` divides it."),
    checked("*", Fixed(&[Interval, Float64], &Interval), |args| stretch(args, |part, factor| part * factor)),
    Scalar::rewritten("*", Fixed(&[Float64, Interval], &Interval), |args| {
        Expr::call("*", args.into_iter().rev().collect())
    }),
    checked("/", Fixed(&[Interval, Float64], &Interval), |args| stretch(args, |part, divisor| part / divisor)),
    Scalar::rewritten("date_add", Derived(super::as_given::<2>), |args| Expr::call("+", args))
        .doc("timestamp, interval", "The same as `+`."),
    checked("age", Fixed(&[Timestamp, Timestamp], &Interval), age)
        .doc("later, earlier", "The difference in months, days and time."),
    checked("make_date", Fixed(&[Int64, Int64, Int64], &Date), |args| make(args, Some(0), None))
        .doc("year, month, day", "That date."),
    checked("make_time", Fixed(&[Int64, Int64, Float64], &Time), |args| make(args, None, Some(0)))
        .doc("hour, minute, seconds", "That time of day."),
    checked("make_timestamp", Fixed(&[Int64, Int64, Int64, Int64, Int64, Float64], &Timestamp), |args| {
        make(args, Some(0), Some(3))
    })
    .doc("year, month, day, hour, minute, seconds", "That timestamp. One argument is microseconds since 1970."),
    Scalar::new("make_timestamp", Fixed(&[Int64], &Timestamp), |args| Ok(args.columns[0].clone())),
    checked("epoch_ms", Fixed(&[Int64], &Timestamp), |args| {
        exactly(args, Operator::Multiply, &args.columns[0], &crate::exact::constant(1000, args.rows))
    })
    .doc("milliseconds", "The timestamp so long after 1970."),
    checked("to_timestamp", Fixed(&[Float64], &TimestampTz), |args| {
        let seconds = args.floats(0);
        args.checked(|row| whole(seconds[row] * 1e6))
    })
    .doc("seconds", "The instant so long after 1970."),
    counted("to_millennia", |args| times(args, Span::new(12_000, 0, 0))),
    counted("to_centuries", |args| times(args, Span::new(1200, 0, 0))),
    counted("to_decades", |args| times(args, Span::new(120, 0, 0))),
    counted("to_years", |args| times(args, Span::new(12, 0, 0))),
    counted("to_quarters", |args| times(args, Span::new(3, 0, 0))),
    counted("to_months", |args| times(args, Span::new(1, 0, 0))),
    counted("to_weeks", |args| times(args, Span::new(0, 7, 0))),
    counted("to_days", |args| times(args, Span::new(0, 1, 0))),
    counted("to_hours", |args| times(args, micros(MICROS_PER_HOUR))),
    counted("to_minutes", |args| times(args, micros(MICROS_PER_MINUTE))),
    counted("to_seconds", |args| times(args, micros(MICROS_PER_SECOND))),
    checked("to_seconds", Fixed(&[Float64], &Interval), |args| fractional(args, 1e6)),
    counted("to_milliseconds", |args| times(args, micros(1000))),
    checked("to_milliseconds", Fixed(&[Float64], &Interval), |args| fractional(args, 1e3)),
    counted("to_microseconds", |args| times(args, micros(1))),
    Scalar::prepared("timezone", Fixed(&[Text, Timestamp], &TimestampTz), |_| {
        with_settings([0], zone, |args, zone| rezone(args, zone, Zone::to_utc))
    })
    .fallible()
    .doc("zone, timestamp", "`AT TIME ZONE`: the instant of a zone's local time, or the local time of an instant."),
    Scalar::prepared("timezone", Fixed(&[Text, TimestampTz], &Timestamp), |_| {
        with_settings([0], zone, |args, zone| rezone(args, zone, Zone::to_local))
    })
    .fallible(),
    clock("now", |mut now| Ok(now.remove(0)))
        .aliases(&["current_timestamp", "get_current_timestamp", "transaction_timestamp"])
        .doc("", "When the statement started."),
    clock("localtimestamp", |mut now| now.remove(0).cast(&Timestamp))
        .aliases(&["current_localtimestamp"])
        .doc("", "The same without a zone."),
    clock("current_date", |mut now| now.remove(0).cast(&Date)).aliases(&["today"]).doc("", "The date of `now()`."),
    clock("current_time", |mut now| now.remove(0).cast(&Time))
        .aliases(&["localtime", "get_current_time", "current_localtime"])
        .doc("", "The time of `now()`."),
];

const fn checked(name: &'static str, signature: Signature, kernel: fn(&Args) -> Result<Column>) -> Scalar {
    Scalar::new(name, signature, kernel).fallible()
}

const fn counted(name: &'static str, kernel: fn(&Args) -> Result<Column>) -> Scalar {
    checked(name, Fixed(&[Int64], &Interval), kernel).doc("n", "An interval of so many.")
}

const fn clock(name: &'static str, of_now: fn(Vec<Expr>) -> Result<Expr>) -> Scalar {
    Scalar { reads_clock: true, ..Scalar::rewritten(name, Fixed(&[TimestampTz], &Type::Null), of_now) }
}

fn on_days(args: &Args, op: Operator) -> Result<Column> {
    exactly(args, op, &args.columns[0], &args.columns[1])
}

fn whole(float: f64) -> Option<i64> {
    (float.abs() < i64::MAX as f64).then(|| float.round_ties_even() as i64)
}

#[inline]
pub(super) fn scaled(interval: Span, factor: i64) -> Option<Span> {
    let part = |part: i32| i64::from(part).checked_mul(factor)?.try_into().ok();
    Some(Span::new(part(interval.months)?, part(interval.days)?, interval.nanoseconds.checked_mul(factor)?))
}

fn shift(args: &Args, timestamp_arg: usize, sign: i64) -> Result<Column> {
    if let constant @ Column::Constant { .. } = &args.columns[1 - timestamp_arg]
        && let Some(Span { months: 0, days, nanoseconds }) = scaled(constant.slice(0, 1).intervals()[0], sign)
    {
        let micros = i128::from(days) * i128::from(MICROS_PER_DAY) + i128::from(nanoseconds / 1000);
        return exactly(args, Operator::Add, &args.columns[timestamp_arg], &crate::exact::constant(micros, args.rows));
    }
    let (timestamps, intervals) = (args.ints(timestamp_arg), args.intervals(1 - timestamp_arg));
    args.checked(|row| calendar::add_interval(timestamps[row], scaled(intervals[row], sign)?))
}

fn at_time(args: &Args, date_arg: usize) -> Result<Column> {
    let (days, times) = (args.ints(date_arg), args.ints(1 - date_arg));
    args.checked(|row| days[row].checked_mul(MICROS_PER_DAY)?.checked_add(times[row]))
}

fn turn(args: &Args, time_arg: usize, sign: i64) -> Result<Column> {
    let (times, intervals) = (args.ints(time_arg), args.intervals(1 - time_arg));
    args.map(|row| Ok((times[row] + intervals[row].nanoseconds / 1000 * sign).rem_euclid(MICROS_PER_DAY)))
}

fn difference(args: &Args) -> Result<Column> {
    let (ends, starts) = (args.ints(0), args.ints(1));
    args.checked(|row| {
        let micros = ends[row].checked_sub(starts[row])?;
        Some(Span::new(0, (micros / MICROS_PER_DAY) as i32, micros % MICROS_PER_DAY * 1000))
    })
}

fn combine(args: &Args, sign: i64) -> Result<Column> {
    let (left, right) = (args.intervals(0), args.intervals(1));
    args.checked(|row| left[row].checked_add(scaled(right[row], sign)?))
}

fn multiply(args: &Args) -> Result<Column> {
    let (intervals, factors) = (args.intervals(0), args.ints(1));
    args.checked(|row| scaled(intervals[row], factors[row]))
}

/// A fraction of a month becomes days, at 30 to the month, and a fraction of a day becomes time.
fn stretch(args: &Args, apply: impl Fn(f64, f64) -> f64) -> Result<Column> {
    let (intervals, factors) = (args.intervals(0), args.floats(1));
    args.checked(|row| {
        let Span { months, days, nanoseconds } = intervals[row];
        let (months, days) = (apply(months.into(), factors[row]), apply(days.into(), factors[row]));
        let spare = whole((months.fract() * 30.0 + days.fract()) * MICROS_PER_DAY as f64)?;
        let micros = whole(apply((nanoseconds / 1000) as f64, factors[row]))?.checked_add(spare % MICROS_PER_DAY)?;
        let days = whole(days.trunc())?.checked_add(spare / MICROS_PER_DAY)?;
        Some(Span::new(whole(months.trunc())?.try_into().ok()?, days.try_into().ok()?, micros.checked_mul(1000)?))
    })
}

fn age(args: &Args) -> Result<Column> {
    let (ends, starts) = (args.ints(0), args.ints(1));
    args.checked(|row| {
        let split = |micros: i64| {
            (calendar::Date::from_days(micros.div_euclid(MICROS_PER_DAY)), micros.rem_euclid(MICROS_PER_DAY))
        };
        let ((end, end_time), (start, start_time)) =
            (split(ends[row].max(starts[row])), split(ends[row].min(starts[row])));
        let days = end.day - start.day - i64::from(end_time < start_time);
        let months = end.months() - start.months() - i64::from(days < 0);
        let days = if days < 0 { days + start.days_in_month() } else { days };
        let age = Span::new(months as i32, days as i32, ((end_time - start_time) * 1000).rem_euclid(NANOS_PER_DAY));
        scaled(age, if ends[row] < starts[row] { -1 } else { 1 })
    })
}

/// From three arguments for a date, three for a time, or both, starting at these places.
fn make(args: &Args, date: Option<usize>, time: Option<usize>) -> Result<Column> {
    let date = date.map(|at| [0, 1, 2].map(|part| args.ints(at + part)));
    let time = time.map(|at| (args.ints(at), args.ints(at + 1), args.floats(at + 2)));
    let value = |row: usize| {
        let days = date.as_ref().map_or(Some(0), |[years, months, days]| {
            Some(calendar::Date::new(years[row], months[row], days[row])?.days())
        })?;
        let Some((hours, minutes, seconds)) = &time else { return Some(days) };
        ((0..=24).contains(&hours[row]) && (0..60).contains(&minutes[row]) && (0.0..=60.0).contains(&seconds[row]))
            .then_some(())?;
        let micros = hours[row] * MICROS_PER_HOUR + minutes[row] * MICROS_PER_MINUTE + whole(seconds[row] * 1e6)?;
        days.checked_mul(MICROS_PER_DAY)?.checked_add(Some(micros).filter(|micros| *micros <= MICROS_PER_DAY)?)
    };
    args.map(|row| value(row).ok_or_else(|| args.failure(row, |call| format!("{call} is not a {}", args.call.ty))))
}

fn micros(count: i64) -> Span {
    Span::new(0, 0, count * 1000)
}

fn times(args: &Args, unit: Span) -> Result<Column> {
    let counts = args.ints(0);
    args.checked(|row| scaled(unit, counts[row]))
}

fn fractional(args: &Args, unit: f64) -> Result<Column> {
    let counts = args.floats(0);
    args.checked(|row| scaled(micros(1), whole(counts[row] * unit)?))
}

fn zone([name]: [&str; 1]) -> Result<Zone> {
    Zone::named(name).ok_or_else(|| Error::data(format_args!("unknown time zone '{name}'")))
}

fn rezone(args: &Args, zone: &Zone, convert: impl Fn(&Zone, i64) -> Option<i64>) -> Result<Column> {
    let timestamps = args.ints(1);
    args.checked(|row| convert(zone, timestamps[row]))
}

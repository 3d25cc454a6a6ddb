//! Arithmetic on dates, timestamps and intervals, and their parts.

use arrow::datatypes::IntervalMonthDayNano as Span;

use super::Signature::{Derived, Fixed};
use super::arithmetic::{exactly, overflow};
use super::{Args, Scalar, Signature};
use crate::Type::{Date, Int64, Interval, Timestamp, TimestampTz};
use crate::calendar::{self, MICROS_PER_DAY, MICROS_PER_HOUR, MICROS_PER_MINUTE, MICROS_PER_SECOND};
use crate::exact::Operator;
use crate::{Column, Expr, Result, Type, simd, vectorised};

const PART: Signature = Derived(part_types);
const TO_INTERVAL: Signature = Fixed(&[Int64], &Interval);

pub(super) static FUNCTIONS: &[Scalar] = &[
    Scalar::new("+", Fixed(&[Date, Int64], &Date), |args| on_days(args, Operator::Add))
        .fallible()
        .doc("a, b", "Adds days."),
    Scalar::new("+", Fixed(&[Int64, Date], &Date), |args| on_days(args, Operator::Add)).fallible(),
    Scalar::new("-", Fixed(&[Date, Date], &Int64), |args| on_days(args, Operator::Subtract))
        .doc("a, b", "The days between two dates."),
    Scalar::new("-", Fixed(&[Date, Int64], &Date), |args| on_days(args, Operator::Subtract)).fallible(),
    Scalar::new("+", Fixed(&[Timestamp, Interval], &Timestamp), |args| shift(args, 0, 1))
        .fallible()
        .doc("a, b", "Adds an interval's months, stopping at the end of a shorter month, then its days and time."),
    Scalar::new("+", Fixed(&[Interval, Timestamp], &Timestamp), |args| shift(args, 1, 1)).fallible(),
    Scalar::new("-", Fixed(&[Timestamp, Interval], &Timestamp), |args| shift(args, 0, -1)).fallible(),
    Scalar::new("+", Fixed(&[TimestampTz, Interval], &TimestampTz), |args| shift(args, 0, 1)).fallible(),
    Scalar::new("-", Fixed(&[TimestampTz, Interval], &TimestampTz), |args| shift(args, 0, -1)).fallible(),
    Scalar::new("year", PART, |args| of_date(args, |date| date.year)).doc("a, b", "The year."),
    Scalar::new("quarter", PART, |args| of_date(args, |date| (date.month + 2) / 3))
        .doc("a, b", "The quarter, from 1 to 4."),
    Scalar::new("month", PART, |args| of_date(args, |date| date.month)).doc("a, b", "The month, from 1 to 12."),
    Scalar::new("day", PART, |args| of_date(args, |date| date.day)).doc("a, b", "The day of the month."),
    Scalar::new("hour", PART, |args| of_time(args, MICROS_PER_HOUR, 24)).doc("a, b", "The hour, from 0 to 23."),
    Scalar::new("minute", PART, |args| of_time(args, MICROS_PER_MINUTE, 60)).doc("a, b", "The minute of the hour."),
    Scalar::new("second", PART, |args| of_time(args, MICROS_PER_SECOND, 60))
        .doc("a, b", "The whole seconds of the minute."),
    Scalar::new("to_years", TO_INTERVAL, |args| times(args, Span::new(12, 0, 0)))
        .fallible()
        .doc("a, b", "So many years."),
    Scalar::new("to_months", TO_INTERVAL, |args| times(args, Span::new(1, 0, 0)))
        .fallible()
        .doc("a, b", "So many months."),
    Scalar::new("to_days", TO_INTERVAL, |args| times(args, Span::new(0, 1, 0))).fallible().doc("a, b", "So many days."),
    Scalar::new("to_hours", TO_INTERVAL, |args| times(args, micros(MICROS_PER_HOUR)))
        .fallible()
        .doc("a, b", "So many hours."),
    Scalar::new("to_minutes", TO_INTERVAL, |args| times(args, micros(MICROS_PER_MINUTE)))
        .fallible()
        .doc("a, b", "So many minutes."),
    Scalar::new("to_seconds", TO_INTERVAL, |args| times(args, micros(MICROS_PER_SECOND)))
        .fallible()
        .doc("a, b", "So many seconds."),
];

/// A date stays one, which spares a cast that could fail.
fn part_types(args: &[Expr]) -> Option<(Vec<Type>, Type)> {
    match args.first()? {
        arg if arg.ty() == Date => Some((vec![Date], Int64)),
        arg => arg.conversion_cost(&Timestamp).map(|_| (vec![Timestamp], Int64)),
    }
}

fn on_days(args: &Args, op: Operator) -> Result<Column> {
    exactly(args, op, &args.columns[0], &args.columns[1])
}

fn scaled(interval: Span, factor: i64) -> Option<Span> {
    let part = |part: i32| i64::from(part).checked_mul(factor)?.try_into().ok();
    Some(Span::new(part(interval.months)?, part(interval.days)?, interval.nanoseconds.checked_mul(factor)?))
}

fn shift(args: &Args, timestamp_arg: usize, sign: i64) -> Result<Column> {
    let (timestamps, intervals) = (args.ints(timestamp_arg), args.intervals(1 - timestamp_arg));
    args.map(|row| {
        let moved = scaled(intervals[row], sign).and_then(|interval| calendar::add_interval(timestamps[row], interval));
        moved.ok_or_else(|| overflow(args, row))
    })
}

fn micros(count: i64) -> Span {
    Span::new(0, 0, count * 1000)
}

fn times(args: &Args, unit: Span) -> Result<Column> {
    let counts = args.ints(0);
    args.map(|row| scaled(unit, counts[row]).ok_or_else(|| overflow(args, row)))
}

fn of_date(args: &Args, part: impl Fn(calendar::Date) -> i64) -> Result<Column> {
    let mut days = args.ints(0);
    if args.call.args[0].ty() != Date {
        days = simd::map(&days, |micros| micros.div_euclid(MICROS_PER_DAY)).into();
    }
    // The value under a NULL may be beyond any date.
    let parts = vectorised!(simd::map(&days, |days| part(calendar::Date::from_days((days as i32).into())) as i32));
    Ok(Column::from_ints(parts, args.nulls()))
}

fn of_time(args: &Args, unit: i64, per_next_unit: i64) -> Result<Column> {
    let is_date = args.call.args[0].ty() == Date;
    let part = |micros: i64| if is_date { 0 } else { micros.div_euclid(unit).rem_euclid(per_next_unit) };
    Ok(Column::from_ints(simd::map(&args.ints(0), part), args.nulls()))
}

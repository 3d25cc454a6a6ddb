//! The parts of dates, times and intervals, and rounding and counting in units of time.

use arrow::datatypes::IntervalMonthDayNano as Span;

use super::Signature::{Derived, Fixed, Optional};
use super::rows::{known_text, with_settings};
use super::{Args, Call, Scalar, Signature, Types};
use crate::Type::{self, Float64, Int64, Interval, Text, Time, Timestamp, TimestampNs, TimestampTz};
use crate::calendar::{Date, MICROS_PER_DAY, MICROS_PER_HOUR, MICROS_PER_MINUTE, MICROS_PER_SECOND, iso_week, weekday};
use crate::cast::parse::unit_length;
use crate::{Column, Error, Expr, Result, simd, vectorised};

pub const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
pub(super) const WEEKDAYS: [&str; 7] = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];

const OF_DAY: Signature = Derived(|args| part_types(args, &[], Int64));
const OF_SPAN: Signature = Derived(|args| part_types(args, &[Interval], Int64));
const OF_CLOCK: Signature = Derived(|args| part_types(args, &[Interval, Time], Int64));
const NAME: Signature = Derived(|args| part_types(args, &[], Text));
const BETWEEN: Signature = Derived(|args| match args {
    [_, start, end] if start.ty() == Time && end.ty() == Time => Some((vec![Text, Time, Time], Int64)),
    _ => Fixed(&[Text, Timestamp, Timestamp], &Int64).accept(args),
});

/// The functions that `date_part` stands for.
pub(super) static PARTS: &[Scalar] = &[
    Scalar::new("year", OF_SPAN, |args| of_span(args, |date| date.year, |span| span.months / 12)).doc("x", "The year."),
    Scalar::new("quarter", OF_SPAN, |args| of_span(args, |date| (date.month + 2) / 3, |span| span.months % 12 / 3 + 1))
        .doc("x", "The quarter, from 1 to 4."),
    Scalar::new("month", OF_SPAN, |args| of_span(args, |date| date.month, |span| span.months % 12))
        .doc("x", "The month, from 1 to 12."),
    Scalar::new("day", OF_SPAN, |args| of_span(args, |date| date.day, |span| span.days))
        .aliases(&["dayofmonth"])
        .doc("x", "The day of the month."),
    Scalar::new("decade", OF_SPAN, |args| of_span(args, |date| date.year / 10, |span| span.months / 120))
        .doc("x", "The year over ten."),
    Scalar::new("century", OF_SPAN, |args| of_span(args, |date| ordinal(date.year, 100), |span| span.months / 1200))
        .doc("x", "The century; the 21st starts in 2001."),
    Scalar::new("millennium", OF_SPAN, |args| {
        of_span(args, |date| ordinal(date.year, 1000), |span| span.months / 12_000)
    })
    .doc("x", "The millennium."),
    Scalar::new("era", OF_DAY, |args| of_day(args, |days| (Date::from_days(days).year > 0).into()))
        .doc("x", "1 for AD, 0 for BC."),
    Scalar::new("dayofweek", OF_DAY, |args| of_day(args, |days| weekday(days + 1)))
        .aliases(&["weekday", "dow"])
        .doc("x", "From 0 for Sunday to 6."),
    Scalar::new("isodow", OF_DAY, |args| of_day(args, |days| weekday(days) + 1)).doc("x", "From 1 for Monday to 7."),
    Scalar::new("dayofyear", OF_DAY, |args| of_day(args, |days| Date::from_days(days).day_of_year()))
        .aliases(&["doy"])
        .doc("x", "From 1 to 366."),
    Scalar::new("week", OF_DAY, |args| of_day(args, |days| iso_week(days).1))
        .aliases(&["weekofyear"])
        .doc("x", "The ISO week."),
    Scalar::new("isoyear", OF_DAY, |args| of_day(args, |days| iso_week(days).0)).doc("x", "The year of the ISO week."),
    Scalar::new("yearweek", OF_DAY, |args| of_day(args, |days| iso_week(days).0 * 100 + iso_week(days).1))
        .doc("x", "Both, as in 202409."),
    Scalar::new("hour", OF_CLOCK, |args| of_clock(args, |micros| micros / MICROS_PER_HOUR)).doc("x", "The hour."),
    Scalar::new("minute", OF_CLOCK, |args| of_clock(args, |micros| micros / MICROS_PER_MINUTE % 60))
        .doc("x", "The minute of the hour."),
    Scalar::new("second", OF_CLOCK, |args| of_clock(args, |micros| micros / MICROS_PER_SECOND % 60))
        .doc("x", "The whole seconds of the minute."),
    Scalar::new("millisecond", OF_CLOCK, |args| of_clock(args, |micros| micros % MICROS_PER_MINUTE / 1000))
        .doc("x", "The milliseconds of the minute."),
    Scalar::new("microsecond", OF_CLOCK, |args| of_clock(args, |micros| micros % MICROS_PER_MINUTE))
        .doc("x", "The microseconds of the minute."),
    Scalar::new("epoch", Derived(|args| part_types(args, &[Interval, Time], Float64)), |args| {
        seconds(args, |seconds| seconds)
    })
    .doc("x", "The seconds since 1970, or in an interval."),
    Scalar::new("julian", Derived(|args| part_types(args, &[], Float64)), |args| {
        seconds(args, |seconds| seconds / 86_400.0 + 2_440_588.0)
    })
    .doc("x", "The Julian day, which starts at midnight."),
];

pub(super) static FUNCTIONS: &[Scalar] = &[
    Scalar::rewritten("date_part", Derived(super::as_given::<2>), date_part)
        .aliases(&["datepart"])
        .doc("part, x", "The function above that a constant names; also `EXTRACT(part FROM x)`."),
    Scalar::new("epoch_ms", OF_CLOCK, |args| since_1970(args, 1_000_000))
        .fallible()
        .doc("x", "The milliseconds since 1970."),
    Scalar::new("epoch_us", OF_CLOCK, |args| since_1970(args, 1000))
        .fallible()
        .doc("x", "The microseconds since 1970."),
    Scalar::new("epoch_ns", Derived(|args| part_types(args, &[Interval, Time, TimestampNs], Int64)), |args| {
        since_1970(args, 1)
    })
    .fallible()
    .doc("x", "The nanoseconds since 1970."),
    Scalar::new("dayname", NAME, |args| named(args, &WEEKDAYS, weekday)).doc("x", "The weekday, in English."),
    Scalar::new("monthname", NAME, |args| named(args, &MONTHS, |days| Date::from_days(days).month - 1))
        .doc("x", "The month, in English."),
    Scalar::new("last_day", Derived(|args| part_types(args, &[], Type::Date)), |args| {
        of_day(args, |days| days + Date::from_days(days).days_in_month() - Date::from_days(days).day)
    })
    .doc("x", "The last day of the month."),
    Scalar::new("days_in_month", OF_DAY, |args| of_day(args, |days| Date::from_days(days).days_in_month()))
        .doc("x", "The length of the month."),
    Scalar::rewritten("date", Derived(super::as_given::<1>), |mut args| args.remove(0).cast(&Type::Date))
        .doc("x", "A cast to `DATE`."),
    Scalar::prepared("date_trunc", Fixed(&[Text, Timestamp], &Timestamp), |_| with_settings([0], Unit::new, truncate))
        .fails_if(may_be_no_unit)
        .aliases(&["datetrunc"])
        .doc("unit, x", "The start of the year, month, week, hour or other unit. Weeks start on Monday."),
    Scalar::prepared("date_trunc", Fixed(&[Text, TimestampTz], &TimestampTz), |_| {
        with_settings([0], Unit::new, truncate)
    })
    .fails_if(may_be_no_unit),
    Scalar::prepared("date_diff", BETWEEN, |_| with_settings([0], Unit::new, boundaries))
        .fallible()
        .aliases(&["datediff"])
        .doc("unit, start, end", "The boundaries of the unit that lie between; for weeks, the days over seven."),
    Scalar::prepared("date_sub", BETWEEN, |_| with_settings([0], Unit::new, whole_units))
        .fallible()
        .aliases(&["datesub"])
        .doc("unit, start, end", "The whole units that lie between."),
    Scalar::new("time_bucket", Optional(&[Interval, Timestamp, Timestamp], 2, &Timestamp), bucket).fallible().doc(
        "width, x[, origin]",
        "The start of the bucket. Buckets start from Monday 2000-01-03, or January 2000 for months.",
    ),
    Scalar::new("time_bucket", Optional(&[Interval, TimestampTz, TimestampTz], 2, &TimestampTz), bucket).fallible(),
    Scalar::rewritten("time_bucket", Optional(&[Interval, Type::Date, Type::Date], 2, &Type::Date), |mut args| {
        args[1] = args[1].clone().cast(&Timestamp)?;
        Expr::call("time_bucket", args)?.cast(&Type::Date)
    }),
    Scalar::rewritten(
        "time_bucket",
        Derived(|args| super::as_given::<3>(args).filter(|_| args[2].ty() == Interval)),
        |args| {
            let earlier = Expr::call("-", args[1..].to_vec())?;
            let start =
                Expr::call("+", vec![Expr::call("time_bucket", vec![args[0].clone(), earlier])?, args[2].clone()])?;
            if args[1].ty() == Type::Date { start.cast(&Type::Date) } else { Ok(start) }
        },
    )
    .doc("width, x, offset", "The same, with the buckets moved by an interval."),
];

/// A date, or one of `others`, stays what it is, which spares a cast that could fail.
fn part_types(args: &[Expr], others: &[Type], result: Type) -> Types {
    match args.first()?.ty() {
        ty if matches!(ty, Type::Date | TimestampTz) || others.contains(&ty) => Some((vec![ty], result)),
        _ => args[0].conversion_cost(&Timestamp).map(|_| (vec![Timestamp], result)),
    }
}

fn date_part(mut args: Vec<Expr>) -> Result<Expr> {
    let part = known_text(&args.remove(0))
        .ok_or_else(|| Error::unsupported("a date part that is not constant text"))?
        .to_lowercase();
    let length = unit_length(&part).filter(|_| !part.is_empty());
    let is_meant = |entry: &&Scalar| {
        entry.name == part
            || entry.aliases.contains(&part.as_str())
            || length.is_some() && unit_length(entry.name) == length
    };
    let entry =
        PARTS.iter().find(is_meant).ok_or_else(|| Error::invalid(format_args!("unknown date part \"{part}\"")))?;
    Expr::call(entry.name, args)
}

/// The century or millennium. There is no zeroth.
fn ordinal(year: i64, length: i64) -> i64 {
    if year > 0 { (year - 1) / length + 1 } else { year / length - 1 }
}

#[inline(always)]
fn by_day(args: &Args, part: impl Fn(i64) -> i64) -> Vec<i32> {
    let mut days = args.ints(0);
    if args.ty(0) != Type::Date {
        days = simd::map(&days, |micros| micros.div_euclid(MICROS_PER_DAY)).into();
    }
    // A batch usually spans fewer days than it has rows, and then each is worked out once.
    let (first, last) = simd::range(&days).into_inner();
    // The value under a NULL may be beyond any date.
    let parts = |days: &[i64]| vectorised!(simd::map(days, |days| part((days as i32).into()) as i32));
    if last.abs_diff(first) < days.len() as u64 / 2 {
        return simd::gather(
            &parts(&(first..=last).collect::<Vec<_>>()),
            &simd::map(&days, |days| (days - first) as u32),
        );
    }
    parts(&days)
}

fn of_day(args: &Args, part: impl Fn(i64) -> i64) -> Result<Column> {
    Ok(Column::from_ints(by_day(args, part), args.nulls()))
}

fn of_span(args: &Args, of_date: impl Fn(Date) -> i64, of_interval: fn(Span) -> i32) -> Result<Column> {
    if args.ty(0) == Interval {
        return Ok(Column::from_ints(simd::map(&args.intervals(0), of_interval), args.nulls()));
    }
    of_day(args, |days| of_date(Date::from_days(days)))
}

fn of_clock(args: &Args, part: impl Fn(i64) -> i64) -> Result<Column> {
    let parts = match args.ty(0) {
        Type::Date => vec![0; args.rows],
        Interval => simd::map(&args.intervals(0), |span| part(span.nanoseconds / 1000)),
        Time => simd::map(&args.ints(0), part),
        _ => simd::map(&args.ints(0), |micros| part(micros.rem_euclid(MICROS_PER_DAY))),
    };
    Ok(Column::from_ints(parts, args.nulls()))
}

fn named(args: &Args, names: &[&str], index: impl Fn(i64) -> i64) -> Result<Column> {
    let codes =
        arrow::array::UInt32Array::new(simd::map(&by_day(args, index), |index| index as u32).into(), args.nulls());
    Ok(Column::from_array(arrow::array::StringViewArray::from_iter_values(names)).take(&codes))
}

fn seconds(args: &Args, then: impl Fn(f64) -> f64) -> Result<Column> {
    let seconds = match args.ty(0) {
        Type::Date => simd::map(&args.ints(0), |days| then(days as f64 * 86_400.0)),
        Interval => simd::map(&args.intervals(0), |Span { months, days, nanoseconds }| {
            let days = f64::from(months / 12) * 365.25 + f64::from(months % 12 * 30) + f64::from(days);
            days * 86_400.0 + nanoseconds as f64 / 1e9
        }),
        _ => simd::map(&args.ints(0), |micros| then(micros as f64 / 1e6)),
    };
    Ok(Column::from_floats(seconds, args.nulls()))
}

/// In a unit of so many nanoseconds.
#[inline(always)]
fn since_1970(args: &Args, unit: i64) -> Result<Column> {
    let ticks = args.columns[0].ranks().expect("times have ranks");
    let tick = match args.ty(0) {
        Type::Date => MICROS_PER_DAY * 1000,
        Interval | TimestampNs => 1,
        _ => 1000,
    };
    if tick >= unit {
        args.exact(|row| Some(ticks.get(row) * i128::from(tick / unit)))
    } else {
        args.exact(|row| Some(crate::exact::divide(ticks.get(row), (unit / tick).into()).0))
    }
}

#[derive(Clone, Copy)]
enum Unit {
    Months(i64),
    Week,
    Micros(i64),
}

impl Unit {
    fn new([name]: [&str; 1]) -> Result<Self> {
        match unit_length(&name.to_lowercase()).filter(|_| !name.is_empty()) {
            Some((months @ 1.., ..)) => Ok(Self::Months(months as i64)),
            Some((_, 7, _)) => Ok(Self::Week),
            Some((_, days, nanos)) => Ok(Self::Micros(days as i64 * MICROS_PER_DAY + nanos as i64 / 1000)),
            None => Err(Error::data(format_args!("unknown unit of time '{name}'"))),
        }
    }
}

fn may_be_no_unit(call: &Call) -> bool {
    known_text(&call.args[0]).is_none_or(|name| Unit::new([&name]).is_err())
}

#[inline(always)]
fn date_of(micros: i64) -> Date {
    Date::from_days(micros.div_euclid(MICROS_PER_DAY))
}

/// The first day of a month, counted as [`Date::months`] does.
#[inline(always)]
fn month_start(months: i64) -> i64 {
    Date { year: months.div_euclid(12), month: months.rem_euclid(12) + 1, day: 1 }.days()
}

fn truncate(args: &Args, unit: &mut Unit) -> Result<Column> {
    let operand = Args {
        call: &Call { args: args.call.args[1..].to_vec(), ..args.call.clone() },
        columns: &args.columns[1..],
        ..*args
    };
    let days = match *unit {
        Unit::Months(length) => {
            by_day(&operand, |days| month_start(Date::from_days(days).months().div_euclid(length) * length))
        }
        Unit::Week => by_day(&operand, |days| days - weekday(days)),
        Unit::Micros(length) => {
            let timestamps = args.ints(1);
            return args.checked(|row| timestamps[row].checked_sub(timestamps[row].rem_euclid(length)));
        }
    };
    args.checked(|row| i64::from(days[row]).checked_mul(MICROS_PER_DAY))
}

fn boundaries(args: &Args, unit: &mut Unit) -> Result<Column> {
    let (starts, ends) = (args.ints(1), args.ints(2));
    let passed = |row: usize, length: i64| ends[row].div_euclid(length).checked_sub(starts[row].div_euclid(length));
    match *unit {
        Unit::Months(length) => args.map(|row| {
            Ok(date_of(ends[row]).months().div_euclid(length) - date_of(starts[row]).months().div_euclid(length))
        }),
        Unit::Week => args.checked(|row| Some(passed(row, MICROS_PER_DAY)? / 7)),
        Unit::Micros(MICROS_PER_DAY) => args.checked(|row| passed(row, MICROS_PER_DAY)),
        Unit::Micros(length) => args.checked(|row| passed(row, length)),
    }
}

fn whole_units(args: &Args, unit: &mut Unit) -> Result<Column> {
    let (starts, ends) = (args.ints(1), args.ints(2));
    args.checked(|row| match *unit {
        Unit::Months(length) => {
            let (start, end) = (starts[row].min(ends[row]), starts[row].max(ends[row]));
            let months = date_of(end).months() - date_of(start).months();
            let overshoots = crate::calendar::add_interval(start, Span::new(months as i32, 0, 0))? > end;
            Some((months - i64::from(overshoots)) / length * if start == starts[row] { 1 } else { -1 })
        }
        Unit::Week => Some(ends[row].checked_sub(starts[row])? / (7 * MICROS_PER_DAY)),
        Unit::Micros(length) => Some(ends[row].checked_sub(starts[row])? / length),
    })
}

fn bucket(args: &Args) -> Result<Column> {
    let monday = Date { year: 2000, month: 1, day: 3 }.days() * MICROS_PER_DAY;
    let (widths, timestamps, origins) = (args.intervals(0), args.ints(1), args.ints_or(2, monday));
    args.map(|row| {
        let (timestamp, origin, Span { months, days, nanoseconds }) = (timestamps[row], origins[row], widths[row]);
        let start = match (months, i64::from(days).saturating_mul(MICROS_PER_DAY).saturating_add(nanoseconds / 1000)) {
            (0, width @ 1..) => {
                timestamp.checked_sub(origin).and_then(|since| timestamp.checked_sub(since.rem_euclid(width)))
            }
            (1.., 0) => {
                let month = date_of(timestamp).months();
                month_start(month - (month - date_of(origin).months()).rem_euclid(months.into()))
                    .checked_mul(MICROS_PER_DAY)
            }
            _ => return Err(Error::data("a bucket's width must be positive, and either months or days and time")),
        };
        start.ok_or_else(|| args.overflow(row))
    })
}

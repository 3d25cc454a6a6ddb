//! Aggregates that fold values with one operator: of truth values, bits, products, and lengths of time.

use std::sync::Arc;

use arrow::array::IntervalMonthDayNanoArray;
use arrow::datatypes::{ArrowNativeType, IntervalMonthDayNano};

use super::seen::Seen;
use super::{Accumulator, Aggregate, AggregateCall, GroupIds};
use crate::Type::{Bool, Float64, Interval, Time, Timestamp, TimestampTz};
use crate::exact::divide_rounding;
use crate::function::Signature::{self, Derived, Fixed};
use crate::{Column, Error, Result, Type, interval_order, simd};

const TRUTHS: Signature = Fixed(&[Bool], &Bool);
const BITS: Signature = Derived(|args| super::same_type(args).filter(|(_, ty)| ty.is_integer() || *ty == Type::Null));

pub(super) static FUNCTIONS: &[Aggregate] = &[
    idempotent("bool_and", TRUTHS, |_| truths(1, |a, b| a & b)).aliases(&["every"]).doc("x", "Whether all are true."),
    idempotent("bool_or", TRUTHS, |_| truths(0, |a, b| a | b)).doc("x", "Whether any is true."),
    idempotent("bit_and", BITS, |call| bits(call, -1, |a, b| a & b)).doc("x", "The bits that all values have."),
    idempotent("bit_or", BITS, |call| bits(call, 0, |a, b| a | b)).doc("x", "The bits that any value has."),
    Aggregate::new("bit_xor", BITS, |call| bits(call, 0, |a, b| a ^ b))
        .merged_by("bit_xor")
        .doc("x", "The bits that an odd number of values have."),
    Aggregate::new("product", Fixed(&[Float64], &Float64), |_| {
        Fold::create(1.0, |a, b| a * b, Column::floats, Column::from_floats)
    })
    .merged_by("product")
    .doc("x", "The product."),
    Aggregate::new("sum", Fixed(&[Interval], &Interval), |call| Times::create(call, false)).merged_by("sum"),
    Aggregate::new("avg", Fixed(&[Interval], &Interval), |call| Times::create(call, true)),
    Aggregate::new("avg", Fixed(&[Timestamp], &Timestamp), |call| Times::create(call, true)),
    Aggregate::new("avg", Fixed(&[TimestampTz], &TimestampTz), |call| Times::create(call, true)),
    Aggregate::new("avg", Fixed(&[Time], &Time), |call| Times::create(call, true)),
];

const fn idempotent(
    name: &'static str,
    signature: Signature,
    create: fn(&AggregateCall) -> Box<dyn Accumulator>,
) -> Aggregate {
    Aggregate { ignores_duplicates: true, ..Aggregate::new(name, signature, create).merged_by(name) }
}

fn truths(neutral: i32, op: impl Fn(i32, i32) -> i32 + Send + 'static) -> Box<dyn Accumulator> {
    let read = |column: &Column| match column.ranks() {
        Some(crate::Ints::I32(ranks)) => ranks,
        _ => unreachable!("truth values have narrow ranks"),
    };
    Fold::create(neutral, op, read, |totals, nulls| Column::from_bools(simd::mask(&totals, |total| total != 0), nulls))
}

fn bits(call: &AggregateCall, neutral: i64, op: impl Fn(i128, i128) -> i128 + Send + 'static) -> Box<dyn Accumulator> {
    if call.ty.fits_i64() {
        let op = move |a: i64, b: i64| op(a.into(), b.into()) as i64;
        return Fold::create(neutral, op, Column::i64s, Column::from_ints);
    }
    Fold::create(neutral.into(), op, |column| column.ints().to_i128(), Column::from_ints)
}

type Read<T> = fn(&Column) -> arrow::buffer::ScalarBuffer<T>;
type Write<T> = fn(Vec<T>, Option<arrow::buffer::NullBuffer>) -> Column;

struct Fold<T: ArrowNativeType, Op> {
    neutral: T,
    op: Op,
    read: Read<T>,
    write: Write<T>,
    totals: Vec<T>,
    seen: Seen,
}

impl<T: ArrowNativeType, Op: Fn(T, T) -> T + Send + 'static> Fold<T, Op> {
    fn create(neutral: T, op: Op, read: Read<T>, write: Write<T>) -> Box<dyn Accumulator> {
        Box::new(Self { neutral, op, read, write, totals: Vec::new(), seen: Seen::default() })
    }
}

impl<T: ArrowNativeType, Op: Fn(T, T) -> T + Send> Accumulator for Fold<T, Op> {
    fn update(&mut self, groups: GroupIds, args: &[Column]) -> Result<()> {
        let (values, nulls) = ((self.read)(&args[0]), args[0].nulls());
        self.totals.resize(groups.count, self.neutral);
        self.seen.record(groups, nulls.as_ref());
        if groups.count == 1 && nulls.is_none() {
            self.totals[0] = values.iter().copied().fold(self.totals[0], &self.op);
        } else {
            groups.for_each_valid(nulls.as_ref(), |id, row| self.totals[id] = (self.op)(self.totals[id], values[row]));
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>, count: usize) -> Result<Column> {
        self.totals.resize(count, self.neutral);
        Ok((self.write)(self.totals, self.seen.into_nulls(count)))
    }

    fn bytes(&self) -> usize {
        self.totals.capacity() * size_of::<T>()
    }
}

/// Each group's count, and its totals of months, days, and ticks of the type.
struct Times {
    ty: Type,
    is_mean: bool,
    totals: Vec<[i128; 4]>,
}

impl Times {
    fn create(call: &AggregateCall, is_mean: bool) -> Box<dyn Accumulator> {
        Box::new(Self { ty: call.ty.clone(), is_mean, totals: Vec::new() })
    }

    fn add(&mut self, groups: GroupIds, source: &Column, parts: impl Fn(usize) -> [i128; 4]) {
        self.totals.resize(groups.count, [0; 4]);
        groups.for_each_valid(source.nulls().as_ref(), |id, row| {
            self.totals[id].iter_mut().zip(parts(row)).for_each(|(total, part)| *total += part);
        });
    }
}

impl Accumulator for Times {
    fn update(&mut self, groups: GroupIds, args: &[Column]) -> Result<()> {
        if self.ty == Interval {
            let all = args[0].intervals();
            self.add(groups, &args[0], |row| {
                [1, all[row].months.into(), all[row].days.into(), all[row].nanoseconds.into()]
            });
        } else {
            let ticks = args[0].i64s();
            self.add(groups, &args[0], |row| [1, 0, 0, ticks[row].into()]);
        }
        Ok(())
    }

    fn merge(&mut self, groups: GroupIds, state: &[Column]) -> Result<()> {
        let parts: [_; 4] = std::array::from_fn(|part| state[part].ints());
        self.add(groups, &state[0], |row| parts.each_ref().map(|part| part.get(row)));
        Ok(())
    }

    fn state(mut self: Box<Self>, count: usize) -> Result<Vec<Column>> {
        self.totals.resize(count, [0; 4]);
        Ok((0..4).map(|part| Column::from_ints(simd::map(&self.totals, |totals| totals[part]), None)).collect())
    }

    fn finish(mut self: Box<Self>, count: usize) -> Result<Column> {
        self.totals.resize(count, [0; 4]);
        let nulls = Some(simd::mask(&self.totals, |[rows, ..]| rows > 0).into());
        if self.ty != Interval {
            return Ok(Column::from_ints(
                simd::map(&self.totals, |[rows, .., ticks]| divide_rounding(ticks, rows.max(1))),
                nulls,
            ));
        }
        let interval = |&[rows, months, days, nanos]: &[i128; 4]| {
            let divisor = if self.is_mean { rows.max(1) } else { 1 };
            let days = days + months % divisor * 30;
            let nanos = (nanos + days % divisor * interval_order(0, 1, 0)) / divisor / 1000 * 1000;
            let (months, days) = ((months / divisor).try_into().ok()?, (days / divisor).try_into().ok()?);
            Some(IntervalMonthDayNano::new(months, days, nanos.try_into().ok()?))
        };
        let intervals = self.totals.iter().map(interval).collect::<Option<Vec<_>>>();
        let intervals = intervals.ok_or_else(|| Error::data("overflow: a sum is out of range for INTERVAL"))?;
        Ok(Column::Flat(Arc::new(IntervalMonthDayNanoArray::new(intervals.into(), nulls))))
    }

    fn bytes(&self) -> usize {
        self.totals.capacity() * size_of::<[i128; 4]>()
    }
}

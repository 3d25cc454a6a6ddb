//! `sum` and `avg`. Sums of integers and decimals are exact, and never wrap.

use super::count::Count;
use super::seen::Seen;
use super::{Accumulator, Aggregate, AggregateCall, FEW_GROUPS, GroupIds};
use crate::exact::magnitude;
use crate::function::Signature::{Derived, Fixed};
use crate::{Column, Error, Expr, Ints, MAX_PRECISION, Result, Type, each_width, simd, vectorised};

pub(super) static FUNCTIONS: &[Aggregate] = &[
    Aggregate::new("sum", Derived(sum_types), |call| summer(&call.ty))
        .merged_by("sum")
        .sliding(super::Slide::DistinctSum)
        .doc("x", "The total."),
    Aggregate::new("count_if", Fixed(&[Type::Bool], &Type::Int128), |call| Box::new(Truths(summer(&call.ty))))
        .merged_by("sum")
        .aliases(&["countif"])
        .doc("condition", "The number of rows for which the condition is true."),
    Aggregate {
        is_mean: true,
        ..Aggregate::new("avg", Derived(|args| Some((sum_types(args)?.0, Type::Float64))), Mean::create)
            .sliding(super::Slide::DistinctSum)
            .aliases(&["mean"])
            .doc("x", "The mean.")
    },
    Aggregate::new("geomean", Fixed(&[Type::Float64], &Type::Float64), |call| Box::new(Geometric(Mean::create(call))))
        .aliases(&["geometric_mean"])
        .doc("x", "The geometric mean. It is 0 if a value is, and NaN if one is negative."),
];

fn sum_types(args: &[Expr]) -> Option<(Vec<Type>, Type)> {
    Some(match args.first()?.ty() {
        Type::Null | Type::Bool => (vec![Type::Int32], Type::Int128),
        Type::Float32 | Type::Float64 => (vec![Type::Float64], Type::Float64),
        ty @ Type::Decimal(_, scale) => (vec![ty], Type::Decimal(MAX_PRECISION, scale)),
        ty => (vec![Some(ty).filter(Type::is_integer)?], Type::Int128),
    })
}

fn summer(total: &Type) -> Box<dyn Accumulator> {
    match total {
        Type::Float64 => Box::new(FloatSum::default()),
        ty => Box::new(ExactSum { ty: ty.clone(), low: Vec::new(), carried: Vec::new(), seen: Seen::default() }),
    }
}

/// A group's total is `low + carried`, and `carried` stays empty until some total outgrows 64 bits.
struct ExactSum {
    ty: Type,
    low: Vec<i64>,
    carried: Vec<i128>,
    seen: Seen,
}

impl ExactSum {
    #[inline(always)]
    fn add(&mut self, group: usize, value: impl Into<i128> + TryInto<i64> + Copy) -> Result<()> {
        match value.try_into().ok().and_then(|value| self.low[group].checked_add(value)) {
            Some(total) => self.low[group] = total,
            None => self.carry(group, value.into())?,
        }
        Ok(())
    }

    #[cold]
    fn carry(&mut self, group: usize, value: i128) -> Result<()> {
        self.carried.resize(self.low.len(), 0);
        let total = self.carried[group].checked_add(value).and_then(|total| total.checked_add(self.low[group].into()));
        (self.carried[group], self.low[group]) = (total.ok_or_else(|| self.overflow())?, 0);
        Ok(())
    }

    fn overflow(&self) -> Error {
        Error::data(format_args!("overflow: a sum is out of range for {}", self.ty))
    }

    /// Adds a batch with one pass of SIMD for each group, if no subtotal can overflow.
    fn add_by_group(&mut self, groups: GroupIds, values: &[i64]) -> Result<bool> {
        let mut subtotals = [0; FEW_GROUPS];
        let bound = vectorised! {
            let (mut bound, mut rest) = (0, 0i64);
            for &value in values {
                (bound, rest) = (bound | magnitude(value), rest.wrapping_add(value));
            }
            for (group, slot) in (1..).zip(&mut subtotals[1..groups.count]) {
                let (mut subtotal, ids) = (0i64, &groups.ids[..values.len()]);
                for row in 0..values.len() {
                    subtotal = subtotal.wrapping_add(values[row] & -i64::from(ids[row] == group));
                }
                (*slot, rest) = (subtotal, rest.wrapping_sub(subtotal));
            }
            subtotals[0] = rest;
            bound
        };
        let is_exact = bound < i64::MAX / values.len().max(1) as i64;
        if is_exact {
            (0..groups.count).try_for_each(|group| self.add(group, subtotals[group]))?;
        }
        Ok(is_exact)
    }
}

impl Accumulator for ExactSum {
    fn update(&mut self, groups: GroupIds, args: &[Column]) -> Result<()> {
        let (mut values, nulls) = (args[0].ints(), args[0].nulls());
        self.low.resize(groups.count, 0);
        self.seen.record(groups, nulls.as_ref());
        if nulls.is_some() {
            values = each_width!(values, values => simd::or_else(&values, nulls.as_ref(), 0).into());
        }
        if groups.count <= FEW_GROUPS
            && let Some(narrow) = values.to_i64()
            && self.add_by_group(groups, &narrow)?
        {
            return Ok(());
        }
        each_width!(values, values => groups.ids.iter().zip(&values).try_for_each(|(&id, &value)| self.add(id as usize, value)))
    }

    fn finish(mut self: Box<Self>, count: usize) -> Result<Column> {
        self.low.resize(count, 0);
        if self.carried.is_empty() {
            return Ok(Column::from_ints(self.low, self.seen.into_nulls(count)));
        }
        self.carried.resize(count, 0);
        let range = self.ty.range().expect("the total is held as integers");
        let total =
            |(low, carried): (&i64, &i128)| carried.checked_add((*low).into()).filter(|sum| range.contains(sum));
        let totals =
            self.low.iter().zip(&self.carried).map(total).collect::<Option<_>>().ok_or_else(|| self.overflow())?;
        Ok(Column::from_ints(Ints::narrowed(totals), self.seen.into_nulls(count)))
    }

    fn bytes(&self) -> usize {
        self.low.capacity() * 8 + self.carried.capacity() * 16
    }
}

#[derive(Default)]
struct FloatSum {
    totals: Vec<f64>,
    seen: Seen,
}

impl Accumulator for FloatSum {
    fn update(&mut self, groups: GroupIds, args: &[Column]) -> Result<()> {
        let (values, nulls) = (args[0].floats(), args[0].nulls());
        self.totals.resize(groups.count, 0.0);
        self.seen.record(groups, nulls.as_ref());
        let values = if nulls.is_some() { simd::or_else(&values, nulls.as_ref(), 0.0).into() } else { values };
        if groups.count == 1 {
            // Separate lanes let the additions overlap.
            let (eights, rest) = values.as_chunks::<8>();
            let lanes =
                eights.iter().fold([0.0; 8], |lanes, eight| std::array::from_fn(|lane| lanes[lane] + eight[lane]));
            self.totals[0] += lanes.iter().chain(rest).sum::<f64>();
        } else {
            let totals = self.totals.as_mut_slice();
            groups.ids.iter().zip(&values).for_each(|(&id, value)| totals[id as usize] += value);
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>, count: usize) -> Result<Column> {
        self.totals.resize(count, 0.0);
        Ok(Column::from_floats(self.totals, self.seen.into_nulls(count)))
    }

    fn bytes(&self) -> usize {
        self.totals.capacity() * 8
    }
}

/// A sum of truth values as ones and zeros.
struct Truths(Box<dyn Accumulator>);

impl Accumulator for Truths {
    fn update(&mut self, groups: GroupIds, args: &[Column]) -> Result<()> {
        self.0.update(groups, &[args[0].cast(&Type::Bool, &Type::Int32, false)?])
    }

    fn merge(&mut self, groups: GroupIds, state: &[Column]) -> Result<()> {
        self.0.merge(groups, state)
    }

    fn finish(self: Box<Self>, count: usize) -> Result<Column> {
        self.0.finish(count)
    }

    fn bytes(&self) -> usize {
        self.0.bytes()
    }
}

struct Mean {
    total_type: Type,
    total: Box<dyn Accumulator>,
    count: Box<dyn Accumulator>,
}

impl Mean {
    fn create(call: &AggregateCall) -> Box<dyn Accumulator> {
        let (_, total_type) = sum_types(&call.args).expect("the call was bound");
        Box::new(Self { total: summer(&total_type), total_type, count: Box::new(Count::default()) })
    }
}

impl Accumulator for Mean {
    fn update(&mut self, groups: GroupIds, args: &[Column]) -> Result<()> {
        self.total.update(groups, args).and(self.count.update(groups, args))
    }

    fn merge(&mut self, groups: GroupIds, state: &[Column]) -> Result<()> {
        self.total.merge(groups, &state[..1]).and(self.count.merge(groups, &state[1..]))
    }

    fn state(self: Box<Self>, count: usize) -> Result<Vec<Column>> {
        Ok(vec![self.total.finish(count)?, self.count.finish(count)?])
    }

    fn finish(self: Box<Self>, count: usize) -> Result<Column> {
        let totals = self.total.finish(count)?.cast(&self.total_type, &Type::Float64, false)?;
        let means = simd::zip(&totals.floats(), &self.count.finish(count)?.i64s(), |total, count| total / count as f64);
        Ok(Column::from_floats(means, totals.nulls()))
    }

    fn bytes(&self) -> usize {
        self.total.bytes() + self.count.bytes()
    }
}

/// A mean of logarithms.
struct Geometric(Box<dyn Accumulator>);

fn each_float(column: &Column, change: fn(f64) -> f64) -> Column {
    Column::from_floats(simd::map(&column.floats(), change), column.nulls())
}

impl Accumulator for Geometric {
    fn update(&mut self, groups: GroupIds, args: &[Column]) -> Result<()> {
        self.0.update(groups, &[each_float(&args[0], f64::ln)])
    }

    fn merge(&mut self, groups: GroupIds, state: &[Column]) -> Result<()> {
        self.0.merge(groups, state)
    }

    fn state(self: Box<Self>, count: usize) -> Result<Vec<Column>> {
        self.0.state(count)
    }

    fn finish(self: Box<Self>, count: usize) -> Result<Column> {
        Ok(each_float(&self.0.finish(count)?, f64::exp))
    }

    fn bytes(&self) -> usize {
        self.0.bytes()
    }
}

//! Medians and quantiles. They are exact: each group's values are gathered, and the wanted ranks selected.

use arrow::buffer::NullBuffer;

use super::collect::{Holistic, sorted};
use super::sliding::Slide;
use super::{Aggregate, AggregateCall, same_type};
use crate::column::Keys;
use crate::function::Signature::Derived;
use crate::function::Types;
use crate::value::float_of_order;
use crate::{Column, Error, Expr, Lists, Result, Type, Value, simd};

pub(super) static FUNCTIONS: &[Aggregate] = &[
    Aggregate::new("median", Derived(median_types), |call| Holistic::create(call, quantiles))
        .holistic()
        .sliding(Slide::Quantile)
        .doc("x", "The middle value. Between two numbers or times, their mean; otherwise the lower one."),
    Aggregate::new("quantile_cont", Derived(|args| fraction_types(args, interpolated(&args.first()?.ty())?)), |call| {
        Holistic::create(call, quantiles)
    })
    .holistic()
    .sliding(Slide::Quantile)
    .constants_from(1)
    .checked_by(check_fractions)
    .aliases(&["percentile_cont"])
    .doc(
        "x, fraction",
        "The interpolated quantile. A list of fractions gives a list; a negative one counts from the top.",
    ),
    Aggregate::new("quantile_disc", Derived(|args| fraction_types(args, args.first()?.ty())), |call| {
        Holistic::create(call, quantiles)
    })
    .holistic()
    .sliding(Slide::Quantile)
    .constants_from(1)
    .checked_by(check_fractions)
    .aliases(&["quantile", "percentile_disc", "approx_quantile", "reservoir_quantile"])
    .doc("x, fraction", "The least value that has this fraction of the values at or below it."),
    Aggregate::new(
        "mad",
        Derived(|args| args.first()?.ty().is_numeric().then(|| (vec![Type::Float64], Type::Float64))),
        |call| Holistic::create(call, mad),
    )
    .holistic()
    .sliding(Slide::Deviation)
    .doc("x", "The median distance from the median."),
];

/// The type of a value between two of type `ty`.
fn interpolated(ty: &Type) -> Option<Type> {
    match ty {
        Type::Date => Some(Type::Timestamp),
        Type::Decimal(..) | Type::Time | Type::Interval => Some(ty.clone()),
        _ if ty.is_timestamp() => Some(ty.clone()),
        _ => (ty.is_numeric() || *ty == Type::Null).then_some(Type::Float64),
    }
}

fn median_types(args: &[Expr]) -> Types {
    interpolated(&args.first()?.ty()).map(|ty| (vec![ty.clone()], ty)).or(same_type(args))
}

fn fraction_types(args: &[Expr], ty: Type) -> Types {
    Some(match args.get(1)?.ty() {
        Type::List(_) => (vec![ty.clone(), Type::list(Type::Float64)], Type::list(ty)),
        _ => (vec![ty.clone(), Type::Float64], ty),
    })
}

pub(super) fn fractions(call: &AggregateCall) -> Option<Vec<f64>> {
    let fraction = |value: &Value| if let Value::Float(it) = value { (it.abs() <= 1.0).then_some(*it) } else { None };
    match call.parameter(0) {
        None => Some(vec![0.5]),
        Some(Value::Nested(all)) => all.iter().map(fraction).collect(),
        Some(one) => Some(vec![fraction(one)?]),
    }
}

fn check_fractions(call: &AggregateCall) -> Result<()> {
    fractions(call).map(drop).ok_or_else(|| Error::invalid("the fraction of a quantile must be between -1 and 1"))
}

/// Counts a rank from the top if the fraction is negative.
fn directed(rank: usize, len: usize, fraction: f64) -> usize {
    if fraction.is_sign_negative() { len - 1 - rank } else { rank }
}

fn interpolates(call: &AggregateCall) -> bool {
    call.function.name != "quantile_disc" && interpolated(&call.args[0].ty()).is_some()
}

/// Where a quantile is among so many values: between two neighbouring ranks, or at one.
pub(super) fn ranks(call: &AggregateCall) -> impl Fn(usize, f64) -> [usize; 2] + use<> {
    let interpolates = interpolates(call);
    move |len, fraction| {
        let ranks = if interpolates {
            [place(len, fraction).floor() as usize, place(len, fraction).ceil() as usize]
        } else {
            // Subtracting first absorbs the rounding of a product such as 0.1 * 30.
            let above = (len as f64 - len as f64 * fraction.abs()).floor() as usize;
            [(len - above).max(1) - 1; 2]
        };
        ranks.map(|rank| directed(rank, len, fraction))
    }
}

fn place(len: usize, fraction: f64) -> f64 {
    (len - 1) as f64 * fraction.abs()
}

fn quantiles(call: &AggregateCall, inputs: Vec<Lists>) -> Result<Column> {
    results(call, &inputs[0].ranges().map(|range| range.len()).collect::<Vec<_>>(), select(call, &inputs[0])?)
}

/// For each list that is not empty, and each fraction, the values at its [`ranks`].
fn select(call: &AggregateCall, lists: &Lists) -> Result<[Column; 2]> {
    let ranks = ranks(call);
    let (ty, fractions) = (call.args[0].ty(), fractions(call).expect("the call was checked"));
    let filled = || lists.ranges().filter(|range| !range.is_empty());
    match Keys::new(&lists.elements, &ty)? {
        Keys::Narrow(keys) if ty != Type::Bool => {
            let (mut keys, mut chosen) = (Vec::from(keys), [const { Vec::new() }; 2]);
            for range in filled() {
                let group = &mut keys[range];
                for &fraction in &fractions {
                    let ranks = ranks(group.len(), fraction);
                    let (below, &mut first, above) = group.select_nth_unstable(ranks[0]);
                    // Any other rank is next to the first.
                    for (chosen, rank) in chosen.iter_mut().zip(ranks) {
                        chosen.extend(match rank.cmp(&ranks[0]) {
                            std::cmp::Ordering::Less => below.iter().copied().max(),
                            std::cmp::Ordering::Equal => Some(first),
                            std::cmp::Ordering::Greater => above.iter().copied().min(),
                        });
                    }
                }
            }
            Ok(chosen.map(|keys| match ty.is_float() {
                true => Column::from_floats(simd::map(&keys, float_of_order), None),
                false => Column::from_ints(keys, None),
            }))
        }
        keys => {
            let order = sorted(lists, &keys, false);
            Ok(std::array::from_fn(|nth| {
                let places = itertools::iproduct!(filled(), &fractions);
                let rows = places.map(|(range, &fraction)| order[range.start + ranks(range.len(), fraction)[nth]]);
                lists.elements.take(&rows.collect())
            }))
        }
    }
}

/// The result for each group of these `lengths`, from the values at the [`ranks`] of those that are not empty.
pub(super) fn results(call: &AggregateCall, lengths: &[usize], [from, to]: [Column; 2]) -> Result<Column> {
    let values = if interpolates(call) { interpolate(call, lengths, from, to)? } else { from };
    let filled = || lengths.iter().map(|len| *len > 0);
    let nulls = Some(filled().collect::<NullBuffer>());
    if let Some(Value::Nested(fractions)) = call.parameter(0) {
        let lengths = filled().map(|is_filled| usize::from(is_filled) * fractions.len());
        return Lists::new(lengths, values, nulls)?.into_column(&call.ty);
    }
    let mut next = 0..;
    Ok(values.take(&filled().map(|is_filled| if is_filled { next.next() } else { None }).collect()))
}

fn interpolate(call: &AggregateCall, lengths: &[usize], from: Column, to: Column) -> Result<Column> {
    let fractions = fractions(call).expect("the call was checked");
    let places = itertools::iproduct!(lengths.iter().filter(|len| **len > 0), &fractions);
    let shares = places.map(|(&len, &fraction)| place(len, fraction).fract()).enumerate();
    let ty = call.args[0].ty();
    Ok(if ty.is_float() {
        let (from, to) = (from.floats(), to.floats());
        Column::from_floats(Vec::from_iter(shares.map(|(row, share)| mixed(from[row], to[row], share))), None)
    } else {
        let [from, to] = [from, to].map(|values| values.ranks().expect("the type has ranks").to_i128());
        let between = shares.map(|(row, share): (usize, f64)| {
            let distance = from[row].abs_diff(to[row]) as f64 * share;
            // As in DuckDB, a decimal is cut to its scale.
            let distance = if ty.is_numeric() { distance } else { distance.round() } as i128;
            from[row] + distance * (to[row].cmp(&from[row]) as i128)
        });
        match ty {
            Type::Interval => Column::from_values(&between.map(interval_of_order).collect::<Vec<_>>(), &ty)?,
            _ => Column::from_ints(between.collect::<Vec<_>>(), None),
        }
    })
}

fn mixed(from: f64, to: f64, share: f64) -> f64 {
    if from == to { from } else { from * (1.0 - share) + to * share }
}

fn interval_of_order(nanos: i128) -> Value {
    let per_day = crate::interval_order(0, 1, 0);
    let days = nanos / per_day;
    let months = if i32::try_from(days).is_ok() { 0 } else { days / 30 };
    Value::Interval {
        months: months as i32,
        days: (days - 30 * months) as i32,
        nanos: (nanos % per_day / 1000 * 1000) as i64,
    }
}

fn mad(call: &AggregateCall, inputs: Vec<Lists>) -> Result<Column> {
    let lists = inputs[0].clone();
    let medians = simd::gather(&quantiles(call, inputs)?.floats(), &lists.parents());
    let distances = simd::zip(&lists.elements.floats(), &medians, |value, median| (value - median).abs());
    quantiles(call, vec![lists.with_elements(Column::from_floats(distances, None))])
}

/// [`mad`] of `len` values in ascending order, from a few of them.
pub(super) fn deviation_of_sorted(len: usize, value: impl Fn(usize) -> f64) -> f64 {
    let median_of = |at: &dyn Fn(usize) -> f64| mixed(at((len - 1) / 2), at(len / 2), 0.5);
    let Some(median) = (len > 0).then(|| median_of(&value)).filter(|median| median.is_finite()) else {
        return f64::NAN;
    };
    // The values nearest to the median are neighbours, so a search for the first of them finds the farthest.
    let distance = |rank: usize| {
        let (mut first, mut last) = (0, len - rank - 1);
        while first < last {
            let middle = first.midpoint(last);
            let is_too_low = median - value(middle) > value(middle + rank + 1) - median;
            (first, last) = if is_too_low { (middle + 1, last) } else { (first, middle) };
        }
        let [low, high] = [first, first + rank].map(|at| (value(at) - median).abs());
        if low > high { low } else { high }
    };
    median_of(&distance)
}

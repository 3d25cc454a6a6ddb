//! Functions that make, cut and join lists. Positions count from 1, or from the end if they are negative.
//!
//! Kernels only compute the positions of elements, and so are written once for all element types.

use std::ops::Range;

use super::Signature::{Derived, Fixed, Optional};
use super::rows::{NO_ELEMENT, or_null, take_or_null};
use super::{Args, Scalar, Types};
use crate::Type::{self, Int64, Interval, Timestamp, TimestampTz};
use crate::{Column, Error, Expr, Lists, Result, calendar, common_type, interval_order};

/// The most elements that a function may blow one batch of rows up to.
const MAX_ELEMENTS: usize = 1 << 27;

pub(super) static FUNCTIONS: &[Scalar] = &[
    Scalar::new("list_value", Derived(value_types), list_value)
        .takes_nulls()
        .aliases(&["list_pack", "array_value"])
        .doc("value, ...", "A list of the values; also `[a, b]`."),
    Scalar::new("length", Derived(|args| Some((vec![list_type(args)?], Int64))), length)
        .aliases(&["array_length"])
        .doc("list", "The number of elements."),
    Scalar::rewritten("array_length", Derived(|args| with_integers(args, 1..=1)), |args| {
        match args[1].constant_value() {
            Ok(crate::Value::Int(1)) => Expr::call("length", args[..1].to_vec()),
            _ => Err(Error::unsupported("array_length of a dimension other than 1")),
        }
    })
    .doc("list, 1", "The same."),
    Scalar::new(
        "array_extract",
        Derived(|args| with_integers(args, 1..=1).map(|(all, list)| (all, list.element()))),
        extract,
    )
    .aliases(&["list_extract", "list_element"])
    .doc(
        "x, i",
        "`x[i]`: an element of a list (NULL if there is none), a character, a map's value or a struct's field.",
    ),
    Scalar::new("array_slice", Derived(|args| with_integers(args, 2..=3)), slice)
        .fails_if(|call| call.args.len() > 3)
        .aliases(&["list_slice"])
        .doc("x, first, last[, step]", "`x[first:last]` of a list or text. Both ends are included."),
    Scalar::rewritten("list_first", Derived(same_list), |args| with_positions("array_extract", args, &[1]))
        .doc("list", "The first element."),
    Scalar::rewritten("list_last", Derived(same_list), |args| with_positions("array_extract", args, &[-1]))
        .doc("list", "The last element."),
    Scalar::rewritten("array_pop_back", Derived(same_list), |args| with_positions("array_slice", args, &[1, -2]))
        .doc("list", "Without the last element."),
    Scalar::rewritten("array_pop_front", Derived(same_list), |args| with_positions("array_slice", args, &[2, -1]))
        .doc("list", "Without the first element."),
    Scalar::rewritten("list_reverse", Derived(same_list), |args| with_positions("array_slice", args, &[-1, 1, -1]))
        .aliases(&["array_reverse"])
        .doc("list", "Backwards."),
    Scalar::new("list_concat", Derived(common_lists), |args| concat(args, 0))
        .takes_nulls()
        .aliases(&["list_cat", "array_concat", "array_cat", "concat"])
        .doc("list, ...", "Joins lists, skipping NULLs."),
    Scalar::new("||", Derived(|args| common_lists(args).filter(|_| args.len() == 2)), |args| concat(args, 2)),
    Scalar::rewritten("list_append", Derived(super::as_given::<2>), |args| with_one(args, 1))
        .aliases(&["array_append", "array_push_back"])
        .doc("list, value", "With one more element at the end."),
    Scalar::rewritten("list_prepend", Derived(super::as_given::<2>), |args| with_one(args, 0))
        .aliases(&["array_prepend"])
        .doc("value, list", "With one more element at the start."),
    Scalar::new("flatten", Derived(flatten_types), flatten).doc("lists", "Joins the lists in a list."),
    Scalar::new(
        "list_select",
        Derived(|args| Some((vec![list_type(args)?, Type::list(Int64)], list_type(args)?))),
        select,
    )
    .aliases(&["array_select"])
    .doc("list, positions", "The elements at these positions."),
    Scalar::new(
        "list_where",
        Derived(|args| Some((vec![list_type(args)?, Type::list(Type::Bool)], list_type(args)?))),
        masked,
    )
    .aliases(&["array_where"])
    .doc("list, mask", "The elements at whose positions a list of truth values is true."),
    Scalar::new("list_resize", Derived(|args| with_integers(args, 1..=1)), resize)
        .fallible()
        .aliases(&["array_resize"])
        .doc("list, length", "Cut, or filled with NULLs, to this length."),
    Scalar::new("list_zip", Derived(zip_types), zip)
        .takes_nulls()
        .aliases(&["array_zip"])
        .doc("list, ...", "A list of rows, with one element of each list. Shorter lists give NULLs."),
    Scalar::new("range", Derived(series_types), |args| series(args, false))
        .fallible()
        .doc("[start, ]stop[, step]", "Integers or timestamps from `start`, or 0, up to but not including `stop`."),
    Scalar::new("generate_series", Derived(series_types), |args| series(args, true))
        .fallible()
        .doc("[start, ]stop[, step]", "The same, including `stop`."),
];

/// The type of the first argument, if it is a list.
pub(super) fn list_type(args: &[Expr]) -> Option<Type> {
    match args.first()?.ty() {
        ty @ (Type::List(_) | Type::Null) => Some(Type::list(ty.element())),
        _ => None,
    }
}

pub(super) fn same_list(args: &[Expr]) -> Types {
    list_type(args).map(|list| (vec![list.clone()], list))
}

pub(super) fn common_lists(args: &[Expr]) -> Types {
    common_type(args).ok().filter(|ty| matches!(ty, Type::List(_))).map(|ty| (vec![ty.clone(); args.len()], ty))
}

fn value_types(args: &[Expr]) -> Types {
    common_type(args).ok().map(|ty| (vec![ty.clone(); args.len()], Type::list(ty)))
}

/// A list and some integers, giving such a list.
fn with_integers(args: &[Expr], count: std::ops::RangeInclusive<usize>) -> Types {
    let list = list_type(args).filter(|_| count.contains(&(args.len() - 1)))?;
    let integers = args[1..].iter().map(|arg| arg.conversion_cost(&Int64).map(|_| Int64));
    Some(([Some(list.clone())].into_iter().chain(integers).collect::<Option<_>>()?, list))
}

fn flatten_types(args: &[Expr]) -> Types {
    let inner = list_type(args)?.element().common(&Type::list(Type::Null))?;
    Some((vec![Type::list(inner.clone())], inner))
}

fn zip_types(args: &[Expr]) -> Types {
    let lists = args.chunks(1).map(list_type).collect::<Option<Vec<_>>>().filter(|lists| !lists.is_empty())?;
    let row = Type::Struct(lists.iter().map(|list| (String::new(), list.element())).collect());
    Some((lists, Type::list(row)))
}

fn series_types(args: &[Expr]) -> Types {
    let signature = match args.first()?.ty() {
        TimestampTz => Fixed(&[TimestampTz, TimestampTz, Interval], &TimestampTz),
        _ if args.get(2).is_some_and(|step| step.ty() == Interval) => {
            Fixed(&[Timestamp, Timestamp, Interval], &Timestamp)
        }
        _ => Optional(&[Int64, Int64, Int64], 1, &Int64),
    };
    signature.accept(args).map(|(parameters, element)| (parameters, Type::list(element)))
}

fn with_positions(function: &str, args: Vec<Expr>, positions: &[i64]) -> Result<Expr> {
    Expr::call(function, args.into_iter().chain(positions.iter().copied().map(Expr::bigint)).collect())
}

fn with_one(mut args: Vec<Expr>, place: usize) -> Result<Expr> {
    args[place] = Expr::call("list_value", vec![args[place].clone()])?;
    Expr::call("list_concat", args)
}

fn check_size(elements: usize) -> Result<()> {
    if elements > MAX_ELEMENTS {
        return Err(Error::data(format_args!("the result would be more than {MAX_ELEMENTS} list elements")));
    }
    Ok(())
}

/// The indices from one position to another, both included, in a sequence of this length.
pub(super) fn bounds(first: i64, last: i64, len: usize) -> Range<usize> {
    let from_start = |position: i64| if position < 0 { len as i64 + position + 1 } else { position };
    let start = (from_start(first) - 1).clamp(0, len as i64);
    start as usize..from_start(last).clamp(start, len as i64) as usize
}

/// The element at a position among those in `range`.
fn element_at(range: Range<usize>, position: i64) -> u32 {
    bounds(position, position, range.len()).next().map_or(NO_ELEMENT, |index| (range.start + index) as u32)
}

fn list_value(args: &Args) -> Result<Column> {
    let elements = match args.columns {
        [] => Column::from_values(&[], &Type::Null)?,
        columns => Column::concat(columns)?,
    };
    args.first(0).pick(&elements, |row, picked| {
        picked.extend((0..args.columns.len()).map(|arg| (arg * args.rows + row) as u32));
        Ok(())
    })
}

pub(super) fn length(args: &Args) -> Result<Column> {
    let [starts, ends] = args.columns[0].list_bounds();
    Ok(Column::from_ints(crate::simd::zip(&starts, &ends, |start, end| end - start), args.nulls()))
}

fn extract(args: &Args) -> Result<Column> {
    let ([starts, ends], positions) = (args.columns[0].list_bounds(), args.ints(1));
    let places = (0..args.rows).map(|row| element_at(starts[row] as usize..ends[row] as usize, positions[row]));
    args.columns[0].elements_at(&or_null(places.collect(), args.nulls()))
}

fn slice(args: &Args) -> Result<Column> {
    let (lists, firsts, lasts, steps) = (args.lists(0)?, args.ints(1), args.ints(2), args.ints_or(3, 1));
    args.pick(&lists.elements, |row, picked| {
        let (range, stride) = (lists.range(row), steps[row].unsigned_abs() as usize);
        let between = |first, last| bounds(first, last, range.len()).map(|index| (range.start + index) as u32);
        match steps[row] {
            0 => return Err(Error::data("the step of a slice cannot be zero")),
            1.. => picked.extend(between(firsts[row], lasts[row]).step_by(stride)),
            // `list[::-1]` has the bounds of a whole list.
            _ if (firsts[row], lasts[row]) == (1, -1) => picked.extend(between(1, -1).rev().step_by(stride)),
            _ => picked.extend(between(lasts[row], firsts[row]).rev().step_by(stride)),
        }
        Ok(())
    })
}

/// A NULL among the first `strict` arguments makes the result NULL.
pub(super) fn concat(args: &Args, strict: usize) -> Result<Column> {
    let all = args.columns.iter().map(Column::lists).collect::<Result<Vec<_>>>()?;
    check_size(all.iter().map(|lists| lists.elements.len()).sum())?;
    args.first(strict).pick(&Column::concat(all.iter().map(|lists| &lists.elements))?, |row, picked| {
        let mut first = 0;
        for lists in &all {
            picked.extend(lists.range(row).map(|element| (first + element) as u32));
            first += lists.elements.len();
        }
        Ok(())
    })
}

fn flatten(args: &Args) -> Result<Column> {
    let outer = args.lists(0)?;
    let inner = outer.elements.lists()?;
    let lengths = outer.ranges().map(|range| (inner.offsets[range.end] - inner.offsets[range.start]) as usize);
    Lists::new(lengths, inner.elements.clone(), outer.nulls.clone())?.into_column(&args.call.ty)
}

fn select(args: &Args) -> Result<Column> {
    let (lists, wanted) = (args.lists(0)?, args.lists(1)?);
    let (positions, valid) = (wanted.elements.i64s(), wanted.elements.valid_rows());
    args.pick(&lists.elements, |row, picked| {
        let position = |at: usize| if valid.value(at) { positions[at].max(0) } else { 0 };
        picked.extend(wanted.range(row).map(|at| element_at(lists.range(row), position(at))));
        Ok(())
    })
}

fn masked(args: &Args) -> Result<Column> {
    let (lists, masks) = (args.lists(0)?, args.lists(1)?);
    let is_kept = masks.elements.true_rows();
    args.pick(&lists.elements, |row, picked| {
        let all = padded(lists.range(row), usize::MAX).zip(masks.range(row));
        picked.extend(all.filter(|&(_, at)| is_kept.value(at)).map(|(element, _)| element));
        Ok(())
    })
}

/// The positions in `range`, and then NULLs, `len` in all.
fn padded(range: Range<usize>, len: usize) -> impl Iterator<Item = u32> {
    range.map(|element| element as u32).chain(std::iter::repeat(NO_ELEMENT)).take(len)
}

fn resize(args: &Args) -> Result<Column> {
    let (lists, lengths) = (args.lists(0)?, args.ints(1));
    args.pick(&lists.elements, |row, picked| {
        let len = lengths[row].max(0) as usize;
        check_size(picked.len() + len).map(|()| picked.extend(padded(lists.range(row), len)))
    })
}

fn zip(args: &Args) -> Result<Column> {
    let all = args.columns.iter().map(Column::lists).collect::<Result<Vec<_>>>()?;
    let lengths: Vec<usize> =
        (0..args.rows).map(|row| all.iter().map(|lists| lists.range(row).len()).max().unwrap_or(0)).collect();
    let field = |lists: &Lists| {
        take_or_null(
            &lists.elements,
            lists.ranges().zip(&lengths).flat_map(|(range, &len)| padded(range, len)).collect(),
        )
    };
    let rows = Column::from_fields(&all.iter().map(field).collect::<Vec<_>>(), &args.call.ty.element(), None)?;
    Lists::new(lengths, rows, None)?.into_column(&args.call.ty)
}

fn series(args: &Args, includes_stop: bool) -> Result<Column> {
    let (starts, stops) =
        if args.columns.len() == 1 { (args.ints_or(1, 0), args.ints(0)) } else { (args.ints(0), args.ints(1)) };
    let spans = (args.call.ty.element() != Int64).then(|| args.intervals(2));
    let steps = args.first(if spans.is_some() { 0 } else { args.columns.len() }).ints_or(2, 1);
    let (nulls, mut values, mut lengths) = (args.nulls(), Vec::new(), vec![0; args.rows]);
    for row in (0..args.rows).filter(|&row| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row))) {
        let (start, stop, span, before) =
            (starts[row], stops[row], spans.as_ref().map(|spans| spans[row]), values.len());
        let step =
            span.map_or(steps[row].into(), |span| interval_order(span.months, span.days, span.nanoseconds) / 1000);
        if span.is_some_and(|span| {
            [span.months.into(), span.days.into(), span.nanoseconds]
                .iter()
                .any(|part| i128::from(*part) * step.signum() < 0)
        }) {
            return Err(Error::data("the step of a series cannot mix positive and negative parts"));
        } else if step != 0 {
            check_size(before.saturating_add(((i128::from(stop) - i128::from(start)) / step).max(0) as usize))?;
            let next =
                |&value: &i64| span.map_or(value.checked_add(step as i64), |span| calendar::add_interval(value, span));
            let goes_on = |value: &i64| stop.cmp(value) == step.cmp(&0) || includes_stop && *value == stop;
            values.extend(std::iter::successors(Some(start), next).take_while(goes_on));
        }
        lengths[row] = values.len() - before;
    }
    Lists::new(lengths, Column::from_ints(values, None), nulls)?.into_column(&args.call.ty)
}

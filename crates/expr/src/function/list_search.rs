//! Functions that look at the values in lists: searching, sorting, sets and aggregates.

use std::ops::Range;

use super::Signature::Derived;
use super::list::{common_lists, list_type, same_list};
use super::rows::{known_text, with_settings};
use super::{Args, Scalar, Signature, Types};
use crate::Type::{self, Bool, Float64, Int32, Text};
use crate::column::Keys;
use crate::eval::compare;
use crate::{AggregateCall, Column, ColumnId, Comparison, Error, Expr, Field, Lists, Result};

const PAIR_TEST: Signature = Derived(|args| Some((vec![common_lists(args)?.1; 2], Bool)));
const VECTORS: Signature = Derived(|args| common_lists(args).map(|_| (vec![Type::list(Float64); 2], Float64)));

/// `list_sum(list)` is `list_aggregate(list, 'sum')`.
macro_rules! shorthand {
    ($aggregate:literal) => {
        Scalar::rewritten(concat!("list_", $aggregate), Derived(same_list), |args| {
            Expr::call("list_aggregate", [args, vec![Expr::text($aggregate)]].concat())
        })
        .doc("list", concat!("The `", $aggregate, "` of the elements."))
    };
}

pub(super) static FUNCTIONS: &[Scalar] = &[
    Scalar::new("list_contains", Derived(|args| search_types(args, Bool)), |args| {
        let places = find_in_lists(args)?;
        args.map(|row| Ok(places[row].is_some()))
    })
    .aliases(&["list_has", "array_contains", "array_has", "contains"])
    .doc("list, value", "Whether the value is an element."),
    Scalar::new("list_position", Derived(|args| search_types(args, Int32)), |args| {
        let places = find_in_lists(args)?;
        args.first(1).map_or_null(|row| Ok(places[row].map(|index| index as i64 + 1)))
    })
    .takes_nulls()
    .aliases(&["list_indexof", "array_position", "array_indexof"])
    .doc("list, value", "The position of the first such element, or NULL."),
    Scalar::prepared("list_sort", Derived(sort_types), |_| with_settings([1, 2], sort_order, sort))
        .fails_if(|call| call.args.len() > 1)
        .aliases(&["array_sort"])
        .doc("list[, 'DESC'[, 'NULLS FIRST']]", "Sorted; by default ascending, with NULLs last."),
    Scalar::rewritten("list_reverse_sort", Derived(sort_types), |mut args| {
        args.insert(1, Expr::text("DESC"));
        Expr::call("list_sort", args)
    })
    .aliases(&["array_reverse_sort"])
    .doc("list[, 'NULLS FIRST']", "Sorted in descending order."),
    Scalar::new("list_distinct", Derived(same_list), distinct)
        .aliases(&["array_distinct"])
        .doc("list", "The first occurrence of each value, without NULLs."),
    Scalar::rewritten("list_unique", Derived(same_list), |args| {
        Expr::call("length", vec![Expr::call("list_distinct", args)?])
    })
    .aliases(&["array_unique"])
    .doc("list", "The number of distinct values."),
    Scalar::new("list_intersect", Derived(|args| common_lists(args).filter(|_| args.len() == 2)), distinct)
        .aliases(&["array_intersect"])
        .doc("a, b", "The distinct values that both have."),
    Scalar::new("list_has_any", PAIR_TEST, |args| has(args, false))
        .aliases(&["array_has_any", "&&"])
        .doc("a, b", "Whether they share a value."),
    Scalar::new("list_has_all", PAIR_TEST, |args| has(args, true))
        .aliases(&["array_has_all", "@>"])
        .doc("a, b", "Whether `a` has every value of `b`."),
    Scalar::rewritten("<@", PAIR_TEST, |args| Expr::call("list_has_all", args.into_iter().rev().collect()))
        .doc("a, b", "Whether `b` has every value of `a`."),
    Scalar::new("array_to_string", Derived(|args| list_type(args).map(|_| (vec![Type::list(Text), Text], Text))), join)
        .doc("list, separator", "The elements as text, joined, without NULLs."),
    Scalar::new("list_aggregate", Derived(aggregate_types), |args| {
        let call = aggregate_of(&args.call.args).expect("the call was bound");
        Ok(call
            .of_lists(&[args.lists(0)?])?
            .take(&arrow::array::UInt32Array::new((0..args.rows as u32).collect(), args.nulls())))
    })
    .fallible()
    .aliases(&["list_aggr", "array_aggregate", "array_aggr", "aggregate"])
    .doc("list, name[, constant]", "Any aggregate function of the elements."),
    shorthand!("count"),
    shorthand!("sum"),
    shorthand!("avg"),
    shorthand!("min"),
    shorthand!("max"),
    shorthand!("product"),
    shorthand!("median"),
    shorthand!("mode"),
    shorthand!("histogram"),
    shorthand!("any_value"),
    shorthand!("bool_and"),
    shorthand!("bool_or"),
    shorthand!("string_agg"),
    shorthand!("stddev_samp"),
    shorthand!("stddev_pop"),
    shorthand!("var_samp"),
    shorthand!("var_pop"),
    Scalar::new("list_dot_product", VECTORS, |args| vectors(args, dot))
        .fallible()
        .aliases(&["list_inner_product"])
        .doc("a, b", "The sum of the products of the elements."),
    Scalar::new("list_distance", VECTORS, |args| {
        vectors(args, |a, b| a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum::<f64>().sqrt())
    })
    .fallible()
    .doc("a, b", "The Euclidean distance."),
    Scalar::new("list_cosine_similarity", VECTORS, |args| {
        vectors(args, |a, b| (dot(a, b) / (dot(a, a) * dot(b, b)).sqrt()).clamp(-1.0, 1.0))
    })
    .fallible()
    .doc("a, b", "The cosine of the angle between them."),
];

/// The type in which `value` compares with elements of type `element`.
pub(super) fn sought_type(element: Type, value: &Expr) -> Option<Type> {
    crate::common_type([&Expr::null(element), value]).ok()
}

fn search_types(args: &[Expr], result: Type) -> Types {
    let element = sought_type(list_type(args)?.element(), args.get(1)?)?;
    Some((vec![Type::list(element.clone()), element], result))
}

fn sort_types(args: &[Expr]) -> Types {
    let list = list_type(args).filter(|_| args.len() <= 3)?;
    Some(([vec![list.clone()], vec![Text; args.len() - 1]].concat(), list))
}

fn aggregate_of(args: &[Expr]) -> Option<AggregateCall> {
    let element = Field { id: ColumnId(0), name: "element".into(), ty: list_type(args)?.element() };
    let (name, rest) = (known_text(args.get(1)?)?.to_lowercase(), args[2..].iter().cloned());
    AggregateCall::new(&name, [element.into()].into_iter().chain(rest).collect())
        .ok()
        .filter(|call| call.args.len() == 1)
}

fn aggregate_types(args: &[Expr]) -> Types {
    let call = aggregate_of(args)?;
    Some(([Type::list(call.args[0].ty())].into_iter().chain(args[1..].iter().map(Expr::ty)).collect(), call.ty))
}

/// For each list, the index of the first element that is not distinct from that row's value.
pub(super) fn find(lists: &Lists, values: &Column) -> Result<Vec<Option<usize>>> {
    let is_equal = compare(Comparison::NotDistinct, &lists.elements, &values.take(&lists.parents().into()))?.bools();
    Ok(lists.ranges().map(|mut range| range.position(|element| is_equal.value(element))).collect())
}

/// [`find`] for a call. One list for all rows is sorted and searched, not repeated for each.
fn find_in_lists(args: &Args) -> Result<Vec<Option<usize>>> {
    let (lists, values) = (&args.columns[0], &args.columns[1]);
    if lists.entries().len() > 1 {
        return find(&lists.lists()?, values);
    }
    let elements = Column::Flat(lists.entries().clone()).lists()?.elements;
    let both = Column::concat([&elements, values])?;
    let keys = if both.nulls().is_some() { Keys::of_rows(&[both], &[])? } else { Keys::new(&both, &args.ty(1))? };
    let mut order: Vec<u32> = (0..elements.len() as u32).collect();
    keys.sort(&mut order, false);
    let search = |value: usize| {
        let first = order.get(order.partition_point(|&element| keys.compare(element as usize, value).is_lt()))?;
        Some(*first as usize).filter(|&element| keys.compare(element, value).is_eq())
    };
    Ok((elements.len()..elements.len() + args.rows).map(search).collect())
}

/// Whether it descends, and whether NULLs come first.
fn sort_order(settings: [&str; 2]) -> Result<(bool, bool)> {
    let [direction, nulls] = settings.map(str::to_uppercase);
    if !matches!(&*direction, "" | "ASC" | "DESC") || !matches!(&*nulls, "" | "NULLS FIRST" | "NULLS LAST") {
        return Err(Error::data("a list is sorted 'ASC' or 'DESC', and 'NULLS FIRST' or 'NULLS LAST'"));
    }
    Ok((direction == "DESC", nulls == "NULLS FIRST"))
}

/// The elements of all the arguments, which are lists, end to end.
pub(super) struct Elements {
    lists: Vec<Lists>,
    all: Column,
    keys: Keys,
    valid: arrow::buffer::BooleanBuffer,
}

impl Elements {
    pub fn new(lists: Vec<Lists>, element: &Type) -> Result<Self> {
        let all = Column::concat(lists.iter().map(|lists| &lists.elements))?;
        Ok(Self { keys: Keys::new(&all, element)?, valid: all.valid_rows(), all, lists })
    }

    fn of(args: &Args) -> Result<Self> {
        Self::new(args.columns.iter().map(Column::lists).collect::<Result<_>>()?, &args.ty(0).element())
    }

    /// Whether an element is of the first argument.
    fn is_first(&self, element: u32) -> bool {
        (element as usize) < self.lists[0].elements.len()
    }

    /// One row's elements other than NULLs, in runs of equal values. Each run is in the order of the elements.
    pub fn runs<'a>(&'a self, row: usize, scratch: &'a mut Vec<u32>) -> impl Iterator<Item = &'a [u32]> {
        scratch.clear();
        let mut first = 0;
        for lists in &self.lists {
            scratch.extend(lists.range(row).map(|at| (first + at) as u32).filter(|&at| self.valid.value(at as usize)));
            first += lists.elements.len();
        }
        self.keys.sort(scratch, false);
        scratch.chunk_by(|&a, &b| self.keys.compare(a as usize, b as usize).is_eq())
    }
}

fn sort(args: &Args, &mut (descending, nulls_first): &mut (bool, bool)) -> Result<Column> {
    let Elements { lists, all, keys, valid } = Elements::of(&args.first(1))?;
    args.pick(&all, |row, picked| {
        let those = |are_valid| {
            let valid = &valid;
            lists[0].range(row).filter(move |&at| valid.value(at) == are_valid).map(|at| at as u32)
        };
        picked.extend(those(false).filter(|_| nulls_first));
        let start = picked.len();
        picked.extend(those(true));
        keys.sort(&mut picked[start..], descending);
        picked.extend(those(false).filter(|_| !nulls_first));
        Ok(())
    })
}

/// The distinct values that every argument has.
fn distinct(args: &Args) -> Result<Column> {
    let (elements, mut scratch) = (Elements::of(args)?, Vec::new());
    args.pick(&elements.all, |row, picked| {
        let start = picked.len();
        let is_shared = |run: &&[u32]| {
            args.columns.len() == 1 || elements.is_first(run[0]) != elements.is_first(run[run.len() - 1])
        };
        picked.extend(elements.runs(row, &mut scratch).filter(is_shared).map(|run| run[0]));
        picked[start..].sort_unstable();
        Ok(())
    })
}

fn has(args: &Args, needs_all: bool) -> Result<Column> {
    let (elements, mut scratch) = (Elements::of(args)?, Vec::new());
    args.map(|row| {
        let wanted = elements.runs(row, &mut scratch).filter(|run| !elements.is_first(run[run.len() - 1]));
        let mut found = wanted.map(|run| elements.is_first(run[0]));
        Ok(if needs_all { found.all(|is_found| is_found) } else { found.any(|is_found| is_found) })
    })
}

fn join(args: &Args) -> Result<Column> {
    let (lists, separators) = (args.lists(0)?, args.texts(1));
    let (texts, valid) = (lists.elements.texts(), lists.elements.valid_rows());
    Column::write(args.rows, args.nulls(), |row, out| {
        crate::column::check_text_size(lists.range(row).len().saturating_mul(separators.value(row).len()))?;
        let mut is_empty = true;
        for element in lists.range(row).filter(|&element| valid.value(element)) {
            out.extend([if is_empty { "" } else { separators.value(row) }, texts.value(element)]);
            is_empty = false;
        }
        Ok(!is_empty || lists.range(row).is_empty())
    })
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).fold(0.0, |sum, (a, b)| sum + a * b)
}

fn vectors(args: &Args, measure: impl Fn(&[f64], &[f64]) -> f64) -> Result<Column> {
    let [left, right] = [args.lists(0)?, args.lists(1)?];
    let (a, b, nulls) =
        (left.elements.floats(), right.elements.floats(), [&left, &right].map(|it| it.elements.nulls()));
    let has_null = |side: usize, range: Range<usize>| {
        nulls[side].as_ref().is_some_and(|nulls| nulls.slice(range.start, range.len()).null_count() > 0)
    };
    args.map(|row| match (left.range(row), right.range(row)) {
        (x, y) if x.len() == y.len() && !has_null(0, x.clone()) && !has_null(1, y.clone()) => Ok(measure(&a[x], &b[y])),
        _ => Err(args.failure(row, |call| format!("{call} needs lists of equal length, without NULLs"))),
    })
}

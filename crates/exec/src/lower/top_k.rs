//! Finds the last of the top rows in a cheap first pass, so that the scan can skip what comes after it.
//!
//! That pass reads the sort key alone and, where statistics say which row groups come first, only those.

use itertools::Itertools;
use rddql_expr::{Batch, ColumnStatistics, Comparison, Expr, Field, Result, SortKey, Value};
use rddql_rdd::{Broadcast, Step};
use rddql_sql::plan::{self, Plan};

use super::{Demand, Lowered, Lowering, is_repeatable};
use crate::sort::{Direction, RowOrder};
use crate::{BATCHES, Source, step};

/// A guess is worth two passes if it leaves at most one part in so many.
const RARE_PARTS: usize = 4;
/// A table must have this many rows for each that is wanted, or most of its pages would hold one of them.
const ROWS_PER_WANTED: u64 = 4096;

impl Lowering<'_> {
    /// These columns of at least the rows of `input` that are among the first `count` by `key`.
    pub(super) fn candidates(
        &mut self,
        input: &Plan,
        columns: Vec<(Field, Expr)>,
        key: &SortKey,
        count: usize,
    ) -> Result<Lowered> {
        let (below, computed) = match input {
            Plan::Project { input, columns } => (&**input, &columns[..]),
            _ => (input, &[][..]),
        };
        let computed_key = computed.iter().find(|(field, _)| key.expr.as_column() == Some(field));
        let key = SortKey { expr: computed_key.map_or(&key.expr, |(_, expr)| expr).clone(), ..key.clone() };
        let demand = Demand::default().reading(columns.iter().map(|(_, expr)| expr));
        let computed = Vec::from_iter(computed.iter().filter(|(field, _)| demand.wants(field)).cloned());
        let demand = demand.reading(computed.iter().map(|(_, expr)| expr));
        let Plan::Scan(scan) = below else { return self.computed(input, columns, Default::default()) };
        let Some(first_pass) = self.first_pass(scan, &demand, &key, count)? else {
            return self.computed(input, columns, Default::default());
        };
        let bound = self.bound(&Plan::Scan(first_pass), &key, count)?;
        let rows = self.scan(scan, &demand, Some(bound))?;
        Ok(if computed.is_empty() { rows } else { rows.project(computed) }.project(columns))
    }

    /// The rows to take a bound from, if that is much cheaper than reading all that is demanded. Any rows will do.
    fn first_pass(
        &self,
        scan: &plan::Scan,
        demand: &Demand,
        key: &SortKey,
        count: usize,
    ) -> Result<Option<plan::Scan>> {
        let position = |read: &Field| scan.columns.iter().find(|(field, _)| field == read).map(|(_, at)| *at);
        let Source::Stored(table) = self.sources.source(&scan.table)? else { return Ok(None) };
        if !(table.is_columnar()
            && is_repeatable(scan.filters.iter().chain([&key.expr]))
            && key.expr.columns().into_iter().all(|read| position(read).is_some())
            && !key.expr.ty().is_nested()
            && (1..=table.rows() / ROWS_PER_WANTED).contains(&(count as u64)))
        {
            return Ok(None);
        }
        let weight = |demand: Demand| -> usize {
            let demand = demand.reading(&scan.filters);
            let read = scan.columns.iter().filter(|(field, _)| demand.wants(field));
            read.map(|(field, _)| if field.ty.is_float() || field.ty.range().is_some() { 1 } else { 4 }).sum()
        };
        let is_wide = weight(demand.clone()) >= 3 * weight(Demand::default().reading([&key.expr])).max(1);
        // Filters may leave too few rows before a guess, and then wide rows would have no bound at all.
        let column = key.expr.as_column().and_then(position).filter(|_| scan.filters.is_empty() || !is_wide);
        let guess = column.and_then(|column| guess_last(&table.part_statistics(column), key.descending, count));
        let mut first_pass = scan.clone();
        first_pass.filters.extend(guess.clone().map(|last| not_after(key, last)));
        Ok((is_wide || guess.is_some()).then_some(first_pass))
    }

    /// A condition that passes the rows whose key does not come after that of row number `count`.
    fn bound(&mut self, rows: &Plan, key: &SortKey, count: usize) -> Result<Broadcast<Expr>> {
        let (column, _) = self.with_keys(&rows.fields(), &[&key.expr], &Demand::default());
        let (order, key) = (RowOrder(vec![(0, Direction::of(key))]), key.clone());
        let keys = self.computed(rows, column, Default::default())?.rdd;
        let keys = keys.top_by_order(step("takeOrdered", format_args!("{count} by {key}")), order, count);
        Ok(keys.broadcast(Step::new("collect").detail("the last key"), BATCHES, move |keys, task| {
            if keys.rows() < count {
                return Ok(Expr::bool(true));
            }
            Ok(not_after(&key, Batch::concat(&keys.into_vec(task)?)?.columns()[0].value(count - 1)?))
        }))
    }
}

/// A key that `count` rows probably reach, though few of a table's parts do.
fn guess_last(parts: &[(usize, ColumnStatistics)], descending: bool, count: usize) -> Option<Value> {
    let order = |a: &&Value, b: &&Value| if descending { b.compare(a) } else { a.compare(b) };
    let end = |part: &'_ ColumnStatistics, is_last: bool| {
        if descending == is_last { part.min.clone() } else { part.max.clone() }
    };
    let firsts: Vec<Value> = parts.iter().map(|(_, part)| end(part, false)).collect::<Option<_>>()?;
    let firsts = firsts.iter().sorted_by(order).collect_vec();
    // Each part has a row at its first key, and all its rows come by its last.
    let lasts = parts.iter().filter(|(rows, _)| *rows >= count).filter_map(|(_, part)| end(part, true)).collect_vec();
    let likely = lasts.iter().chain(firsts.get(count - 1).copied()).min_by(order);
    let is_rare =
        |last: &&Value| firsts.partition_point(|first| order(first, last).is_le()) * RARE_PARTS <= parts.len();
    likely.filter(is_rare).cloned()
}

fn not_after(key: &SortKey, last: Value) -> Expr {
    let (own, is_null) = (key.expr.without_widening(), key.expr.clone().null_test());
    if last.is_null() {
        return if key.nulls_first { is_null } else { Expr::bool(true) };
    }
    let op = if key.descending { Comparison::GtEq } else { Comparison::LtEq };
    let compared = Expr::Compare(op, own.clone().into(), Expr::Literal(last, own.ty()).into());
    if key.nulls_first { Expr::or([compared, is_null]) } else { compared }
}

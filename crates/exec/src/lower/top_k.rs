//! Finds the last of the top rows from the sort key alone, so that the scan decodes its other columns for few rows.

use rddql_expr::{Batch, Comparison, Expr, Field, Result, SortKey, Value};
use rddql_rdd::{Broadcast, Step};
use rddql_sql::plan::{self, Plan};

use super::{Demand, Lowered, Lowering, is_repeatable};
use crate::BATCHES;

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
        match below {
            Plan::Scan(scan) if self.is_worth_two_passes(scan, &demand, &key, count)? => {
                let bound = self.bound(below, &key, count)?;
                let rows = self.scan(scan, &demand, Some(bound))?;
                Ok(if computed.is_empty() { rows } else { rows.project(computed) }.project(columns))
            }
            _ => self.computed(input, columns, Default::default()),
        }
    }

    fn is_worth_two_passes(&self, scan: &plan::Scan, demand: &Demand, key: &SortKey, count: usize) -> Result<bool> {
        let weight = |demand: &Demand| -> usize {
            let read = scan.columns.iter().filter(|(field, _)| demand.wants(field));
            read.map(|(field, _)| if field.ty.is_float() || field.ty.range().is_some() { 1 } else { 4 }).sum()
        };
        let first_pass = Demand::default().reading(scan.filters.iter().chain([&key.expr]));
        let rows = self.sources.source(&scan.table)?.rows_if_columnar().unwrap_or(0);
        Ok(is_repeatable(scan.filters.iter().chain([&key.expr]))
            && key.expr.columns().into_iter().all(|read| scan.columns.iter().any(|(field, _)| field == read))
            && !key.expr.ty().is_nested()
            && (1..=rows / ROWS_PER_WANTED).contains(&(count as u64))
            && weight(&demand.clone().reading(&scan.filters)) >= 3 * weight(&first_pass).max(1))
    }

    /// A condition that passes the rows whose key does not come after that of row number `count`.
    fn bound(&mut self, scan: &Plan, key: &SortKey, count: usize) -> Result<Broadcast<Expr>> {
        let (keys, key) = (self.sort(scan, std::slice::from_ref(key), Some(count), Demand::default())?, key.clone());
        Ok(keys.rdd.broadcast(Step::new("collect").detail("the last key"), BATCHES, move |keys, task| {
            if keys.rows() < count {
                return Ok(Expr::bool(true));
            }
            Ok(not_after(&key, Batch::concat(&keys.into_vec(task)?)?.columns()[0].value(count - 1)?))
        }))
    }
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

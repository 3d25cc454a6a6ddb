//! Lowers a scan. Its splits are chosen only after the joins whose keys filter it have built their groups.

use std::fmt::Write;
use std::sync::{Arc, OnceLock};

use itertools::Itertools;
use rddql_expr::{Expr, Field, Result, without_secrets};
use rddql_formats::{Scan, ScanRequest};
use rddql_rdd::{Broadcast, Step};
use rddql_sql::plan;

use super::{Demand, Lowered, Lowering, is_repeatable};
use crate::join::key_filter;
use crate::step;

impl Lowering<'_> {
    /// `bound` is one more filter, on demanded columns, which an earlier stage finds.
    pub(super) fn scan(&self, scan: &plan::Scan, demand: &Demand, bound: Option<Broadcast<Expr>>) -> Result<Lowered> {
        let read = demand.clone().reading(&scan.filters);
        let columns = scan.columns.iter().filter(|(field, _)| read.wants(field)).cloned().collect_vec();
        let output = columns.iter().positions(|(field, _)| demand.wants(field)).collect_vec();
        let fields: Vec<Field> = output.iter().map(|&position| columns[position].0.clone()).collect();
        let key_filters = demand.key_filters.0.iter().filter_map(|filter| {
            Some((columns.iter().position(|(field, _)| field.id == filter.column)?, filter.clone()))
        });
        let (key_filters, filters) = (key_filters.collect_vec(), scan.filters.clone());

        let mut detail = format!("{} [{}]", without_secrets(&scan.table), fields.iter().join(", "));
        if !filters.is_empty() {
            _ = write!(detail, " where {}", Expr::and(filters.clone()));
        }
        if !key_filters.is_empty() {
            _ = write!(
                detail,
                ", key filter on {}",
                key_filters.iter().map(|(position, _)| &columns[*position].0).join(", ")
            );
        }
        if bound.is_some() {
            detail.push_str(", up to the last key");
        }
        let run = Arc::new(OnceLock::<Arc<Scan>>::new());
        let counted = run.clone();
        let step = step("scan", detail).repeatable(is_repeatable(&filters));
        let step = step.counters(move || counted.get().map_or_else(Vec::new, |scan| scan.counters()));
        let step = key_filters.iter().fold(step, |step, (_, filter)| step.reading(&filter.rows));
        let step = bound.iter().fold(step, Step::reading);

        let start = move || {
            let key_filters =
                key_filters.iter().filter_map(|(position, it)| Some((*position, key_filter(it.rows.value(), it.key)?)));
            let filters = filters.iter().chain(bound.iter().map(|bound| &**bound.value())).cloned().collect();
            let (columns, output) = (columns.clone(), output.clone());
            Arc::new(Scan::new(ScanRequest { columns, output, filters, key_filters: key_filters.collect() }))
        };
        let rdd = self.sources.source(&scan.table)?.scan(self.context, step, move || run.get_or_init(&start).clone());
        Ok(Lowered { rdd, fields })
    }
}

//! Lowers a window: each partition's rows are brought together in order, and then the calls are computed.

use std::sync::Arc;

use itertools::Itertools;
use rddql_expr::{Expr, Field, Result, SortKey};
use rddql_rdd::{Reducers, Step};
use rddql_sql::plan::{Plan, WindowCall};

use super::{Demand, Lowered, Lowering, is_repeatable, passed_on};
use crate::sort::{Direction, RowOrder};
use crate::window::{Sheet, Window};
use crate::{BATCHES, scatter, step};

/// Few enough rows for a reducer to sort in the cache.
const REDUCERS: Reducers = Reducers::Adaptive { buckets: 256, rows: 1 << 16 };
/// How many pages of a window without partitions make a task.
const PAGES_PER_TASK: usize = 4;

impl Lowering<'_> {
    pub(super) fn window(
        &mut self,
        input: &Plan,
        partition: &[Expr],
        order: &[SortKey],
        calls: &[(Field, WindowCall)],
        demand: Demand,
    ) -> Result<Lowered> {
        let (results, calls): (Vec<Field>, Vec<WindowCall>) =
            calls.iter().filter(|(field, _)| demand.wants(field)).cloned().unzip();
        // A filter on a partition key drops whole partitions. Any other would change the frames.
        let key_filters = demand
            .key_filters
            .through(&partition.iter().filter_map(Expr::as_column).cloned().map(passed_on).collect_vec());
        if calls.is_empty() {
            return self.lower(input, Demand { key_filters, ..demand });
        }
        let keys = partition.iter().chain(order.iter().map(|key| &key.expr)).collect_vec();
        let (columns, positions) =
            self.with_keys(&input.fields(), &keys, &demand.clone().reading(calls.iter().flat_map(WindowCall::exprs)));
        let input = self.computed(input, columns, key_filters)?.compact();

        let directions =
            partition.iter().map(|key| Direction::ascending(&key.ty())).chain(order.iter().map(Direction::of));
        let all = RowOrder(positions.into_iter().zip(directions).collect());
        let (by_partition, by_order) = all.0.split_at(partition.len());
        let kept = input.fields.iter().positions(|field| demand.wants(field)).collect_vec();
        let fields = kept.iter().map(|&position| input.fields[position].clone()).chain(results).collect();
        let computing = step("mapPartitions", format_args!("window {}", calls.iter().join(", ")));
        let computing = computing.repeatable(is_repeatable(calls.iter().flat_map(WindowCall::exprs)));
        let window = Arc::new(Window::new(
            input.fields,
            kept,
            RowOrder(by_partition.to_vec()),
            RowOrder(by_order.to_vec()),
            calls,
        )?);

        if partition.is_empty() {
            let by = step("sortByKey", format_args!("by {}", order.iter().join(", ")));
            let (sorted, layout) =
                (if order.is_empty() { input.rdd } else { input.rdd.sort_by_order(by, all) }, window.clone());
            let sheet =
                sorted.broadcast(Step::new("collect").detail("as one window partition"), BATCHES, move |rows, task| {
                    Sheet::new(&layout, rows.into_chunks(task), task)
                });
            let (computing, listed) = (computing.reading(&sheet), sheet.clone());
            let stretches = move || {
                let pages = listed.value().pages();
                Ok((0..pages).step_by(PAGES_PER_TASK).map(|first| first..pages.min(first + PAGES_PER_TASK)).collect())
            };
            let rdd = self.context.source(computing, stretches, move |pages, task| {
                window.compute(sheet.value().clone(), pages.clone(), task)
            });
            return Ok(Lowered { rdd, fields });
        }
        let (keys, kinds): (Vec<_>, Vec<_>) =
            by_partition.iter().map(|(position, direction)| (*position, direction.kind)).unzip();
        let by = partition.iter().map(Expr::to_string).chain(order.iter().map(SortKey::to_string)).join(", ");
        let sorted = input.rdd.shuffle_and_sort(
            step("repartitionAndSortWithinPartitions", format_args!("by {by}")),
            REDUCERS,
            move |batches, buckets| scatter::by_hash(batches, &kinds, &keys, buckets),
            all,
        );
        let rdd = sorted.transform(computing, move |_, rows, task| {
            let sheet = Arc::new(Sheet::new(&window, rows, task)?);
            window.compute(sheet.clone(), 0..sheet.pages(), task)
        });
        Ok(Lowered { rdd, fields })
    }
}

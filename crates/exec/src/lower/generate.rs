//! Lowers the nodes that make rows: VALUES, series, the copies for grouping sets, and UNNEST.

use arrow::array::UInt32Array;
use itertools::Itertools;
use rddql_expr::{BATCH_ROWS, Batch, Column, Evaluator, Expr, Field, Result};
use rddql_sql::plan::Plan;

use super::{Demand, Lowered, Lowering, is_repeatable};
use crate::{batches, chunks, sliced, step};

/// A series has partitions of this many rows, unless that would make too many.
const SERIES_ROWS: u64 = 1 << 17;
const MOST_SERIES_PARTITIONS: u64 = 1 << 12;

impl Lowering<'_> {
    pub(super) fn values(&self, fields: &[Field], rows: &[Vec<Expr>]) -> Lowered {
        let step =
            step("parallelize", format_args!("{} rows", rows.len())).repeatable(is_repeatable(rows.iter().flatten()));
        let (columns, rows) = (fields.to_vec(), rows.to_vec());
        let rdd = self.context.source(
            step,
            || Ok(vec![()]),
            move |(), _| {
                let column = |(position, field): (usize, &Field)| {
                    let values = rows.iter().map(|row| row[position].constant_value()).collect::<Result<Vec<_>>>()?;
                    Column::from_values(&values, &field.ty)
                };
                Ok(sliced(Batch::new(columns.iter().enumerate().map(column).collect::<Result<_>>()?, rows.len())))
            },
        );
        Lowered { rdd, fields: fields.to_vec() }
    }

    pub(super) fn series(&self, field: &Field, rows: u64) -> Lowered {
        let size = SERIES_ROWS.max(rows.div_ceil(MOST_SERIES_PARTITIONS));
        let ranges = move || {
            Ok((0..rows).step_by(size as usize).map(|start| start..rows.min(start.saturating_add(size))).collect())
        };
        let rdd = self.context.source(
            step("range", format_args!("{rows} rows")).expecting(rows).portable(true),
            ranges,
            |range, _| {
                let end = range.end;
                Ok(Box::new(range.clone().step_by(BATCH_ROWS).map(move |start| {
                    let len = (end - start).min(BATCH_ROWS as u64) as usize;
                    let numbers = Vec::from_iter((0..len as i64).map(|offset| offset.wrapping_add_unsigned(start)));
                    Ok(vec![Batch::new(vec![Column::from_ints(numbers, None)], len)])
                })))
            },
        );
        Lowered { rdd, fields: vec![field.clone()] }
    }

    pub(super) fn expand(
        &mut self,
        input: &Plan,
        fields: &[Field],
        projections: &[Vec<Expr>],
        demand: &Demand,
    ) -> Result<Lowered> {
        let wanted = fields.iter().positions(|field| demand.wants(field)).collect_vec();
        let projections = projections
            .iter()
            .map(|all| wanted.iter().map(|&position| all[position].clone()).collect_vec())
            .collect_vec();
        let input = self.lower(input, Demand::default().reading(projections.iter().flatten()))?;
        let step = step("flatMap", format_args!("{} copies of each row", projections.len()));
        let rdd =
            input.rdd.transform(step.repeatable(is_repeatable(projections.iter().flatten())), move |_, rows, _| {
                let mut evaluators: Vec<_> =
                    projections.iter().map(|exprs| Evaluator::new(exprs, &input.fields)).try_collect()?;
                let copies = move |batch: Batch| {
                    evaluators.iter_mut().map(|evaluator| Ok(evaluator.evaluate(&batch)?)).collect_vec()
                };
                Ok(chunks(batches(rows).map_ok(copies).flatten_ok().map(rddql_rdd::Result::flatten)))
            });
        Ok(Lowered { rdd, fields: wanted.iter().map(|&position| fields[position].clone()).collect() })
    }

    pub(super) fn unnest(&mut self, input: &Plan, lists: &[(Field, Expr)], demand: Demand) -> Result<Lowered> {
        let (elements, exprs): (Vec<Field>, Vec<Expr>) = lists.iter().cloned().unzip();
        let input = self.lower(input, demand.clone().reading(&exprs))?;
        let kept = input.fields.iter().positions(|field| demand.wants(field)).collect_vec();
        let fields = kept.iter().map(|&position| input.fields[position].clone()).chain(elements).collect();
        let step =
            step("flatMap", format_args!("unnest {}", exprs.iter().join(", "))).repeatable(is_repeatable(&exprs));
        let rdd = input.rdd.transform(step, move |_, rows, _| {
            let (mut evaluator, kept) = (Evaluator::new(&exprs, &input.fields)?, kept.clone());
            let mut unnested =
                move |batch: Batch| Ok(unnest(&batch.project(&kept), &evaluator.evaluate(&batch)?)?.into_slices());
            Ok(chunks(batches(rows).map(move |batch| batch.and_then(&mut unnested)).flatten_ok()))
        });
        Ok(Lowered { rdd, fields })
    }
}

/// Each row once for each element of its longest list, with those elements.
fn unnest(rows: &Batch, lists: &Batch) -> Result<Batch> {
    let lists: Vec<_> = lists.columns().iter().map(Column::lists).try_collect()?;
    let (parents, elements) = match &lists[..] {
        [only] => (only.parents(), vec![only.elements.clone()]),
        _ => {
            let longest = |row| lists.iter().map(|list| list.range(row).len()).max().unwrap_or(0);
            let places = (0..rows.len()).flat_map(|row| (0..longest(row)).map(move |nth| (row, nth))).collect_vec();
            let padded = |list: &rddql_expr::Lists| {
                let element = |&(row, nth): &(usize, usize)| list.range(row).nth(nth).map(|element| element as u32);
                list.elements.take(&UInt32Array::from_iter(places.iter().map(element)))
            };
            (places.iter().map(|&(row, _)| row as u32).collect(), lists.iter().map(padded).collect())
        }
    };
    let len = parents.len();
    Ok(Batch::new([rows.take(&parents.into()).into_columns(), elements].concat(), len))
}

//! Window functions over rows that are sorted by partition, then by the window's order.
//!
//! The rows are first laid out as a [`Sheet`]: pages that may spill, and bitmaps of where partitions and peers start.
//! Then any stretch of them can be computed on its own, a batch at a time, with whatever other pages it needs. So one
//! huge partition neither has to fit in memory nor keeps to one thread.

mod aggregate;
mod frames;
mod functions;
mod marks;
mod sheet;
mod summary;

use std::ops::Range;
use std::sync::Arc;

use functions::Computer;
use rddql_expr::{BATCH_ROWS, Batch, Expr, Field};
use rddql_rdd::{Chunks, Result, Task};
use rddql_sql::plan::{WindowCall, WindowFunction};
use sheet::Reader;
pub use sheet::Sheet;

use crate::chunks;
use crate::sort::RowOrder;

/// The calls that share one partitioning and order. Its output is the kept columns, then the calls.
pub struct Window {
    input: Vec<Field>,
    kept: Vec<usize>,
    partition: RowOrder,
    order: RowOrder,
    /// Each call, with where its columns are in a page.
    calls: Vec<(WindowCall, Range<usize>)>,
    /// What calls read of other rows than their own. A page has these after the input's columns.
    looked_up: Vec<Expr>,
}

impl Window {
    pub fn new(
        input: Vec<Field>,
        kept: Vec<usize>,
        partition: RowOrder,
        order: RowOrder,
        calls: Vec<WindowCall>,
    ) -> Result<Self, rddql_expr::Error> {
        let (mut looked_up, mut placed) = (Vec::new(), Vec::new());
        for call in calls {
            let first = input.len() + looked_up.len();
            match &call.function {
                WindowFunction::Shift { value, .. } | WindowFunction::Nth { value, .. } => {
                    looked_up.push(value.clone())
                }
                WindowFunction::Aggregate(aggregate) => {
                    for input in aggregate.inputs().cloned() {
                        looked_up.push(match aggregate.filter.clone().filter(|_| input.can_fail()) {
                            Some(filter) => Expr::case(vec![(filter, input.clone())], Expr::null(input.ty()))?,
                            None => input,
                        });
                    }
                    looked_up.extend(aggregate.filter.clone());
                }
                _ => {}
            }
            placed.push((call, first..input.len() + looked_up.len()));
        }
        Ok(Self { input, kept, partition, order, calls: placed, looked_up })
    }

    /// The output for some pages of a sheet.
    pub fn compute(self: &Arc<Self>, sheet: Arc<Sheet>, pages: Range<usize>, task: &Task) -> Result<Chunks<Batch>> {
        let mut computers = (0..self.calls.len()).map(|call| Computer::new(self, call)).collect::<Result<Vec<_>>>()?;
        let (window, mut reader) = (self.clone(), Reader::new(sheet.clone(), task.clone()));
        let slices = pages.flat_map(move |page| {
            let rows = sheet.rows_of(page);
            rows.clone().step_by(BATCH_ROWS).map(move |start| (page, start..rows.end.min(start + BATCH_ROWS)))
        });
        Ok(chunks(slices.map(move |(page, rows)| -> Result<Batch> {
            let offset = rows.start - reader.sheet.rows_of(page).start;
            let batch = reader.page(page)?.slice(offset, rows.len());
            let (own, mut columns) =
                (batch.project(&Vec::from_iter(0..window.input.len())), batch.project(&window.kept).into_columns());
            let place = frames::Place::new(reader.sheet.clone(), rows.clone());
            for computer in &mut computers {
                columns.push(computer.compute(&own, &place, &mut reader)?);
            }
            Ok(Batch::new(columns, rows.len()))
        })))
    }
}

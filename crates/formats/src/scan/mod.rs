//! The scan that every source shares.

mod coalesce;
mod counters;
mod driver;
mod prune;
mod selection;
mod steps;

use std::ops::Range;
use std::sync::Arc;

pub(crate) use counters::{Counter, Counters};
use driver::Driver;
use rddql_expr::{Batch, Column, ColumnStatistics, Expr, Field, KeyFilter, Result, Value};
pub(crate) use selection::Selection;
use steps::Step;

use crate::Batches;

/// What to read from a table.
pub struct ScanRequest {
    /// Each column that the filters or the output need, with its position in the table.
    pub columns: Vec<(Field, usize)>,
    /// The columns of each batch, as positions in `columns`.
    pub output: Vec<usize>,
    /// Conditions that every row must pass. One that can fail sees only the rows that pass those before it.
    pub filters: Vec<Expr>,
    /// Filters that a row need not pass, each on a position in `columns` whose type fits 64 bits.
    pub key_filters: Vec<(usize, Arc<KeyFilter>)>,
}

/// One run of a [`ScanRequest`]: what its splits share, learn and count.
///
/// A split is read a window of rows at a time. Each filter decodes its columns for the rows that are still selected
/// and narrows the selection; the output columns come last, for the survivors alone. The filters are timed as they
/// run, and each window takes them in the order that has been cheapest so far.
pub struct Scan {
    pub request: ScanRequest,
    steps: Vec<Step>,
    pub(crate) counters: Counters,
}

/// One column of one split. Windows are asked for in order and never overlap, but there may be gaps between them.
pub(crate) trait ColumnReader: Send {
    /// The row at which a window that starts at `row` must end at the latest, such as the end of a page.
    fn boundary(&mut self, _row: usize) -> Result<usize> {
        Ok(usize::MAX)
    }

    /// The selected rows, of which there is at least one, of the window that starts at `row`.
    fn read(&mut self, row: usize, selection: &Selection) -> Result<Column>;

    /// Roughly the nanoseconds that reading a row takes.
    fn cost(&self) -> f64 {
        0.1
    }
}

impl ColumnReader for Column {
    fn read(&mut self, row: usize, selection: &Selection) -> Result<Column> {
        Ok(selection.column(&self.slice(row, selection.window())))
    }
}

/// The filters that statistics could not settle for some rows, as positions in [`Scan::steps`].
#[derive(Clone)]
pub(crate) struct Undecided(Vec<usize>);

impl Scan {
    pub fn new(request: ScanRequest) -> Self {
        Self { steps: steps::plan(&request), request, counters: Counters::default() }
    }

    /// What was read and skipped so far, for `EXPLAIN ANALYZE`. Counts of zero are left out.
    pub fn counters(&self) -> Vec<(&'static str, u64)> {
        self.counters.report()
    }

    /// The rows that pass of a batch that has all the table's columns.
    pub fn over(self: &Arc<Self>, batch: Batch) -> Result<Batches> {
        self.run(0..batch.len(), &Undecided((0..self.steps.len()).collect()), |column| {
            Ok(Box::new(batch.columns()[column].clone()))
        })
    }

    /// The rows that pass of batches that have the request's columns. The filters are prepared only once.
    pub(crate) fn over_each(
        self: &Arc<Self>,
        mut batches: impl Iterator<Item = Result<Batch>> + Send + 'static,
    ) -> Batches {
        let (scan, mut driver) = (self.clone(), None::<Driver>);
        Box::new(coalesce::Coalesced::new(std::iter::from_fn(move || {
            loop {
                if let Some(passed) = driver.as_mut().and_then(Iterator::next) {
                    return Some(passed);
                }
                match batches.next()?.and_then(|batch| Driver::resume(driver.take(), &scan, batch)) {
                    Ok(resumed) => driver = Some(resumed),
                    Err(error) => return Some(Err(error)),
                }
            }
        })))
    }

    /// Whether a filter fails on every row in which some table columns have these values.
    pub(crate) fn rejects<'a>(&self, constant: impl Fn(usize) -> Option<&'a Value>) -> Result<bool> {
        for step in self.steps.iter().filter(|step| !step.columns.is_empty()) {
            let columns = step.columns.iter().map(|&column| &self.request.columns[column]);
            let known: Option<Vec<_>> = columns.map(|(field, position)| Some((field, constant(*position)?))).collect();
            if known.map(|known| step.rejects(&known)).transpose()? == Some(true) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The filters left to apply to rows whose table columns have these statistics, or `None` if no row can pass.
    pub(crate) fn prune(&self, statistics: impl Fn(usize) -> ColumnStatistics) -> Option<Undecided> {
        let mut undecided = Vec::new();
        for (index, step) in self.steps.iter().enumerate() {
            let known = step.columns.iter().map(|&column| &self.request.columns[column]);
            let known: Vec<_> = known.map(|(field, position)| (field, statistics(*position))).collect();
            match step.decide(&known) {
                Some(true) => self.counters.add(Counter::FiltersProved, 1),
                Some(false) => {
                    self.counters.add(Counter::PartsPruned, 1);
                    return None;
                }
                None => undecided.push(index),
            }
        }
        Some(Undecided(undecided))
    }

    /// Scans `rows`, opening a reader for each table column that turns out to be needed.
    pub(crate) fn run(
        self: &Arc<Self>,
        rows: Range<usize>,
        filters: &Undecided,
        open: impl FnMut(usize) -> Result<Box<dyn ColumnReader>>,
    ) -> Result<Batches> {
        Ok(Box::new(coalesce::Coalesced::new(Driver::new(self.clone(), rows, &filters.0, open)?)))
    }
}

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
use itertools::Itertools;
use rddql_expr::{Batch, Column, ColumnStatistics, Expr, Field, KeyFilter, Result, Value};
pub(crate) use selection::Selection;
use steps::{Step, Test};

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

/// What statistics could not settle about some rows.
#[derive(Clone)]
pub(crate) struct Undecided {
    /// The filters that are left, as positions in [`Scan::steps`].
    steps: Vec<usize>,
    /// The rows that are known to fail. The ranges are in order, and apart.
    ruled_out: Vec<Range<usize>>,
}

impl Undecided {
    fn of(steps: impl IntoIterator<Item = usize>) -> Self {
        Self { steps: steps.into_iter().collect(), ruled_out: Vec::new() }
    }

    /// The same filters, for all rows but these.
    pub fn but_for(&self, rows: Vec<Range<usize>>) -> Self {
        let joined = |a: Range<usize>, b: Range<usize>| {
            if b.start <= a.end { Ok(a.start..a.end.max(b.end)) } else { Err((a, b)) }
        };
        let ruled_out = rows.into_iter().sorted_by_key(|rows| rows.start).coalesce(joined).collect();
        Self { steps: self.steps.clone(), ruled_out }
    }

    /// The first run of rows from `row` on that may pass.
    pub fn rows_from(&self, row: usize) -> Range<usize> {
        let next = self.ruled_out.partition_point(|rows| rows.start <= row);
        let start = self.ruled_out[..next].last().map_or(row, |rows| rows.end.max(row));
        start..self.ruled_out.get(next).map_or(usize::MAX, |rows| rows.start)
    }
}

/// A filter that reads only one column.
pub(crate) struct ColumnFilter<'a> {
    /// Its position in the table.
    pub column: usize,
    field: &'a Field,
    step: &'a Step,
}

impl ColumnFilter<'_> {
    /// Whether no row passes where the column has these statistics.
    pub fn rules_out(&self, statistics: ColumnStatistics) -> bool {
        self.step.decide(&[(self.field, statistics)]) == Some(false)
    }

    /// The values that can pass, if the filter names them.
    pub fn accepted_values(&self) -> Option<Vec<&Value>> {
        if let Test::Condition(condition) = &self.step.test { prune::accepted_values(condition) } else { None }
    }
}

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
        self.run(0..batch.len(), &Undecided::of(0..self.steps.len()), |column| {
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
        Some(Undecided::of(undecided))
    }

    pub(crate) fn column_filters(&self, filters: &Undecided) -> impl Iterator<Item = ColumnFilter<'_>> {
        filters.steps.iter().map(|&step| &self.steps[step]).filter_map(|step| {
            let (field, column) = &self.request.columns[*step.columns.iter().exactly_one().ok()?];
            Some(ColumnFilter { column: *column, field, step })
        })
    }

    /// Scans `rows`, opening a reader for each table column that turns out to be needed.
    pub(crate) fn run(
        self: &Arc<Self>,
        rows: Range<usize>,
        filters: &Undecided,
        open: impl FnMut(usize) -> Result<Box<dyn ColumnReader>>,
    ) -> Result<Batches> {
        Ok(Box::new(coalesce::Coalesced::new(Driver::new(self.clone(), rows, filters.clone(), open)?)))
    }
}

//! Reads one split, a window at a time.

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use arrow::array::ArrayRef;
use arrow::buffer::BooleanBuffer;
use rddql_expr::{BATCH_ROWS, Batch, Column, Ints, KeyFilter, Predicate, Result, simd};

use super::steps::Test;
use super::{ColumnReader, Counter, Scan, Selection, Undecided};

/// The most rows in a window. Windows grow as filters reject more, so that each still yields about a batch.
const MAX_WINDOW: usize = 8 * BATCH_ROWS;
/// Work done once for each entry of a dictionary pays if there are this many rows for each.
const ROWS_PER_ENTRY: usize = 3;

pub(super) struct Driver {
    scan: Arc<Scan>,
    /// The rows that are left.
    rows: Range<usize>,
    undecided: Undecided,
    /// Dictionaries of up to this many entries count as small.
    small_dictionary: usize,
    /// For each column of the request, unless nothing reads it.
    readers: Vec<Option<Box<dyn ColumnReader>>>,
    filters: Vec<Filter>,
    window: usize,
    /// Whether no window has been read yet.
    fresh: bool,
}

/// A step of the scan, with what this split keeps for it.
struct Filter {
    step: usize,
    read_cost: f64,
    state: FilterState,
}

enum FilterState {
    Condition(Predicate),
    /// The filter, and which entries of the last small dictionary pass it.
    Keys(Arc<KeyFilter>, Option<(ArrayRef, BooleanBuffer)>),
}

/// The state of the rows that start at `first`.
struct Window {
    first: usize,
    selection: Selection,
    /// The selected rows of the columns that have been read and will be needed again.
    columns: Vec<Option<Column>>,
}

impl Driver {
    pub fn new(
        scan: Arc<Scan>,
        rows: Range<usize>,
        undecided: Undecided,
        mut open: impl FnMut(usize) -> Result<Box<dyn ColumnReader>>,
    ) -> Result<Self> {
        let (request, steps) = (&scan.request, &undecided.steps);
        let mut readers: Vec<_> = request.columns.iter().map(|_| None).collect();
        for &column in steps.iter().flat_map(|&step| &scan.steps[step].columns).chain(&request.output) {
            if readers[column].is_none() {
                readers[column] = Some(open(request.columns[column].1)?);
            }
        }
        let filter = |&step: &usize| {
            let columns = &scan.steps[step].columns;
            let state = match &scan.steps[step].test {
                Test::Keys(keys) => FilterState::Keys(keys.clone(), None),
                Test::Condition(condition) => {
                    let input: Vec<_> = columns.iter().map(|&column| request.columns[column].0.clone()).collect();
                    FilterState::Condition(Predicate::new(condition, &input)?)
                }
            };
            let read_cost = columns.iter().flat_map(|&column| &readers[column]).map(|reader| reader.cost()).sum();
            Ok(Filter { step, read_cost, state })
        };
        let filters = steps.iter().map(filter).collect::<Result<_>>()?;
        let small_dictionary = (rows.len() / ROWS_PER_ENTRY).min(MAX_WINDOW);
        Ok(Self { scan, rows, undecided, small_dictionary, readers, filters, window: BATCH_ROWS, fresh: true })
    }

    /// A driver for a batch that has the request's columns. It keeps the filters of the one for the batch before.
    pub fn resume(earlier: Option<Self>, scan: &Arc<Scan>, batch: Batch) -> Result<Self> {
        let rows = 0..batch.len();
        let readers = batch.columns().iter().map(|column| Some(Box::new(column.clone()) as _)).collect();
        let first = || {
            let all = Undecided::of(0..scan.steps.len());
            Self::new(scan.clone(), rows.clone(), all, |_| Ok(Box::new(batch.columns()[0].clone())))
        };
        Ok(Self { readers, rows: rows.clone(), ..earlier.map_or_else(first, Ok)? })
    }

    fn next_batch(&mut self) -> Result<Option<Batch>> {
        while let Some(mut window) = self.next_window()? {
            self.filter(&mut window)?;
            let (scanned, kept) = (window.selection.window(), window.selection.len());
            self.scan.counters.add(Counter::RowsScanned, scanned);
            // A little under a batch, so that chance seldom takes it over.
            let wanted = (scanned * (BATCH_ROWS - BATCH_ROWS / 16) / kept.max(1)).next_multiple_of(64);
            self.window = wanted.clamp(BATCH_ROWS, MAX_WINDOW);
            if kept > 0 {
                let scan = self.scan.clone();
                let columns = scan.request.output.iter().map(|&column| self.output(&mut window, column));
                return Ok(Some(Batch::new(columns.collect::<Result<_>>()?, kept)));
            }
        }
        Ok(None)
    }

    fn next_window(&mut self) -> Result<Option<Window>> {
        let open = self.undecided.rows_from(self.rows.start);
        let (first, mut end) = (open.start, open.end.min(self.rows.end));
        if first >= end {
            return Ok(None);
        }
        for reader in self.readers.iter_mut().flatten() {
            end = end.min(reader.boundary(first)?);
        }
        // Windows of equal size leave no sliver before the boundary.
        let windows = (end - first).div_ceil(self.window);
        let len = (end - first).div_ceil(windows).next_multiple_of(64).min(end - first);
        self.rows.start = first + len;
        Ok(Some(Window { first, selection: Selection::all(len), columns: vec![None; self.readers.len()] }))
    }

    /// Narrows the window's selection to the rows that pass.
    fn filter(&mut self, window: &mut Window) -> Result<()> {
        let (scan, order) = (self.scan.clone(), self.order());
        for (done, &filter) in order.iter().enumerate() {
            let step = &scan.steps[self.filters[filter].step];
            let inputs = step.columns.iter().map(|&position| match self.column(window, position)? {
                coded if step.columns.len() == 1 && coded.entries().len() <= self.small_dictionary => Ok(coded),
                _ => self.output(window, position),
            });
            let inputs = Batch::new(inputs.collect::<Result<_>>()?, window.selection.len());

            let start = Instant::now();
            let kept = Selection::from_mask(&self.filters[filter].state.test(&inputs)?);
            step.record(kept.window(), kept.len(), start.elapsed());
            if kept.is_all() {
                continue;
            }
            let is_key_filter = matches!(step.test, Test::Keys(_));
            let counter = if is_key_filter { Counter::RowsKeyFiltered } else { Counter::RowsFiltered };
            scan.counters.add(counter, kept.window() - kept.len());

            let later = order[done + 1..].iter().flat_map(|&later| &scan.steps[self.filters[later].step].columns);
            for (position, held) in window.columns.iter_mut().enumerate() {
                let is_needed = |_: &Column| later.clone().chain(&scan.request.output).any(|&used| used == position);
                *held = held.take().filter(is_needed).map(|column| kept.column(&column));
            }
            window.selection = window.selection.narrowed(kept);
            if window.selection.len() == 0 {
                break;
            }
        }
        Ok(())
    }

    /// The filters to apply to the next window, best first, but none before its guards.
    fn order(&mut self) -> Vec<usize> {
        // Weak key filters get one window of each split, since the rows here may be unlike those before.
        let retry = std::mem::take(&mut self.fresh);
        let step = |filter: usize| &self.scan.steps[self.filters[filter].step];
        let mut waiting = Vec::with_capacity(self.filters.len());
        for filter in 0..self.filters.len() {
            if retry || !step(filter).is_weak() {
                waiting.push((step(filter).rank(self.filters[filter].read_cost), filter));
            } else if step(filter).switch_off() {
                self.scan.counters.add(Counter::KeyFiltersOff, 1);
            }
        }
        waiting.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut order = Vec::with_capacity(waiting.len());
        while let Some(earliest) = waiting.iter().map(|&(_, filter)| self.filters[filter].step).min() {
            let ready = waiting.iter().position(|&(_, filter)| step(filter).guards <= earliest);
            order.push(waiting.remove(ready.expect("the earliest step has no guard left")).1);
        }
        order
    }

    /// The selected rows of a column, as its reader encodes them.
    fn column(&mut self, window: &mut Window, position: usize) -> Result<Column> {
        if let Some(column) = &window.columns[position] {
            return Ok(column.clone());
        }
        let reader = self.readers[position].as_mut().expect("every column in use has a reader");
        let column = reader.read(window.first, &window.selection)?;
        Ok(window.columns[position].insert(column).clone())
    }

    /// The selected rows of a column, as later steps like them: numbers flat, and the rest coded if that is worth it.
    fn output(&mut self, window: &mut Window, position: usize) -> Result<Column> {
        let column = self.column(window, position)?;
        let Column::Dictionary { values, .. } = &column else { return Ok(column) };
        let flat = match Ints::of(values) {
            Some(_) => Column::from_ints(column.ints(), column.nulls()),
            None if values.data_type().is_floating() => Column::from_floats(column.floats(), column.nulls()),
            None if values.len() <= self.small_dictionary => return Ok(column),
            None => Column::Flat(column.flat()),
        };
        Ok(window.columns[position].insert(flat).clone())
    }
}

impl FilterState {
    fn test(&mut self, inputs: &Batch) -> Result<BooleanBuffer> {
        let (keys, verdicts) = match self {
            Self::Condition(predicate) => return predicate.test(inputs),
            Self::Keys(keys, verdicts) => (keys, verdicts),
        };
        let column = &inputs.columns()[0];
        let Column::Dictionary { codes, values } = column else { return Ok(keys.test_column(column)) };
        if verdicts.as_ref().is_none_or(|(tested, _)| !Arc::ptr_eq(tested, values)) {
            if values.len() > codes.len() * MAX_WINDOW / BATCH_ROWS {
                return Ok(keys.test_column(column));
            }
            *verdicts = Some((values.clone(), keys.test_column(&Column::Flat(values.clone()))));
        }
        let (_, entries) = verdicts.as_ref().expect("the dictionary has just been tested");
        let passed = simd::gather_bits(entries, codes.values());
        Ok(column.nulls().map_or_else(|| passed.clone(), |nulls| &passed & nulls.inner()))
    }
}

impl Iterator for Driver {
    type Item = Result<Batch>;

    fn next(&mut self) -> Option<Result<Batch>> {
        self.next_batch().inspect_err(|_| self.rows = 0..0).transpose()
    }
}

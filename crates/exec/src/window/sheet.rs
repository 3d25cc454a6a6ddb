//! Sorted rows, laid out so that any of them can be found by its number.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use arrow::array::{BooleanBufferBuilder, UInt32Array};
use arrow::buffer::BooleanBuffer;
use itertools::Itertools;
use rddql_expr::{Batch, Column, Evaluator, Type, Value};
use rddql_rdd::{Chunks, Reservation, Result, Spool, Task};
use rddql_sql::plan::WindowFunction;

use super::Window;
use super::marks::Marks;
use super::summary::Summary;
use crate::sort::{KeyColumn, RowOrder};
use crate::{BATCHES, batches};

/// A page's summaries should stay in the cache.
const PAGE_ROWS: usize = 1 << 15;
/// A frame's two ends and its own row may each be in another page.
const CACHED_PAGES: usize = 4;

pub struct Sheet {
    pages: Spool<Batch>,
    /// The first row of each page, then the number of rows.
    starts: Vec<usize>,
    pub(super) partitions: Marks,
    pub(super) peers: Marks,
    /// For each call that ignores NULLs, the rows that have a value.
    pub(super) valid: Vec<Option<Marks>>,
    /// For each aggregate, its summary over whole pages, once a frame has spanned one.
    pub(super) over_pages: Vec<OnceLock<Summary>>,
    _reserved: Reservation,
}

/// Marks the rows whose keys differ from those of the row before.
struct Changes<'a> {
    keys: &'a RowOrder,
    last: Option<(Vec<KeyColumn>, usize)>,
}

impl Changes<'_> {
    fn of(&mut self, page: &Batch) -> Result<BooleanBuffer> {
        let (keys, mut changes) = (self.keys.keys(page)?, BooleanBufferBuilder::new(page.len()));
        let differs =
            |(last, row): &(Vec<KeyColumn>, usize)| last.iter().zip(&keys).any(|(a, b)| a.compare(*row, b, 0).is_ne());
        changes.append(self.last.as_ref().is_none_or(differs));
        changes.append_buffer(
            &keys.iter().fold(BooleanBuffer::new_unset(page.len() - 1), |all, key| &all | &key.changes()),
        );
        self.last = Some((keys, page.len() - 1));
        Ok(changes.finish())
    }
}

impl Sheet {
    pub fn new(window: &Window, sorted: Chunks<Batch>, task: &Task) -> Result<Self> {
        let (mut evaluator, mut sorted) =
            (Evaluator::new(&window.looked_up, &window.input)?, batches(sorted).peekable());
        let [mut by_partition, mut by_order] =
            [&window.partition, &window.order].map(|keys| Changes { keys, last: None });
        let (mut pages, mut starts, mut reserved) = (task.spool(BATCHES), vec![0], task.reserve(0)?);
        let [mut partitions, mut peers] = [0, 0].map(BooleanBufferBuilder::new);
        let skips_nulls = |function: &WindowFunction| {
            matches!(
                function,
                WindowFunction::Shift { ignore_nulls: true, .. } | WindowFunction::Nth { ignore_nulls: true, .. }
            )
        };
        let mut valid = window
            .calls
            .iter()
            .map(|(call, _)| skips_nulls(&call.function).then(|| BooleanBufferBuilder::new(0)))
            .collect_vec();
        let (mut pending, mut rows, mut bytes) = (Vec::new(), 0, 0);
        while let Some(batch) = sorted.next().transpose()? {
            (rows, bytes) = (rows + batch.len(), bytes + batch.bytes());
            pending.push(batch);
            if rows == 0 || rows < PAGE_ROWS && bytes < task.share() / (4 * CACHED_PAGES) && sorted.peek().is_some() {
                continue;
            }
            let own = Batch::concat(&std::mem::take(&mut pending))?;
            let page = Batch::new([own.columns(), evaluator.evaluate(&own)?.columns()].concat(), rows);
            let new_partitions = by_partition.of(&page)?;
            peers.append_buffer(&(&new_partitions | &by_order.of(&page)?));
            partitions.append_buffer(&new_partitions);
            for (valid, (_, columns)) in valid.iter_mut().zip(&window.calls) {
                valid.iter_mut().for_each(|valid| valid.append_buffer(&page.columns()[columns.start].valid_rows()));
            }
            starts.push(peers.len());
            pages.push(vec![page])?;
            reserved.resize(peers.len() * (2 + valid.iter().flatten().count()) / 4)?;
            (rows, bytes) = (0, 0);
        }
        let marks = |mut bits: BooleanBufferBuilder| Marks::new(bits.finish());
        Ok(Self {
            pages,
            starts,
            partitions: marks(partitions),
            peers: marks(peers),
            valid: valid.into_iter().map(|valid| valid.map(marks)).collect(),
            over_pages: window.calls.iter().map(|_| OnceLock::new()).collect(),
            _reserved: reserved,
        })
    }

    pub fn pages(&self) -> usize {
        self.starts.len() - 1
    }

    pub(super) fn rows_of(&self, page: usize) -> Range<usize> {
        self.starts[page]..self.starts[page + 1]
    }

    /// The page that holds a row. `guess` is tried first.
    #[inline]
    pub(super) fn page_of(&self, row: usize, guess: usize) -> usize {
        if self.rows_of(guess).contains(&row) { guess } else { self.starts.partition_point(|start| *start <= row) - 1 }
    }
}

/// What was made for the last few pages.
pub(super) struct PerPage<T>(Vec<(usize, T)>);

impl<T> PerPage<T> {
    pub fn new() -> Self {
        Self(Vec::new())
    }

    pub fn get(&mut self, page: usize, make: impl FnOnce() -> Result<T>) -> Result<&T> {
        match self.0.iter().position(|(known, _)| *known == page) {
            Some(0) => {}
            Some(place) => self.0[..=place].rotate_right(1),
            None => {
                self.0.truncate(CACHED_PAGES - 1);
                self.0.insert(0, (page, make()?));
            }
        }
        Ok(&self.0[0].1)
    }
}

/// Stands for no row.
pub(super) const NONE: usize = usize::MAX;

/// One task's access to a sheet.
pub(super) struct Reader {
    pub sheet: Arc<Sheet>,
    pub task: Task,
    pages: PerPage<Batch>,
}

impl Reader {
    pub fn new(sheet: Arc<Sheet>, task: Task) -> Self {
        Self { sheet, task, pages: PerPage::new() }
    }

    pub fn page(&mut self, page: usize) -> Result<&Batch> {
        self.task.check_cancelled()?;
        self.pages.get(page, || Ok(self.sheet.pages.get(page)?.remove(0)))
    }

    /// One column of any rows. [`NONE`] gives NULL.
    pub fn gather(&mut self, column: usize, ty: &Type, rows: &[usize]) -> Result<Column> {
        let (sheet, mut page) = (self.sheet.clone(), 0);
        let mut wanted = Vec::from_iter((0u32..).zip(rows).filter(|(_, row)| **row != NONE).map(|(place, &row)| {
            page = sheet.page_of(row, page);
            (page, place, (row - sheet.starts[page]) as u32)
        }));
        if !wanted.is_sorted_by_key(|(page, ..)| *page) {
            wanted.sort_unstable();
        }
        let mut parts = vec![Column::constant(&Value::Null, ty, 1)?];
        for same in wanted.chunk_by(|a, b| a.0 == b.0) {
            parts.push(
                self.page(same[0].0)?.columns()[column]
                    .take(&UInt32Array::from_iter_values(same.iter().map(|each| each.2))),
            );
        }
        let mut places = vec![0; rows.len()];
        (1..).zip(&wanted).for_each(|(index, (_, place, _))| places[*place as usize] = index);
        Ok(Column::concat(&parts)?.take(&places.into()))
    }
}

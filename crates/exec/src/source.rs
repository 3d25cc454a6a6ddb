//! Where a table's rows come from: its files, the RDD cache once it is loaded, or what statements put into it.

use std::sync::Arc;

use rddql_expr::{Batch, ColumnId, ColumnStatistics, Field, Type, Value};
use rddql_formats::{Batches, Scan, ScanRequest, Segment, Split, Table};
use rddql_rdd::{Context, Measure, Rdd, Result, Step, one_chunk};

use crate::{batches, chunks, step};

/// A loaded partition is cut into segments of about this many rows, each with dictionaries and bounds of its own.
const SEGMENT_ROWS: usize = 1 << 17;

/// Small segments of a [`MemoryTable`] are merged up to this many rows.
const MERGED_ROWS: usize = 1 << 14;

/// The tables that a plan scans, by the names that it has for them.
pub trait Sources {
    fn source(&self, table: &str) -> rddql_expr::Result<Source>;
}

/// The rows of one table.
#[derive(Clone)]
pub enum Source {
    /// Read again by each query.
    Stored(Arc<dyn Table>),
    /// Held in the cache, dictionary-coded and narrow.
    Loaded(Rdd<Arc<Segment>>),
}

impl Source {
    /// All of `table` as a cached RDD. The first job that reads it loads it.
    pub fn segments(context: &Context, table: Arc<dyn Table>) -> Rdd<Arc<Segment>> {
        let (scan, types) = (whole_scan(table.columns()), types(table.columns()));
        Self::encode(&Self::Stored(table).scan(context, step("scan", ""), move || scan.clone()), types).cache()
    }

    /// The rows, whose columns have `types`, as segments.
    pub fn encode(rows: &Rdd<Batch>, types: Vec<Type>) -> Rdd<Arc<Segment>> {
        let encode = Step::new("mapPartitions")
            .detail("encode")
            .measure(Measure::<Arc<Segment>> { rows: |segment| segment.rows(), bytes: |segment| segment.bytes() });
        rows.transform(encode, move |_, input, _| {
            let (mut segments, mut pending, mut rows, mut input) =
                (Vec::new(), Vec::new(), 0, batches(input).peekable());
            while let Some(batch) = input.next().transpose()? {
                rows += batch.len();
                pending.push(batch);
                if rows >= SEGMENT_ROWS || input.peek().is_none() {
                    segments.push(Arc::new(Segment::encode(&std::mem::take(&mut pending), &types)?));
                    rows = 0;
                }
            }
            Ok(one_chunk(segments))
        })
    }

    /// The rows for a scan. `scan` is first called once the broadcasts that `step` reads are ready.
    pub(crate) fn scan(
        self,
        context: &Context,
        step: Step<Batch>,
        scan: impl Fn() -> Arc<Scan> + Send + Sync + 'static,
    ) -> Rdd<Batch> {
        match self {
            Self::Stored(table) => {
                let threads = context.threads();
                context.source(
                    step,
                    move || Ok(table.clone().splits(&scan(), threads)?),
                    |split| Ok(chunks(split.read()?)),
                )
            }
            Self::Loaded(segments) => segments.transform(step, move |_, segments, _| {
                let (scan, segments) = (scan(), segments.collect::<Result<Vec<_>>>()?);
                let read = segments.into_iter().flatten().map(move |segment| segment.scan(&scan));
                Ok(chunks(itertools::Itertools::flatten_ok(read).map(Result::flatten)))
            }),
        }
    }
}

fn types(columns: &[(String, Type)]) -> Vec<Type> {
    columns.iter().map(|(_, ty)| ty.clone()).collect()
}

/// A scan of every row and column.
fn whole_scan(columns: &[(String, Type)]) -> Arc<Scan> {
    let column = |(position, (name, ty)): (usize, &(String, Type))| {
        (Field { id: ColumnId(position as u32), name: name.as_str().into(), ty: ty.clone() }, position)
    };
    let (output, columns) = ((0..columns.len()).collect(), columns.iter().enumerate().map(column).collect());
    Arc::new(Scan::new(ScanRequest { columns, output, filters: Vec::new(), key_filters: Vec::new() }))
}

/// A table that statements fill. Its rows have no lineage, so that they never change with the files that they came
/// from. A clone shares the segments, which lets running queries keep the version that they began with.
#[derive(Clone)]
pub struct MemoryTable {
    columns: Arc<[(String, Type)]>,
    segments: Vec<Arc<Segment>>,
}

impl MemoryTable {
    pub fn new(columns: impl IntoIterator<Item = (String, Type)>) -> Self {
        Self { columns: columns.into_iter().collect(), segments: Vec::new() }
    }

    /// Adds rows at the end. Small segments of like size are merged, so that a row is copied only a few times however
    /// many `INSERT`s there are, and a scan meets few small segments.
    pub fn append(&mut self, segments: Vec<Arc<Segment>>) -> rddql_expr::Result<()> {
        for mut last in segments {
            let is_mergeable = |earlier: &Arc<Segment>, last: &Segment| {
                earlier.rows() <= 2 * last.rows() && earlier.rows() + last.rows() <= MERGED_ROWS
            };
            while let Some(earlier) = self.segments.pop_if(|earlier| is_mergeable(earlier, &last)) {
                let scan = whole_scan(&self.columns);
                let rows = earlier.scan(&scan)?.chain(last.scan(&scan)?).collect::<rddql_expr::Result<Vec<_>>>()?;
                last = Arc::new(Segment::encode(&rows, &types(&self.columns))?);
            }
            self.segments.push(last);
        }
        Ok(())
    }
}

impl Table for MemoryTable {
    fn columns(&self) -> &[(String, Type)] {
        &self.columns
    }

    fn rows(&self) -> u64 {
        self.segments.iter().map(|segment| segment.rows() as u64).sum()
    }

    fn statistics(&self, column: usize) -> ColumnStatistics {
        let parts = || self.segments.iter().map(|segment| segment.statistics(column));
        let bounds = |bound: fn(&ColumnStatistics) -> Option<Value>| parts().map(bound).collect::<Option<Vec<_>>>();
        ColumnStatistics {
            min: bounds(|part| part.min.clone()).and_then(|all| all.into_iter().min_by(Value::compare)),
            max: bounds(|part| part.max.clone()).and_then(|all| all.into_iter().max_by(Value::compare)),
            nulls: parts().map(|part| part.nulls).sum(),
            distinct: None,
        }
    }

    fn splits(self: Arc<Self>, scan: &Arc<Scan>, _: usize) -> rddql_expr::Result<Vec<Box<dyn Split>>> {
        Ok(self.segments.iter().map(|segment| Box::new(SegmentSplit(segment.clone(), scan.clone())) as _).collect())
    }
}

struct SegmentSplit(Arc<Segment>, Arc<Scan>);

impl Split for SegmentSplit {
    fn read(&self) -> rddql_expr::Result<Batches> {
        self.0.scan(&self.1)
    }
}

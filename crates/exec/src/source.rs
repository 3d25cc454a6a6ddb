//! Where a table's rows come from: its files, or the RDD cache once it is loaded.

use std::sync::Arc;

use itertools::Itertools;
use rddql_expr::{Batch, ColumnId, Field, Type};
use rddql_formats::{Batches, Scan, ScanRequest, Segment, Table};
use rddql_rdd::{Codec, Context, Measure, Rdd, Result, Step, StorageLevel};

use crate::{BATCHES, batches, chunks, step};

/// A loaded partition is cut into segments of about this many rows, each with dictionaries and bounds of its own.
const SEGMENT_ROWS: usize = 1 << 17;

/// A segment spills as the one batch that it holds.
pub(crate) const SEGMENTS: Codec<Arc<Segment>> = Codec {
    measure: Measure {
        rows: |segment| segment.rows(),
        bytes: |segments| segments.iter().map(|segment| segment.bytes()).sum(),
        skip: |segment, rows| Arc::new(Segment::encode(&(BATCHES.measure.skip)(segment.decode(), rows))),
    },
    encode: |segments, bytes| segments.iter().try_for_each(|segment| (BATCHES.encode)(&[segment.decode()], bytes)),
    decode: |bytes| Ok((BATCHES.decode)(bytes)?.iter().map(|batch| Arc::new(Segment::encode(batch))).collect()),
};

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
    /// A user's RDD.
    Computed(Rdd<Batch>),
}

impl Source {
    /// All the rows, which have these columns, as a cached RDD. The first job that reads it loads it.
    pub fn segments(self, context: &Context, columns: &[(String, Type)]) -> Rdd<Arc<Segment>> {
        let scan = whole_scan(columns);
        let rows = self.scan(context, step("scan", ""), move || scan.clone());
        Self::encode(&rows).persist_with(StorageLevel::MemoryAndDisk, SEGMENTS)
    }

    /// The rows as segments.
    pub(crate) fn encode(rows: &Rdd<Batch>) -> Rdd<Arc<Segment>> {
        rows.transform(Step::new("mapPartitions").detail("encode").measure(SEGMENTS.measure), |_, input, task| {
            let (mut input, most_bytes) = (batches(input), task.share() / 2);
            let mut next = move || {
                let (mut pending, mut rows, mut bytes) = (Vec::new(), 0, 0);
                while rows < SEGMENT_ROWS
                    && bytes <= most_bytes
                    && let Some(batch) = input.next().transpose()?
                {
                    (rows, bytes) = (rows + batch.len(), bytes + batch.bytes());
                    pending.push(batch);
                }
                (rows > 0).then(|| Ok(vec![Arc::new(Segment::encode(&Batch::concat(&pending)?))])).transpose()
            };
            Ok(Box::new(std::iter::from_fn(move || next().transpose())))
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
                let threads = context.parallelism();
                context.source(
                    step.expecting(table.rows()).portable(context.is_on_cluster() && table.recipe().is_some()),
                    move || Ok(table.clone().splits(&scan(), threads)?),
                    |split, _| Ok(chunks(split.read()?)),
                )
            }
            Self::Loaded(segments) => scan_each(&segments, step, scan, |segment, scan| segment.scan(scan)),
            Self::Computed(rows) => scan_each(&rows, step, scan, |batch, scan| scan.over(batch)),
        }
    }
}

fn scan_each<T: Send + 'static>(
    parts: &Rdd<T>,
    step: Step<Batch>,
    scan: impl Fn() -> Arc<Scan> + Send + Sync + 'static,
    read: fn(T, &Arc<Scan>) -> rddql_expr::Result<Batches>,
) -> Rdd<Batch> {
    parts.transform(step, move |_, parts, _| {
        let scan = scan();
        let read = parts.flatten_ok().map(move |part| Ok(read(part?, &scan)?));
        Ok(chunks(read.flatten_ok().map(|batch: Result<_>| Ok::<_, rddql_rdd::Failure>(batch??))))
    })
}

/// A scan of every row and column.
fn whole_scan(columns: &[(String, Type)]) -> Arc<Scan> {
    let column = |(position, (name, ty)): (usize, &(String, Type))| {
        (Field { id: ColumnId(position as u32), name: name.as_str().into(), ty: ty.clone() }, position)
    };
    let (output, columns) = ((0..columns.len()).collect(), columns.iter().enumerate().map(column).collect());
    Arc::new(Scan::new(ScanRequest { columns, output, filters: Vec::new(), key_filters: Vec::new() }))
}

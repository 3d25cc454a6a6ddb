//! Where a table's rows come from: its files, or the RDD cache once it is loaded.

use std::sync::Arc;

use rddql_expr::{Batch, ColumnId, Field, Type};
use rddql_formats::{Scan, ScanRequest, Segment, Table};
use rddql_rdd::{Context, Measure, Rdd, Result, Step, one_chunk};

use crate::{batches, chunks, step};

/// A loaded partition is cut into segments of about this many rows, each with dictionaries and bounds of its own.
const SEGMENT_ROWS: usize = 1 << 17;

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
        let types: Vec<Type> = table.columns().iter().map(|(_, ty)| ty.clone()).collect();
        let column = |(position, (name, ty)): (usize, &(String, Type))| {
            (Field { id: ColumnId(position as u32), name: name.as_str().into(), ty: ty.clone() }, position)
        };
        let columns = table.columns().iter().enumerate().map(column).collect();
        let request =
            ScanRequest { columns, output: (0..types.len()).collect(), filters: Vec::new(), key_filters: Vec::new() };
        let scan = Arc::new(Scan::new(request));
        let encode = Step::new("mapPartitions")
            .detail("encode")
            .measure(Measure::<Arc<Segment>> { rows: |segment| segment.rows(), bytes: |segment| segment.bytes() });
        let rows = Self::Stored(table).scan(context, step("scan", ""), move || scan.clone());
        let segments = rows.transform(encode, move |_, input, _| {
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
        });
        segments.cache()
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

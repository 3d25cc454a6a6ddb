//! Tables that statements fill. Their rows have no lineage, so that they never change with the files that they came
//! from. They count against the memory budget, and spill.

use std::sync::Arc;

use rddql_expr::{Batch, ColumnStatistics, Result, Type, Value};
use rddql_formats::{Batches, Scan, Segment, Split, Table};
use rddql_rdd::{Context, Rdd, Spool};

use crate::source::SEGMENTS;
use crate::{Source, job_error};

/// Small segments are merged up to this many rows.
const MERGED_ROWS: usize = 1 << 14;

/// Some rows of a [`MemoryTable`], in memory or on disk, with what is known of them without reading them.
pub struct Part {
    context: Context,
    segment: Spool<Arc<Segment>>,
    rows: usize,
    pub statistics: Vec<ColumnStatistics>,
}

impl Part {
    /// The rows, which have `columns` columns, as parts.
    pub fn all(rows: &Rdd<Batch>, columns: usize) -> Rdd<Arc<Self>> {
        let context = rows.context().clone();
        Source::encode(rows).try_map(move |segment| Self::new(&context, segment, columns))
    }

    fn new(context: &Context, segment: Arc<Segment>, columns: usize) -> rddql_rdd::Result<Arc<Self>> {
        let (rows, statistics) =
            (segment.rows(), (0..columns).map(|column| segment.statistics(column).clone()).collect());
        let mut stored = context.spool("a table", SEGMENTS);
        stored.push(vec![segment])?;
        Ok(Arc::new(Self { context: context.clone(), segment: stored, rows, statistics }))
    }

    fn segment(&self) -> Result<Arc<Segment>> {
        Ok(self.segment.get(0).map_err(job_error)?.remove(0))
    }
}

/// A clone shares the parts, which lets running queries keep the version that they began with.
#[derive(Clone)]
pub struct MemoryTable {
    columns: Arc<[(String, Type)]>,
    parts: Vec<Arc<Part>>,
}

impl MemoryTable {
    pub fn new(columns: impl IntoIterator<Item = (String, Type)>) -> Self {
        Self { columns: columns.into_iter().collect(), parts: Vec::new() }
    }

    /// Adds rows at the end. Small parts of like size are merged, so that a row is copied only a few times however
    /// many `INSERT`s there are, and a scan meets few small parts.
    pub fn append(&mut self, parts: Vec<Arc<Part>>) -> Result<()> {
        for mut last in parts {
            let is_mergeable =
                |earlier: &Part, last: &Part| earlier.rows <= 2 * last.rows && earlier.rows + last.rows <= MERGED_ROWS;
            while let Some(earlier) = self.parts.pop_if(|earlier| is_mergeable(earlier, &last)) {
                let merged = Segment::encode(&Batch::concat(&[earlier.segment()?.decode(), last.segment()?.decode()])?);
                last = Part::new(&last.context, Arc::new(merged), self.columns.len()).map_err(job_error)?;
            }
            self.parts.push(last);
        }
        Ok(())
    }
}

impl Table for MemoryTable {
    fn columns(&self) -> &[(String, Type)] {
        &self.columns
    }

    fn rows(&self) -> u64 {
        self.parts.iter().map(|part| part.rows as u64).sum()
    }

    fn statistics(&self, column: usize) -> ColumnStatistics {
        let parts = || self.parts.iter().map(|part| &part.statistics[column]);
        let bounds = |bound: fn(&ColumnStatistics) -> Option<Value>| parts().map(bound).collect::<Option<Vec<_>>>();
        ColumnStatistics {
            min: bounds(|part| part.min.clone()).and_then(|all| all.into_iter().min_by(Value::compare)),
            max: bounds(|part| part.max.clone()).and_then(|all| all.into_iter().max_by(Value::compare)),
            nulls: parts().map(|part| part.nulls).sum(),
            distinct: None,
        }
    }

    fn splits(self: Arc<Self>, scan: &Arc<Scan>, _: usize) -> Result<Vec<Box<dyn Split>>> {
        Ok(self.parts.iter().map(|part| Box::new(PartSplit(part.clone(), scan.clone())) as _).collect())
    }
}

struct PartSplit(Arc<Part>, Arc<Scan>);

impl Split for PartSplit {
    fn read(&self) -> Result<Batches> {
        self.0.segment()?.scan(&self.1)
    }
}

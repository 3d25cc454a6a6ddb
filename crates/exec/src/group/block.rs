//! Partial results on their way to the reducers, and the choice of reducers once their sizes are known.

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use itertools::Itertools;
use rddql_expr::Batch;
use rddql_rdd::{Result, Task};

use crate::keys::{KeyKind, KeyRows, by_bucket};

const BUCKETS: usize = 256;
/// Fewer rows than this are not worth splitting between threads.
const SMALL_ROWS: usize = 1 << 13;
/// The rows for one reducer, whose table should stay in the cache.
const REDUCER_ROWS: usize = 1 << 15;

/// Keys, then the state of each aggregate.
#[derive(Clone)]
pub struct Block {
    pub rows: Batch,
    /// How many columns each aggregate's state has.
    pub state_widths: Arc<[usize]>,
    arrangement: Arrangement,
}

#[derive(Clone)]
enum Arrangement {
    None,
    /// By one integer key, from the first to the last.
    Ascending(RangeInclusive<i64>),
    /// By hash bucket, with where each starts and ends.
    Buckets(Arc<[usize]>),
}

impl Block {
    pub fn new(
        rows: Batch,
        state_widths: Arc<[usize]>,
        ascending: Option<RangeInclusive<i64>>,
        kinds: &[KeyKind],
    ) -> rddql_expr::Result<Self> {
        let block =
            Self { rows, state_widths, arrangement: ascending.map_or(Arrangement::None, Arrangement::Ascending) };
        // A large block is sure to be split, and is in the cache now.
        if block.rows.len() > SMALL_ROWS && block.range().is_none() { block.bucketed(kinds) } else { Ok(block) }
    }

    fn range(&self) -> Option<&RangeInclusive<i64>> {
        if let Arrangement::Ascending(range) = &self.arrangement { Some(range) } else { None }
    }

    fn bucketed(self, kinds: &[KeyKind]) -> rddql_expr::Result<Self> {
        if let Arrangement::Buckets(_) = self.arrangement {
            return Ok(self);
        }
        let mut hashes = Vec::with_capacity(self.rows.len());
        for slice in self.rows.clone().into_slices() {
            hashes.extend(KeyRows::encode(kinds, &slice.columns()[..kinds.len()])?.1);
        }
        let (order, bounds) = by_bucket(&hashes, BUCKETS);
        Ok(Self {
            rows: self.rows.take(&order.into()).compact(),
            arrangement: Arrangement::Buckets(bounds.into()),
            ..self
        })
    }

    /// The part of a bucketed block that is in some buckets, unless it is empty.
    fn share(&self, buckets: Range<usize>) -> Option<Self> {
        let Arrangement::Buckets(bounds) = &self.arrangement else { unreachable!("the block is bucketed") };
        let (start, end, state_widths) = (bounds[buckets.start], bounds[buckets.end], self.state_widths.clone());
        (start < end).then(|| Self {
            rows: self.rows.slice(start, end - start),
            state_widths,
            arrangement: Arrangement::None,
        })
    }
}

/// Each reducer's blocks.
pub fn route(mut blocks: Vec<Block>, kinds: &[KeyKind], task: &Task) -> Result<Vec<Vec<Block>>> {
    let rows: usize = blocks.iter().map(|block| block.rows.len()).sum();
    if rows <= SMALL_ROWS || kinds.is_empty() {
        return Ok(vec![blocks]);
    }
    let reducers = (rows / REDUCER_ROWS).max(2 * task.threads()).next_power_of_two().min(BUCKETS);
    if let Some(ranges) = blocks.iter().map(Block::range).collect::<Option<Vec<_>>>()
        && ranges.iter().map(|range| (range.start(), range.end())).sorted().tuple_windows().all(|(a, b)| a.1 <= b.0)
    {
        blocks.sort_by_key(|block| block.range().cloned().map(RangeInclusive::into_inner));
        return Ok(by_range(blocks, REDUCER_ROWS.min(rows / reducers)));
    }
    let blocks = task.map_parallel(blocks, |block| Ok(block.bucketed(kinds)?))?;
    let buckets = |reducer: usize| reducer * BUCKETS / reducers..(reducer + 1) * BUCKETS / reducers;
    task.map_parallel(0..reducers, |reducer| {
        Ok(blocks.iter().filter_map(|block| block.share(buckets(reducer))).collect())
    })
}

/// Deals blocks whose ranges ascend, keeping together those that share a key at their edge.
fn by_range(blocks: Vec<Block>, enough_rows: usize) -> Vec<Vec<Block>> {
    let (mut reducers, mut rows): (Vec<Vec<Block>>, _) = (Vec::new(), 0);
    for block in blocks {
        let touches = |last: &Block| last.range().map(RangeInclusive::end) == block.range().map(RangeInclusive::start);
        match reducers.last_mut().filter(|reducer| rows < enough_rows || reducer.last().is_some_and(touches)) {
            Some(reducer) => {
                rows += block.rows.len();
                reducer.push(block);
            }
            None => {
                rows = block.rows.len();
                reducers.push(vec![block]);
            }
        }
    }
    reducers
}

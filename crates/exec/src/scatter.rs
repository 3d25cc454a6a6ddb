//! Deals rows to the buckets of a shuffle.

use rddql_expr::{Batch, Column, simd};
use rddql_rdd::{Buckets, Pieces, Result};

use crate::keys::{KeyKind, hashes};

/// Splits rows by a hash of the columns at `keys`. With no keys they stay together.
pub fn by_hash(batches: Vec<Batch>, kinds: &[KeyKind], keys: &[usize], buckets: Buckets) -> Result<Pieces<Batch>> {
    if kinds.is_empty() {
        return Ok(vec![(0, batches)]);
    }
    let mut places = Vec::with_capacity(batches.iter().map(Batch::len).sum());
    for slice in batches.iter().flat_map(|batch| batch.project(keys).into_slices()) {
        places.extend(simd::map(&hashes(kinds, slice.columns())?, |hash| buckets.of(hash) as u32));
    }
    scatter(batches, &places, buckets.count)
}

/// Each bucket's rows, in their order. `places` has the bucket of each row.
pub fn scatter(batches: Vec<Batch>, places: &[u32], buckets: usize) -> Result<Pieces<Batch>> {
    let mut bounds = vec![0; buckets + 1];
    places.iter().for_each(|&bucket| bounds[bucket as usize + 1] += 1);
    (1..=buckets).for_each(|bucket| bounds[bucket] += bounds[bucket - 1]);
    let (mut next, mut order) = (bounds.clone(), vec![0; places.len()]);
    for (row, &bucket) in (0..).zip(places) {
        let slot = &mut next[bucket as usize];
        order[*slot] = row;
        *slot += 1;
    }
    let all = Batch::concat(&batches)?;
    drop(batches);
    let all = if places.is_sorted() { all } else { all.take(&order.into()) };
    let all = Batch::new(all.columns().iter().map(Column::compact_in_order).collect(), all.len());
    let pieces = bounds.windows(2).enumerate().filter(|(_, ends)| ends[0] < ends[1]);
    Ok(pieces.map(|(bucket, ends)| (bucket, vec![all.slice(ends[0], ends[1] - ends[0])])).collect())
}

//! Finds the first row of a key's group. The group's other rows are chained behind it.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use arrow::buffer::BooleanBuffer;
use rddql_expr::{Batch, KeyBitmap, simd, vectorised};
use rddql_rdd::{Result, Task};

use super::{Join, Keep};
use crate::keys::{KeyKind, KeyRows, KeyTable, NO_ROW, SharedKeyTable};

/// Ends a chain.
pub const END: u32 = NO_ROW;
/// The rows that one thread inserts at a time.
const INSERT_ROWS: usize = 1 << 15;

pub struct Index {
    lookup: Lookup,
    /// The next row with the same key, or [`END`]. Empty if no key repeats.
    pub next: Vec<u32>,
}

enum Lookup {
    /// With no keys, all rows are one group.
    Everything,
    /// One integer key. Its rank among the keys, found by counting bits, is its place in `firsts`.
    Dense {
        bitmap: Arc<KeyBitmap>,
        /// How many keys come before each word of the bitmap.
        ranks: Vec<u32>,
        /// Empty if each key's rank is its row, or if the join never asks which row matched.
        firsts: Vec<u32>,
    },
    Hashed(KeyTable),
}

/// Streamed rows, in order, each with a row of the grouped side.
#[derive(Default)]
pub struct Pairs {
    pub streamed: Vec<u32>,
    pub grouped: Vec<u32>,
}

impl Index {
    pub fn new(join: &Join, keys: &Batch, task: &Task) -> Result<Self> {
        if join.kinds.is_empty() {
            let next = if keys.len() > 1 { (1..keys.len() as u32).chain([END]).collect() } else { Vec::new() };
            return Ok(Self { lookup: Lookup::Everything, next });
        }
        if join.kinds == [KeyKind::Integer] && join.null_safe == [false] {
            let keys = keys.columns()[0].i64s();
            if let Some(bitmap) = KeyBitmap::new(&keys) {
                let needs_rows = join.emits_pairs || join.residual.is_some() || join.grouped.keep != Keep::None;
                return Self::dense(&keys, bitmap, needs_rows, task);
            }
        }
        Self::hashed(&join.kinds, keys, task)
    }

    fn dense(keys: &[i64], bitmap: KeyBitmap, needs_rows: bool, task: &Task) -> Result<Self> {
        let mut distinct = 0;
        let ranks = vectorised!(simd::map(&bitmap.words, |word| {
            distinct += word.count_ones();
            distinct - word.count_ones()
        }));
        let (mut firsts, mut next, is_unique) = (Vec::new(), Vec::new(), distinct as usize == keys.len());
        if needs_rows && !(is_unique && keys.is_sorted()) {
            let heads: Vec<AtomicU32> = (0..distinct).map(|_| AtomicU32::new(END)).collect();
            next = chain_in_parallel(keys.len(), task, |rows, next| {
                let places = vectorised!(simd::map(&keys[rows.clone()], |key| rank(&bitmap, &ranks, key)));
                for ((row, place), next) in rows.zip(places).zip(next).rev() {
                    let head = &heads[place as usize];
                    if is_unique { head.store(row as u32, Relaxed) } else { *next = head.swap(row as u32, Relaxed) }
                }
            })?;
            firsts = heads.into_iter().map(AtomicU32::into_inner).collect();
        }
        Ok(Self { lookup: Lookup::Dense { bitmap: Arc::new(bitmap), ranks, firsts }, next })
    }

    fn hashed(kinds: &[KeyKind], keys: &Batch, task: &Task) -> Result<Self> {
        let table = SharedKeyTable::new(KeyRows::encode(kinds, keys.columns())?);
        let next = chain_in_parallel(keys.len(), task, |rows, next| table.insert(rows, next))?;
        Ok(Self { lookup: Lookup::Hashed(table.finish()), next })
    }

    /// The rows of `keys` that have a group, each with its first row. Only those that are `matchable` can.
    pub fn find(&self, kinds: &[KeyKind], keys: &Batch, matchable: Option<BooleanBuffer>) -> Result<Pairs> {
        let among_matchable =
            |found: BooleanBuffer| simd::positions(&matchable.iter().fold(found, |found, valid| &found & valid));
        Ok(match &self.lookup {
            Lookup::Everything => Pairs { streamed: (0..keys.len() as u32).collect(), grouped: vec![0; keys.len()] },
            Lookup::Dense { bitmap, ranks, firsts } => {
                let keys = keys.columns()[0].i64s();
                let streamed = among_matchable(bitmap.test(&keys));
                let places = vectorised!(simd::map(&streamed, |row| rank(bitmap, ranks, keys[row as usize])));
                Pairs { streamed, grouped: if firsts.is_empty() { places } else { simd::gather(firsts, &places) } }
            }
            Lookup::Hashed(table) => {
                let (keys, hashes) = KeyRows::encode(kinds, keys.columns())?;
                let firsts = table.find(&keys, &hashes);
                let streamed = among_matchable(vectorised!(simd::mask(&firsts, |first| first != END)));
                Pairs { grouped: simd::gather(&firsts, &streamed), streamed }
            }
        })
    }

    pub fn bitmap(&self) -> Option<Arc<KeyBitmap>> {
        if let Lookup::Dense { bitmap, .. } = &self.lookup { Some(bitmap.clone()) } else { None }
    }

    /// The name of the way that keys are found.
    pub fn method(&self) -> &'static str {
        match self.lookup {
            Lookup::Everything => "rows in one group",
            Lookup::Dense { .. } => "rows in a bitmap",
            Lookup::Hashed(_) => "rows in a hash table",
        }
    }

    pub fn bytes(&self) -> usize {
        4 * self.next.len()
            + match &self.lookup {
                Lookup::Everything => 0,
                Lookup::Dense { ranks, firsts, .. } => 12 * ranks.len() + 4 * firsts.len(),
                Lookup::Hashed(table) => table.bytes(),
            }
    }
}

#[inline(always)]
fn rank(bitmap: &KeyBitmap, ranks: &[u32], key: i64) -> u32 {
    let (word, bit) = bitmap.locate(key);
    ranks[word] + (bitmap.words[word] & !(u64::MAX << bit)).count_ones()
}

/// Calls `insert` with ranges of rows and their links to fill in. Gives all the links, or none if all are [`END`].
fn chain_in_parallel(
    rows: usize,
    task: &Task,
    insert: impl Fn(Range<usize>, &mut [u32]) + Send + Sync,
) -> Result<Vec<u32>> {
    let mut next = vec![END; rows];
    let chained = task.map_parallel(next.chunks_mut(INSERT_ROWS).enumerate(), |(index, next)| {
        insert(index * INSERT_ROWS..index * INSERT_ROWS + next.len(), next);
        Ok(next.iter().any(|&link| link != END))
    })?;
    Ok(if chained.contains(&true) { next } else { Vec::new() })
}

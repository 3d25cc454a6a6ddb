//! Finds the pairs that have a key, for the grouped side of a join.
//!
//! Keys are looked up a chunk at a time, in passes that do not branch on what they load, so that their cache misses
//! overlap. A general hash map finds one key at a time, which is slower once it has outgrown the cache.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::Key;
use crate::shuffle::hash_of;
use crate::{Error, Result, Task};

/// In place of a pair that there is not.
pub const END: u32 = u32::MAX;

pub struct PairIndex<K, W> {
    pub pairs: Vec<(K, W)>,
    /// Open addressing. Each thread builds one table, of which at most half is taken. A slot is [`END`], or has a key's
    /// first pair in its low bits and some of its hash in the others, which spares most comparisons.
    tables: Vec<Vec<u32>>,
    row_bits: u32,
    /// The next pair with the same key. Empty if no key repeats.
    next: Vec<AtomicU32>,
}

/// Tables, slots and tags leave alone the top of a hash's low half, which is alike within a shuffle's partition.
#[inline(always)]
fn table_for(hash: u64, tables: usize) -> usize {
    ((hash >> 8 & 0xffff) as usize * tables) >> 16
}

#[inline(always)]
fn slot_for(hash: u64, distance: usize, table: &[u32]) -> usize {
    ((hash >> 32) as usize + distance) & (table.len() - 1)
}

#[inline(always)]
fn tag(hash: u64, row_bits: u32) -> u32 {
    (hash as u32).swap_bytes() & !row_bits
}

/// [`Vec::retain`] without a branch.
#[inline(always)]
fn keep(rows: &mut Vec<u32>, mut is_kept: impl FnMut(usize) -> bool) {
    let mut kept = 0;
    for at in 0..rows.len() {
        let row = rows[at];
        rows[kept] = row;
        kept += usize::from(is_kept(row as usize));
    }
    rows.truncate(kept);
}

/// The slot of `key`, or else the empty one where it belongs.
fn search<K: Key, W>(table: &[u32], pairs: &[(K, W)], row_bits: u32, key: &K, hash: u64) -> usize {
    let is_own = |slot: u32| slot & !row_bits == tag(hash, row_bits) && pairs[(slot & row_bits) as usize].0 == *key;
    let mut places = (0..).map(|distance| slot_for(hash, distance, table));
    places.find(|&at| table[at] == END || is_own(table[at])).expect("there is room")
}

impl<K: Key, W: Sync> PairIndex<K, W> {
    pub fn new(pairs: Vec<(K, W)>, task: &Task) -> Result<Self> {
        if pairs.len() >= END as usize {
            return Err(Error::Invalid("the grouped side of a join has more than four billion pairs".into()).into());
        }
        let (mut next, count) = (Vec::from_iter(pairs.iter().map(|_| AtomicU32::new(END))), task.threads());
        let row_bits = ((pairs.len() as u64 + 1).next_power_of_two() - 1) as u32;
        let tables = task.map_parallel(0..count, |own| {
            let mut rows = Vec::from_iter((0..pairs.len() as u32).rev());
            keep(&mut rows, |row| table_for(hash_of(&pairs[row].0), count) == own);
            let mut table = vec![END; (2 * rows.len() + 1).next_power_of_two()];
            for row in rows {
                let (key, _) = &pairs[row as usize];
                let hash = hash_of(key);
                let at = search(&table, &pairs, row_bits, key, hash);
                let earlier = std::mem::replace(&mut table[at], tag(hash, row_bits) | row);
                next[row as usize].store(if earlier == END { END } else { earlier & row_bits }, Relaxed);
            }
            Ok(table)
        })?;
        if next.iter().all(|link| link.load(Relaxed) == END) {
            next = Vec::new();
        }
        Ok(Self { pairs, tables, row_bits, next })
    }

    /// For each of `wanted`, the first pair with its key, or [`END`].
    pub fn firsts<V>(&self, wanted: &[(K, V)]) -> Vec<u32> {
        let (hashes, row_bits) = (Vec::from_iter(wanted.iter().map(|(key, _)| hash_of(key))), self.row_bits);
        let table = |hash: u64| &self.tables[table_for(hash, self.tables.len())][..];
        let load = |hash: u64, distance: usize| table(hash)[slot_for(hash, distance, table(hash))];
        let is_other = |slot: u32, hash: u64| (slot != END) & (slot & !row_bits != tag(hash, row_bits));
        let mut slots = Vec::from_iter(hashes.iter().map(|&hash| load(hash, 0)));
        let (mut waiting, mut distance) = (Vec::from_iter(0..wanted.len() as u32), 0);
        let mut found = waiting.clone();
        loop {
            keep(&mut waiting, |row| is_other(slots[row], hashes[row]));
            if waiting.is_empty() {
                break;
            }
            distance += 1;
            waiting.iter().for_each(|&row| slots[row as usize] = load(hashes[row as usize], distance));
        }
        keep(&mut found, |row| slots[row] != END);
        for row in found.into_iter().map(|row| row as usize) {
            let (key, hash) = (&wanted[row].0, hashes[row]);
            if self.pairs[(slots[row] & row_bits) as usize].0 != *key {
                slots[row] = table(hash)[search(table(hash), &self.pairs, row_bits, key, hash)];
            }
        }
        slots.into_iter().map(|slot| if slot == END { END } else { slot & row_bits }).collect()
    }

    /// The pair after this one that has the same key, or [`END`].
    pub fn next(&self, pair: usize) -> u32 {
        self.next.get(pair).map_or(END, |next| next.load(Relaxed))
    }

    /// The memory that it takes besides the pairs.
    pub fn bytes(&self) -> usize {
        4 * (self.next.len() + self.tables.iter().map(Vec::len).sum::<usize>())
    }
}

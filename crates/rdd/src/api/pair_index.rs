//! Finds the pairs that have a key, for the grouped side of a join.
//!
//! Keys are looked up a chunk at a time, in passes that do not branch on what they load, so that their cache misses
//! overlap. A general hash map finds one key at a time, and takes twice as long once it has outgrown the cache.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::Key;
use crate::shuffle::hash_of;
use crate::{Error, Result, Task};

/// In place of a pair that there is not.
pub const END: u32 = u32::MAX;

pub struct PairIndex<K, W> {
    pub pairs: Vec<(K, W)>,
    /// Open addressing, with each key's first pair. Each thread builds one table, of which at most half is taken.
    tables: Vec<Vec<u32>>,
    /// The next pair with the same key. Empty if no key repeats.
    next: Vec<AtomicU32>,
}

/// Takes the middle of a hash, since a shuffle has used one end of it.
fn table_for(hash: u64, tables: usize) -> usize {
    ((hash >> 8 & 0xffff) as usize * tables) >> 16
}

fn slot_for(hash: u64, distance: usize, table: &[u32]) -> usize {
    ((hash >> 24) as usize + distance) & (table.len() - 1)
}

/// [`Vec::retain`] without a branch.
fn keep(rows: &mut Vec<usize>, mut is_kept: impl FnMut(usize) -> bool) {
    let mut kept = 0;
    for at in 0..rows.len() {
        rows[kept] = rows[at];
        kept += usize::from(is_kept(rows[kept]));
    }
    rows.truncate(kept);
}

impl<K: Key, W: Sync> PairIndex<K, W> {
    pub fn new(pairs: Vec<(K, W)>, task: &Task) -> Result<Self> {
        if pairs.len() >= END as usize {
            return Err(Error::Invalid("the grouped side of a join has more than four billion pairs".into()).into());
        }
        let (mut next, count) = (Vec::from_iter(pairs.iter().map(|_| AtomicU32::new(END))), task.threads());
        let tables = task.map_parallel(0..count, |own| {
            let mut rows = Vec::from_iter((0..pairs.len()).rev());
            keep(&mut rows, |row| table_for(hash_of(&pairs[row].0), count) == own);
            let mut table = vec![END; (2 * rows.len() + 1).next_power_of_two()];
            for row in rows {
                let (key, hash) = (&pairs[row].0, hash_of(&pairs[row].0));
                let is_free = |&slot: &usize| pairs.get(table[slot] as usize).is_none_or(|(other, _)| other == key);
                let slot = (0..).map(|distance| slot_for(hash, distance, &table)).find(is_free).expect("there is room");
                next[row].store(std::mem::replace(&mut table[slot], row as u32), Relaxed);
            }
            Ok(table)
        })?;
        if next.iter().all(|link| link.load(Relaxed) == END) {
            next = Vec::new();
        }
        Ok(Self { pairs, tables, next })
    }

    /// For each of `wanted`, the first pair with its key, or [`END`].
    pub fn firsts<V>(&self, wanted: &[(K, V)]) -> Vec<u32> {
        let hashes = Vec::from_iter(wanted.iter().map(|(key, _)| hash_of(key)));
        let (mut firsts, mut waiting) = (vec![END; wanted.len()], Vec::from_iter(0..wanted.len()));
        for distance in 0.. {
            for &row in &waiting {
                let table = &self.tables[table_for(hashes[row], self.tables.len())];
                firsts[row] = table[slot_for(hashes[row], distance, table)];
            }
            keep(&mut waiting, |row| firsts[row] != END);
            if waiting.is_empty() {
                break;
            }
            let differs =
                Vec::from_iter(waiting.iter().map(|&row| self.pairs[firsts[row] as usize].0 != wanted[row].0));
            let mut differs = differs.into_iter();
            keep(&mut waiting, |_| differs.next() == Some(true));
        }
        firsts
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

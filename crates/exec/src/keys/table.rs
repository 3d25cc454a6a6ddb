//! The hash table of groups and joins: open addressing, with half of each key's hash beside its row.
//!
//! A batch is looked up in passes that each do one thing for every row, with no branch on what they load. So the cache
//! misses of many rows overlap, and the processor has nothing to mispredict.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rddql_expr::{simd, vectorised};

use super::{KeyRows, PREFETCH_DISTANCE};

/// In place of a row that there is not.
pub const NO_ROW: u32 = u32::MAX;
/// The part of a hash that a slot keeps. It spares most comparisons of unequal keys.
const TAG: u64 = !(u32::MAX as u64);

#[derive(Default)]
pub struct KeyTable {
    /// Zero, or a tag with a row plus one. Their number is a power of two, and at most half are taken.
    slots: Vec<u64>,
    keys: KeyRows,
}

#[inline(always)]
fn row_in(slot: u64) -> u32 {
    (slot as u32).wrapping_sub(1)
}

#[inline(always)]
fn is_for_another_key(slot: u64, hash: u64) -> bool {
    (slot != 0) & ((slot ^ hash) & TAG != 0)
}

/// How far to shift a hash to get its first slot, and the mask that wraps round to the start.
fn shift_and_mask(slots: usize) -> (u32, usize) {
    (64 - slots.ilog2(), slots - 1)
}

fn slots_for(keys: usize) -> usize {
    (2 * keys).next_power_of_two().clamp(2, 1 << 32)
}

impl KeyTable {
    /// The row of each key, or [`NO_ROW`].
    pub fn find(&self, keys: &KeyRows, hashes: &[u64]) -> Vec<u32> {
        let (shift, mask) = shift_and_mask(self.slots.len());
        let homes = vectorised!(simd::map(hashes, |hash| (hash >> shift) as u32));
        let mut slots = simd::gather(&self.slots, &homes);
        let mut waiting = simd::positions(&vectorised!(simd::mask_pairs(&slots, hashes, is_for_another_key)));
        let mut distance = 0;
        while !waiting.is_empty() {
            let mut kept = 0;
            distance += 1;
            for index in 0..waiting.len() {
                let row = waiting[index] as usize;
                slots[row] = self.slots[(homes[row] as usize + distance) & mask];
                waiting[kept] = row as u32;
                kept += usize::from(is_for_another_key(slots[row], hashes[row]));
            }
            waiting.truncate(kept);
        }
        let mut found = vectorised!(simd::map(&slots, row_in));
        let candidates = simd::positions(&vectorised!(simd::mask(&found, |row| row != NO_ROW)));
        for row in self.keys.unequal(&found, keys, candidates).into_iter().map(|row| row as usize) {
            found[row] = row_in(self.slots[self.slot_for(hashes[row], |own| self.keys.equals(own, keys, row))]);
        }
        found
    }

    /// The slot whose row is the wanted one, or else the empty one where it belongs.
    #[inline(always)]
    fn slot_for(&self, hash: u64, is_wanted: impl Fn(usize) -> bool) -> usize {
        let (shift, mask) = shift_and_mask(self.slots.len());
        let mut at = (hash >> shift) as usize;
        while self.slots[at] != 0 && (self.slots[at] & TAG != hash & TAG || !is_wanted(row_in(self.slots[at]) as usize))
        {
            at = (at + 1) & mask;
        }
        at
    }

    /// Adds those of some keys that are new, and gives them. Each of `rows` gets its key's row here in `found`.
    pub fn insert(&mut self, keys: &KeyRows, hashes: &[u64], rows: &[u32], found: &mut [u32]) -> Vec<u32> {
        let (known, mut new_rows) = (self.keys.len(), Vec::with_capacity(rows.len()));
        self.reserve(known + rows.len());
        let (shift, _) = shift_and_mask(self.slots.len());
        for (index, &row) in rows.iter().enumerate() {
            if let Some(&ahead) = rows.get(index + PREFETCH_DISTANCE) {
                simd::prefetch(&self.slots, (hashes[ahead as usize] >> shift) as usize);
            }
            let (row, hash) = (row as usize, hashes[row as usize]);
            let at = self.slot_for(hash, |own| match own.checked_sub(known) {
                Some(new) => keys.equals(new_rows[new] as usize, keys, row),
                None => self.keys.equals(own, keys, row),
            });
            if self.slots[at] == 0 {
                new_rows.push(row as u32);
                self.slots[at] = hash & TAG | (known + new_rows.len()) as u64;
            }
            found[row] = row_in(self.slots[at]);
        }
        self.keys.extend(keys, &new_rows);
        new_rows
    }

    fn reserve(&mut self, keys: usize) {
        if self.slots.len() < slots_for(keys) {
            let old = std::mem::replace(&mut self.slots, vec![0; slots_for(keys + keys / 2)]);
            let taken = simd::positions(&vectorised!(simd::mask(&old, |slot| slot != 0)));
            for slot in taken.into_iter().map(|at| old[at as usize]) {
                let at = self.slot_for(slot, |_| false);
                self.slots[at] = slot;
            }
        }
    }

    pub fn len(&self) -> usize {
        self.keys.len()
    }

    pub fn bytes(&self) -> usize {
        8 * self.slots.len() + self.keys.bytes()
    }
}

/// A [`KeyTable`] of given keys that several threads fill at once. A key that repeats keeps its latest row.
pub struct SharedKeyTable {
    slots: Vec<AtomicU64>,
    keys: KeyRows,
    hashes: Vec<u64>,
}

impl SharedKeyTable {
    pub fn new((keys, hashes): (KeyRows, Vec<u64>)) -> Self {
        Self { slots: (0..slots_for(hashes.len())).map(|_| AtomicU64::new(0)).collect(), keys, hashes }
    }

    /// Inserts some rows, last first, and notes the row that each replaces.
    pub fn insert(&self, rows: Range<usize>, replaced: &mut [u32]) {
        let (shift, mask) = shift_and_mask(self.slots.len());
        for (row, replaced) in rows.zip(replaced).rev() {
            simd::prefetch(&self.slots, (self.hashes[row.saturating_sub(PREFETCH_DISTANCE)] >> shift) as usize);
            let (mut at, entry) = ((self.hashes[row] >> shift) as usize, self.hashes[row] & TAG | (row as u64 + 1));
            let is_ours = |slot: u64| {
                slot == 0 || slot & TAG == entry & TAG && self.keys.equals(row_in(slot) as usize, &self.keys, row)
            };
            *replaced = loop {
                match self.slots[at].try_update(Relaxed, Relaxed, |slot| is_ours(slot).then_some(entry)) {
                    Ok(slot) => break row_in(slot),
                    Err(_) => at = (at + 1) & mask,
                }
            };
        }
    }

    pub fn finish(self) -> KeyTable {
        KeyTable { slots: self.slots.into_iter().map(AtomicU64::into_inner).collect(), keys: self.keys }
    }
}

//! Finds groups by hashing their keys: open addressing, with half of each key's hash beside its group's number.

use rddql_expr::{Batch, Result, simd};

use crate::keys::{KeyKind, KeyRows, PREFETCH_DISTANCE, TAG};

#[derive(Default)]
pub struct HashIndex {
    /// Zero, or the high half of a hash with a group's number plus one. At most half are taken.
    slots: Vec<u64>,
    keys: KeyRows,
    /// How many pieces of the table's keys are here, counting the one that the last call found.
    pieces: usize,
}

impl HashIndex {
    /// Each row's group and the rows that start one. First it takes in those of `known` that it was not shown.
    pub fn assign(&mut self, batch: &Batch, kinds: &[KeyKind], known: &[Batch]) -> Result<(Vec<u32>, Vec<u32>)> {
        for piece in &known[self.pieces..] {
            self.insert(piece, kinds)?;
        }
        let (ids, new_rows) = self.insert(batch, kinds)?;
        self.pieces = known.len() + usize::from(!new_rows.is_empty());
        Ok((ids, new_rows))
    }

    fn insert(&mut self, batch: &Batch, kinds: &[KeyKind]) -> Result<(Vec<u32>, Vec<u32>)> {
        let (keys, hashes) = KeyRows::encode(kinds, batch.columns())?;
        let mut groups = self.keys.len() as u32;
        self.reserve(groups as usize + batch.len());
        let (shift, mask) = (self.shift(), self.slots.len() - 1);
        let (mut ids, mut new_rows) = (Vec::with_capacity(batch.len()), Vec::new());
        for (row, &hash) in hashes.iter().enumerate() {
            if let Some(ahead) = hashes.get(row + PREFETCH_DISTANCE) {
                simd::prefetch(&self.slots, (ahead >> shift) as usize);
            }
            let mut at = (hash >> shift) as usize;
            ids.push(loop {
                let slot = self.slots[at];
                if slot == 0 {
                    groups += 1;
                    self.slots[at] = hash & TAG | u64::from(groups);
                    self.keys.push(&keys, row);
                    new_rows.push(row as u32);
                    break groups - 1;
                }
                if slot & TAG == hash & TAG && self.keys.equals(slot as u32 as usize - 1, &keys, row) {
                    break slot as u32 - 1;
                }
                at = (at + 1) & mask;
            });
        }
        Ok((ids, new_rows))
    }

    fn shift(&self) -> u32 {
        64 - self.slots.len().ilog2()
    }

    fn reserve(&mut self, groups: usize) {
        if 2 * groups <= self.slots.len() {
            return;
        }
        let old = std::mem::replace(&mut self.slots, vec![0; (3 * groups).next_power_of_two().min(1 << 32)]);
        let (shift, mask) = (self.shift(), self.slots.len() - 1);
        for slot in old.into_iter().filter(|&slot| slot != 0) {
            let mut at = (slot >> shift) as usize;
            while self.slots[at] != 0 {
                at = (at + 1) & mask;
            }
            self.slots[at] = slot;
        }
    }

    pub fn bytes(&self) -> usize {
        8 * self.slots.len() + self.keys.bytes()
    }
}

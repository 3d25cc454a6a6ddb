//! Finds groups by hashing their keys.

use rddql_expr::{Batch, Result, simd, vectorised};

use crate::keys::{KeyKind, KeyRows, KeyTable, NO_ROW};

#[derive(Default)]
pub struct HashIndex {
    table: KeyTable,
    /// How many pieces of the groups' keys are here, counting the one that the last call found.
    pieces: usize,
    /// Whether most rows of the last batch had a group, which makes it worth looking for them all at once.
    expects_repeats: bool,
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
        let mut ids = if self.expects_repeats { self.table.find(&keys, &hashes) } else { vec![NO_ROW; batch.len()] };
        let unknown = simd::positions(&vectorised!(simd::mask(&ids, |id| id == NO_ROW)));
        let new_rows = self.table.insert(&keys, &hashes, &unknown, &mut ids);
        self.expects_repeats = 4 * new_rows.len() < 3 * batch.len();
        Ok((ids, new_rows))
    }

    pub fn len(&self) -> usize {
        self.table.len()
    }

    pub fn bytes(&self) -> usize {
        self.table.bytes()
    }
}

//! Counts distinct hashes in bounded space, by keeping only the least of them.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

/// The error is about one over the square root of this.
const KEPT: usize = 4096;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Sketch(BTreeSet<u64>);

impl Sketch {
    pub fn add(&mut self, hash: u64) {
        if (self.0.len() < KEPT || self.0.last() > Some(&hash)) && self.0.insert(hash) && self.0.len() > KEPT {
            self.0.pop_last();
        }
    }

    pub fn merge(&mut self, other: Self) {
        other.0.into_iter().for_each(|hash| self.add(hash));
    }

    /// Hashes are spread evenly, so the greatest that is kept tells how dense they are.
    pub fn estimate(&self) -> u64 {
        match self.0.last() {
            Some(&greatest) if self.0.len() == KEPT => ((KEPT - 1) as f64 * (u64::MAX as f64 / greatest as f64)) as u64,
            _ => self.0.len() as u64,
        }
    }
}

//! A set of numbered slots that finds its members by rank.

/// Entry `i` counts the members among as many slots before `i` as its lowest bit says.
pub(super) struct Fenwick(Vec<u32>);

impl Fenwick {
    pub fn new(slots: usize) -> Self {
        Self(vec![0; slots + 1])
    }

    pub fn add(&mut self, slot: usize, by: i32) {
        let mut entry = slot + 1;
        while let Some(count) = self.0.get_mut(entry) {
            *count = count.wrapping_add_signed(by);
            entry += 1 << entry.trailing_zeros();
        }
    }

    /// How many members are below `slot`.
    pub fn before(&self, slot: usize) -> u32 {
        std::iter::successors(Some(slot), |&entry| entry.checked_sub(1).map(|less| entry & less))
            .map(|entry| self.0[entry])
            .sum()
    }

    /// The member that has `rank` others below it.
    pub fn nth(&self, mut rank: u32) -> usize {
        (0..=self.0.len().ilog2()).rev().fold(0, |slot, bit| {
            let count = self.0.get(slot + (1 << bit)).copied().unwrap_or(u32::MAX);
            let skips = count <= rank;
            rank -= if skips { count } else { 0 };
            slot + (usize::from(skips) << bit)
        })
    }
}

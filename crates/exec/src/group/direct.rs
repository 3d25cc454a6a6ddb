//! Finds groups by indexing an array, when each key column holds integers from a small [`Grid`].

use rddql_expr::{Batch, Column, Grid, Ints, simd, vectorised};

use crate::keys::NO_ROW;

/// An array of this many slots is always worth trying.
const SMALL_DOMAIN: u64 = 1 << 16;
const LARGEST_DOMAIN: u64 = 1 << 24;
/// Beyond a small domain, the most slots for each row so far.
const SLOTS_PER_ROW: u64 = 16;

#[derive(Default)]
pub struct DirectIndex {
    /// The values that each column has had, if any, in so many pieces of the groups' keys.
    seen: Vec<Option<Grid>>,
    pieces_seen: usize,
    /// What `groups` is laid out for; empty when it is not in use.
    grids: Vec<Grid>,
    /// Each slot's group plus one, or zero.
    groups: Vec<u32>,
}

/// How many digits a column has. Digit 0 stands for NULL.
fn base(grid: &Grid) -> u64 {
    grid.last_place().saturating_add(2)
}

fn size(grids: &[Grid]) -> u64 {
    grids.iter().fold(1, |size, grid| size.saturating_mul(base(grid)))
}

/// Each row's digit, if all the values are on the grid.
fn digits(column: &Column, grid: Grid) -> Option<Vec<u32>> {
    let base = base(&grid);
    let digit = move |key: i64| grid.place(key).min(base - 1) as u32 + 1;
    let mut digits = match column.ints() {
        Ints::I32(keys) => vectorised!(simd::map(&keys, |key| digit(key.into()))),
        Ints::I64(keys) => vectorised!(simd::map(&keys, digit)),
        Ints::I128(_) => simd::map(&column.i64s(), digit),
    };
    column.nulls().iter().flat_map(|nulls| simd::positions(&!nulls.inner())).for_each(|row| digits[row as usize] = 0);
    (vectorised!(digits.iter().fold(0, |most, &digit| most.max(digit))) < base as u32).then_some(digits)
}

impl DirectIndex {
    pub fn is_in_use(&self) -> bool {
        !self.grids.is_empty()
    }

    /// Each row's group and the rows that start one, unless the domain is too large. `known` has the keys of the groups
    /// so far.
    pub fn assign(
        &mut self,
        batch: &Batch,
        known: &[Batch],
        groups: usize,
        rows: usize,
    ) -> Option<(Vec<u32>, Vec<u32>)> {
        let slots = match self.slots(batch) {
            Some(slots) => slots,
            None => self.lay_out(batch, known, rows as u64).and_then(|()| self.slots(batch))?,
        };
        let mut ids = simd::map(&slots, |slot| self.groups[slot as usize].wrapping_sub(1));
        let mut new_rows = simd::positions(&vectorised!(simd::mask(&ids, |id| id == NO_ROW)));
        let mut groups = groups as u32;
        new_rows.retain(|&row| {
            let slot = &mut self.groups[slots[row as usize] as usize];
            let is_new = *slot == 0;
            if is_new {
                groups += 1;
                *slot = groups;
            }
            ids[row as usize] = *slot - 1;
            is_new
        });
        Some((ids, new_rows))
    }

    fn slots(&self, batch: &Batch) -> Option<Vec<u32>> {
        let mut columns = batch.columns().iter().zip(&self.grids);
        let first = columns.next().and_then(|(column, grid)| digits(column, *grid))?;
        columns.try_fold(first, |slots, (column, grid)| {
            let (digits, base) = (digits(column, *grid)?, base(grid) as u32);
            Some(vectorised!(simd::zip(&slots, &digits, |slot, digit| slot * base + digit)))
        })
    }

    /// Makes an array for the groups so far that has room for a batch, if that is not too large.
    fn lay_out(&mut self, batch: &Batch, known: &[Batch], rows_so_far: u64) -> Option<()> {
        (self.grids, self.groups) = Default::default();
        self.seen.resize(batch.columns().len(), None);
        for piece in known[self.pieces_seen..].iter().chain([batch]) {
            if size(&self.tight_grids()) > LARGEST_DOMAIN {
                return None;
            }
            self.widen(piece);
        }
        self.pieces_seen = known.len();
        // With room on both sides, the array is laid out again only a few times.
        let grids = Vec::from_iter(self.tight_grids().into_iter().map(|grid| grid.padded(grid.last_place() / 8)));
        let size = Some(size(&grids))
            .filter(|size| *size <= (SLOTS_PER_ROW * rows_so_far).clamp(SMALL_DOMAIN, LARGEST_DOMAIN))?;
        (self.grids, self.groups) = (grids, vec![0; size as usize]);
        let mut numbers = 1..;
        for piece in known {
            for (slot, number) in self.slots(piece)?.into_iter().zip(&mut numbers) {
                self.groups[slot as usize] = number;
            }
        }
        Some(())
    }

    /// A column of NULLs needs no grid, so any will do.
    fn tight_grids(&self) -> Vec<Grid> {
        self.seen.iter().map(|seen| seen.unwrap_or(Grid::unit(&(0..=0)))).collect()
    }

    fn widen(&mut self, batch: &Batch) {
        for (seen, column) in self.seen.iter_mut().zip(batch.columns()) {
            let values = column
                .nulls()
                .map_or_else(|| column.clone(), |nulls| column.take(&simd::positions(nulls.inner()).into()));
            *seen = seen.iter().copied().chain(Grid::of(&values.i64s())).reduce(Grid::union);
        }
    }

    pub fn bytes(&self) -> usize {
        4 * self.groups.len()
    }
}

//! Numbers the distinct keys in the order that they first appear.

use rddql_expr::{Batch, Column, Error, Result, simd, vectorised};

use super::direct::DirectIndex;
use super::hashed::HashIndex;
use super::intern::Interner;
use crate::keys::KeyKind;

/// A block of this many rows can be split into buckets while it is still in the cache.
const BLOCK_GROUPS: usize = 1 << 17;
/// A hash table with more groups than this misses every cache, so the reducers' smaller tables do better.
const MOST_HASHED_GROUPS: usize = 1 << 22;

/// How keys are matched with those before them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// One integer key that has never decreased, so that only the last group can recur. It gives way to `Indexed`.
    Ascending,
    Indexed,
    /// Not at all: each row is a group.
    Unmatched,
}

/// What `EXPLAIN ANALYZE` calls each entry of [`GroupTable::rows_by_way`].
pub const WAYS: [&str; 4] =
    ["rows grouped in order", "rows grouped by array", "rows grouped by hash", "rows left to the reducers"];

pub struct GroupTable {
    /// Those of the stored keys, in which a column that has an interner is an integer.
    kinds: Vec<KeyKind>,
    interners: Vec<Option<Interner>>,
    method: Method,
    /// The keys of the groups, in pieces.
    keys: Vec<Batch>,
    key_bytes: usize,
    groups: usize,
    rows: usize,
    pub rows_by_way: [u64; WAYS.len()],
    /// The last key, while they ascend.
    last: Option<i64>,
    direct: DirectIndex,
    hashed: HashIndex,
}

impl GroupTable {
    pub fn new(kinds: &[KeyKind], method: Method) -> Self {
        let method = if method == Method::Ascending && kinds != [KeyKind::Integer] { Method::Indexed } else { method };
        // With no keys there is one group, even for no rows.
        let (groups, kinds) = (kinds.is_empty().into(), kinds.to_vec());
        let (interners, keys, rows_by_way, direct, hashed) = Default::default();
        Self { kinds, interners, method, keys, key_bytes: 0, groups, rows: 0, rows_by_way, last: None, direct, hashed }
    }

    pub fn key_columns(&self) -> usize {
        self.kinds.len()
    }

    pub fn len(&self) -> usize {
        self.groups
    }

    /// Whether there are keys, and they ascend.
    pub fn is_ascending(&self) -> bool {
        self.last.is_some()
    }

    /// The group of each row, adding those that are new.
    pub fn assign(&mut self, keys: &[Column], rows: usize) -> Result<Vec<u32>> {
        if keys.is_empty() || rows == 0 {
            return Ok(vec![0; rows]);
        }
        if self.groups + rows > u32::MAX as usize / 2 {
            return Err(Error::unsupported("more than two billion groups in one partition"));
        }
        let (batch, first) = (Batch::new(self.interned(keys)?, rows), self.groups as u32);
        self.rows += rows;
        let runs = (self.method == Method::Ascending).then(|| self.assign_runs(&keys[0])).flatten();
        let (ids, new_rows) = match (self.method, runs) {
            (Method::Unmatched, _) => ((first..).take(rows).collect(), (0..rows as u32).collect()),
            (_, Some(runs)) => runs,
            _ => {
                (self.method, self.last) = (Method::Indexed, None);
                self.assign_indexed(&batch)?
            }
        };
        let way = match self.method {
            Method::Ascending => 0,
            Method::Indexed => 1 + usize::from(!self.direct.is_in_use()),
            Method::Unmatched => 3,
        };
        self.rows_by_way[way] += rows as u64;
        if !new_rows.is_empty() {
            self.groups += new_rows.len();
            let new_keys = if new_rows.len() == rows { batch } else { batch.take(&new_rows.into()) }.compact();
            self.key_bytes += new_keys.bytes();
            self.keys.push(new_keys);
        }
        Ok(ids)
    }

    fn interned(&mut self, keys: &[Column]) -> Result<Vec<Column>> {
        if self.interners.is_empty() {
            for (column, kind) in keys.iter().zip(&mut self.kinds) {
                let interner = Interner::for_column(column, *kind).filter(|_| self.method != Method::Unmatched);
                *kind = if interner.is_some() { KeyKind::Integer } else { *kind };
                self.interners.push(interner);
            }
        }
        let stored = |(column, interner): (&Column, &mut Option<Interner>)| match interner {
            Some(interner) => interner.numbers(column),
            None => Ok(column.clone()),
        };
        keys.iter().zip(&mut self.interners).map(stored).collect()
    }

    /// Each row's group and the rows that start one, if the keys go on ascending.
    fn assign_runs(&mut self, column: &Column) -> Option<(Vec<u32>, Vec<u32>)> {
        let keys = column.nulls().is_none().then(|| column.i64s())?;
        let (before, after, last) = (&keys[..keys.len() - 1], &keys[1..], self.last);
        if last > Some(keys[0]) || vectorised!(simd::mask_pairs(before, after, |a, b| a > b)).count_set_bits() > 0 {
            return None;
        }
        let mut starts =
            simd::map(&simd::positions(&vectorised!(simd::mask_pairs(before, after, |a, b| a != b))), |row| row + 1);
        if last != Some(keys[0]) {
            starts.insert(0, 0);
        }
        let (mut id, mut previous) = (self.groups as u32 - u32::from(last == Some(keys[0])), keys[0]);
        let ids = simd::map(&keys, |key| {
            id += u32::from(key != std::mem::replace(&mut previous, key));
            id
        });
        self.last = Some(previous);
        Some((ids, starts))
    }

    fn assign_indexed(&mut self, batch: &Batch) -> Result<(Vec<u32>, Vec<u32>)> {
        let are_integers = self.kinds.iter().all(|kind| *kind == KeyKind::Integer);
        match are_integers.then(|| self.direct.assign(batch, &self.keys, self.groups, self.rows)).flatten() {
            Some(assigned) => Ok(assigned),
            None => self.hashed.assign(batch, &self.kinds, &self.keys),
        }
    }

    /// The method for a fresh table, if this one should now be sent to the reducers.
    pub fn wants_restart(&self) -> Option<Method> {
        let reduction = self.rows as f64 / self.groups as f64;
        match self.method {
            _ if self.groups < BLOCK_GROUPS => None,
            Method::Ascending | Method::Unmatched => Some(self.method),
            Method::Indexed
                if self.direct.is_in_use() && self.interners.iter().flatten().all(|it| it.len() < BLOCK_GROUPS) =>
            {
                None
            }
            // So few repeats so far mean many millions of keys.
            Method::Indexed if reduction < 1.02 => Some(Method::Unmatched),
            Method::Indexed if self.groups < MOST_HASHED_GROUPS => None,
            Method::Indexed => Some(if reduction < 2.0 { Method::Unmatched } else { Method::Indexed }),
        }
    }

    /// The keys of all the groups, of which there is at least one.
    pub fn into_keys(self) -> Result<Vec<Column>> {
        let stored = if self.kinds.is_empty() { Vec::new() } else { Batch::concat(&self.keys)?.into_columns() };
        let values = |(column, interner): (Column, Option<Interner>)| match interner {
            Some(interner) => interner.values(&column),
            None => Ok(column),
        };
        stored.into_iter().zip(self.interners).map(values).collect()
    }

    pub fn bytes(&self) -> usize {
        let interned: usize = self.interners.iter().flatten().map(Interner::bytes).sum();
        self.key_bytes + interned + self.direct.bytes() + self.hashed.bytes()
    }
}

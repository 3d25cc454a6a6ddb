//! The rows that have been seen so far, for a recursive UNION.

use arrow::buffer::BooleanBuffer;
use rddql_expr::{Batch, Field, Result};

use super::table::{GroupTable, Method};
use crate::keys::KeyKind;

pub struct Distinct(GroupTable);

impl Distinct {
    pub fn new(fields: &[Field]) -> Self {
        Self(GroupTable::new(&Vec::from_iter(fields.iter().map(|field| KeyKind::of(&field.ty))), Method::Ascending))
    }

    /// The rows of a batch that are unlike any before them.
    pub fn new_rows(&mut self, batch: &Batch) -> Result<Batch> {
        let mut next = self.0.len() as u32;
        let ids = self.0.assign(batch.columns(), batch.len())?;
        Ok(batch.filter(&BooleanBuffer::collect_bool(batch.len(), |row| {
            let is_new = ids[row] == next;
            next += u32::from(is_new);
            is_new
        })))
    }

    pub fn bytes(&self) -> usize {
        self.0.bytes()
    }
}

//! The order of SQL rows, for `sortByKey`, `takeOrdered` and windows.

mod keys;
mod packed;

use arrow::buffer::BooleanBuffer;
pub use keys::{Direction, KeyColumn, Values, first_where};
use packed::Packed;
pub use packed::arrange;
use rddql_expr::{Batch, simd, vectorised};
use rddql_rdd::{Chunks, Codec, Order, Pieces, Result};

use crate::scatter::scatter;
use crate::{BATCHES, chunks};

/// Each key's position in a batch, with its direction.
#[derive(Clone)]
pub struct RowOrder(pub Vec<(usize, Direction)>);

impl RowOrder {
    pub fn keys(&self, batch: &Batch) -> Result<Vec<KeyColumn>> {
        self.0.iter().map(|&(position, direction)| Ok(KeyColumn::new(&batch.columns()[position], direction)?)).collect()
    }

    /// The keys of all the rows of one or more batches.
    fn keys_of_all<'a>(&self, batches: impl Iterator<Item = &'a Batch> + Clone) -> Result<Vec<KeyColumn>> {
        let key = |&(position, direction): &(usize, Direction)| {
            Ok(KeyColumn::new(
                &rddql_expr::Column::concat(batches.clone().map(|batch| &batch.columns()[position]))?,
                direction,
            )?)
        };
        self.0.iter().map(key).collect()
    }
}

fn rows_of(batches: &[Batch]) -> usize {
    BATCHES.measure.rows_of(batches)
}

impl Order<Batch> for RowOrder {
    fn codec(&self) -> Codec<Batch> {
        BATCHES
    }

    fn arrange(&self, batches: &[Batch]) -> Result<Vec<u32>> {
        Ok(arrange(&self.keys_of_all(batches.iter())?, rows_of(batches), usize::MAX))
    }

    fn take(&self, batches: &[Batch], rows: &[u32]) -> Result<Vec<Batch>> {
        Ok(Batch::concat(batches)?.take(&rows.to_vec().into()).into_slices().map(|slice| slice.compact()).collect())
    }

    fn sort(&self, batches: Vec<Batch>, limit: usize) -> Result<Chunks<Batch>> {
        if batches.is_empty() {
            return Ok(Box::new(std::iter::empty()));
        }
        let all = Batch::concat(&batches)?;
        drop(batches);
        let order = arrange(&self.keys(&all)?, all.len(), limit);
        Ok(chunks(all.take(&order.into()).into_slices().map(|slice| Ok::<_, rddql_expr::Error>(slice.compact()))))
    }

    fn split(&self, batches: Vec<Batch>, bounds: &[Batch]) -> Result<Pieces<Batch>> {
        let (count, rows) = (rows_of(bounds), rows_of(&batches));
        let keys = self.keys_of_all(bounds.iter().chain(&batches))?;
        let packed = Packed::new(&keys, &Vec::from_iter(0..(count + rows) as u32), 63);
        let (bounds, words) = packed.words.split_at(count);
        let range = |(row, word): (usize, &u64)| {
            let passed = bounds.partition_point(|bound| bound <= word);
            if packed.is_exact || passed == 0 || bounds[passed - 1] < *word {
                return passed as u32;
            }
            first_where(bounds.partition_point(|bound| bound < word)..passed, |bound| {
                keys::compare(&keys, bound, &keys, row).is_gt()
            }) as u32
        };
        scatter(batches, &Vec::from_iter((count..).zip(words).map(range)), count + 1)
    }

    fn below(&self, batches: Vec<Batch>, bound: &[Batch]) -> Result<Vec<Batch>> {
        let (bound, mut below) = (self.keys(&bound[0])?, Vec::new());
        for mut batch in batches {
            // The first key alone settles nearly every row.
            if let Some(&(position, direction)) = self.0.first() {
                batch = batch.filter(&not_above(&KeyColumn::new(&batch.columns()[position], direction)?, &bound[0]));
            }
            let keys = self.keys(&batch)?;
            batch = batch
                .filter(&BooleanBuffer::collect_bool(batch.len(), |row| keys::compare(&keys, row, &bound, 0).is_lt()));
            below.extend((!batch.is_empty()).then(|| batch.compact()));
        }
        Ok(below)
    }
}

/// At least the rows that do not come after the one row of `bound`.
fn not_above(key: &KeyColumn, bound: &KeyColumn) -> BooleanBuffer {
    let compared = |len| BooleanBuffer::collect_bool(len, |row| key.compare(row, bound, 0).is_le());
    match (&key.values, &bound.values) {
        (Values::Narrow(values), Values::Narrow(limit)) if !bound.is_null(0) => {
            let flip = -i64::from(key.direction.descending);
            let limit = limit[0] ^ flip;
            let passed = vectorised!(simd::mask(values, |value| value ^ flip <= limit));
            key.nulls.iter().fold(passed, |passed, nulls| &passed | &!nulls.inner())
        }
        (Values::Narrow(values), _) => compared(values.len()),
        (Values::Wide(values), _) => compared(values.len()),
        (Values::Bytes(values), _) => compared(values.views().len()),
    }
}

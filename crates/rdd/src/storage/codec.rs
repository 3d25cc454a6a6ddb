//! What the core needs to know of an element type to count it, and to move it out of memory and back.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Chunks, Data, Error, Result};

/// How much the elements of an RDD stand for. A batch of SQL rows is one element, but many rows.
pub struct Measure<T> {
    /// The rows in one element.
    pub rows: fn(&T) -> usize,
    /// About how much memory some elements take.
    pub bytes: fn(&[T]) -> usize,
    /// An element without its first so many rows, which are fewer than it has.
    pub skip: fn(T, usize) -> T,
}

impl<T> Measure<T> {
    /// For elements that are one row each, and own no other memory that is known of.
    pub const SHALLOW: Self = Self { rows: |_| 1, bytes: size_of_val, skip: |element, _| element };

    /// The rows in some elements.
    pub fn rows_of(&self, chunk: &[T]) -> usize {
        chunk.iter().map(self.rows).sum()
    }

    /// Removes up to `rows` from the front of a chunk, and counts them off.
    pub(crate) fn skip_rows(&self, chunk: Vec<T>, rows: &mut usize) -> Vec<T> {
        if *rows == 0 {
            return chunk;
        }
        let rest = |element| {
            let (own, skipped) = ((self.rows)(&element), *rows);
            *rows = skipped.saturating_sub(own);
            (skipped < own).then(|| if skipped == 0 { element } else { (self.skip)(element, skipped) })
        };
        chunk.into_iter().filter_map(rest).collect()
    }

    /// A partition without its first `rows`.
    pub(crate) fn resume(self, chunks: Chunks<T>, mut rows: usize) -> Chunks<T>
    where
        T: Send + 'static,
    {
        Box::new(chunks.map(move |chunk| Ok(self.skip_rows(chunk?, &mut rows))))
    }
}

/// Turns elements into bytes and back, when they spill or leave the process.
pub struct Codec<T> {
    /// How to count them.
    pub measure: Measure<T>,
    /// Appends some elements.
    pub encode: fn(&[T], &mut Vec<u8>) -> Result<()>,
    /// The elements of one call of `encode`, from exactly the bytes that it wrote.
    pub decode: fn(&[u8]) -> Result<Vec<T>>,
}

macro_rules! copy_for_any_element {
    ($($name:ident),*) => {$(
        impl<T> Clone for $name<T> {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<T> Copy for $name<T> {}
    )*};
}

copy_for_any_element!(Measure, Codec);

/// Elements that may spill to disk, as those of a shuffle may.
pub trait Record: Data + Serialize + DeserializeOwned {}

impl<T: Data + Serialize + DeserializeOwned> Record for T {}

/// How many elements of a chunk are encoded to guess what all of them own on the heap.
const SAMPLED: usize = 16;
/// What an allocator adds to a small allocation.
const ALLOCATION_OVERHEAD: usize = 16;

impl<T: Record> Codec<T> {
    /// For Rust values, through `serde`.
    pub const SERDE: Self = Self {
        measure: Measure {
            bytes: |chunk| size_of_val(chunk) + heap_bytes(chunk.iter(), chunk.len()),
            ..Measure::SHALLOW
        },
        encode: |chunk, bytes| Ok(postcard::to_io(chunk, bytes).map(drop)?),
        decode: |bytes| Ok(postcard::from_bytes(bytes)?),
    };

    /// A guess at what `count` values own beyond their own size, from a few of them.
    pub(crate) fn heap_bytes<V: Serialize>(values: impl Iterator<Item = V>, count: usize) -> usize {
        if std::mem::needs_drop::<T>() { sampled_bytes(values.take(SAMPLED), count) } else { 0 }
    }
}

fn heap_bytes<T: Serialize>(values: std::slice::Iter<T>, count: usize) -> usize {
    if std::mem::needs_drop::<T>() { sampled_bytes(values.step_by(count / SAMPLED + 1), count) } else { 0 }
}

/// Variable-length integers make an encoding smaller than the value, hence the factor.
fn sampled_bytes<V: Serialize>(sample: impl Iterator<Item = V>, count: usize) -> usize {
    let encoded = |value: V| postcard::serialize_with_flavor(&value, postcard::ser_flavors::Size::default());
    let sizes = sample.map(|value| 2 * encoded(value).unwrap_or(0) + ALLOCATION_OVERHEAD);
    let (sampled, total) = sizes.fold((0, 0), |(sampled, total), size| (sampled + 1, total + size));
    total / sampled.max(1) * count
}

/// Appends what `write` writes, after its length.
pub fn write_frame(bytes: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>) -> Result<()>) -> Result<()> {
    bytes.extend([0; 8]);
    let start = bytes.len();
    write(bytes)?;
    let len = (bytes.len() - start) as u64;
    bytes[start - 8..start].copy_from_slice(&len.to_le_bytes());
    Ok(())
}

/// Takes one [frame](write_frame) off the front.
pub fn read_frame<'a>(bytes: &mut &'a [u8]) -> Result<&'a [u8]> {
    let (len, rest) = bytes.split_first_chunk().ok_or(Error::Lost)?;
    *bytes = rest;
    Ok(bytes.split_off(..u64::from_le_bytes(*len) as usize).ok_or(Error::Lost)?)
}

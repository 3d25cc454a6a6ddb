//! Makes text columns without copying each value twice, or checking again that it is UTF-8.
#![allow(unsafe_code)]

use arrow::array::{Array, GenericByteViewArray, MAX_INLINE_VIEW_LEN, NullBufferBuilder, StringViewArray};
use arrow::buffer::{Buffer, NullBuffer};
use arrow::datatypes::ByteViewType;
use hashbrown::HashMap;

use super::Column;
use crate::{Error, Result};

/// The most bytes in one value, and in the values that a function may blow one batch of rows up to.
pub(crate) const MAX_TEXT_BYTES: usize = 1 << 30;

/// Refuses to make text of this size.
pub(crate) fn check_text_size(bytes: usize) -> Result<()> {
    if bytes > MAX_TEXT_BYTES { Err(Error::data("the result would be more than 1 GiB of text")) } else { Ok(()) }
}

/// Builds a text column from values that are written straight into its buffer.
pub(crate) struct TextWriter {
    views: Vec<u128>,
    full: Vec<Buffer>,
    data: String,
}

impl TextWriter {
    pub fn new(rows: usize) -> Self {
        Self { views: Vec::with_capacity(rows), full: Vec::new(), data: String::new() }
    }

    /// Adds a row: what `write` appends to the string. It must leave alone what is there.
    #[inline(always)]
    pub fn push<R>(&mut self, write: impl FnOnce(&mut String) -> Result<R>) -> Result<R> {
        let start = self.data.len();
        let result = write(&mut self.data)?;
        let text = &self.data[start..];
        check_text_size(text.len())?;
        self.views.push(view(text.as_bytes(), self.full.len() as u32, start as u32));
        if text.len() <= MAX_INLINE_VIEW_LEN as usize {
            self.data.truncate(start);
        } else if self.data.len() > MAX_TEXT_BYTES {
            self.full.push(Buffer::from_vec(std::mem::take(&mut self.data).into_bytes()));
        }
        Ok(result)
    }

    pub fn finish(mut self, nulls: Option<NullBuffer>) -> Column {
        self.full.extend((!self.data.is_empty()).then(|| Buffer::from_vec(self.data.into_bytes())));
        assert!(nulls.as_ref().is_none_or(|nulls| nulls.len() == self.views.len()));
        // SAFETY: each view was made from a `str`, which lies at that offset of that buffer unless it is inline.
        Column::from_array(unsafe { StringViewArray::new_unchecked(self.views.into(), self.full.into(), nulls) })
    }
}

/// Builds a text column from parts of another's values, sharing its buffers.
pub(crate) struct Substrings<'a> {
    source: &'a StringViewArray,
    views: Vec<u128>,
}

impl<'a> Substrings<'a> {
    pub fn new(source: &'a StringViewArray) -> Self {
        Self { source, views: Vec::with_capacity(source.len()) }
    }

    pub fn len(&self) -> usize {
        self.views.len()
    }

    /// Adds a row: `part`, which is either short or a slice of the source's value in `row`.
    #[inline(always)]
    pub fn push(&mut self, row: usize, part: &str) {
        let (mut buffer, mut offset) = (0, 0);
        if part.len() > MAX_INLINE_VIEW_LEN as usize {
            let (whole, place) = (self.source.value(row), self.source.views()[row]);
            let skipped = part.as_ptr().addr().wrapping_sub(whole.as_ptr().addr());
            assert!(skipped <= whole.len() && part.len() <= whole.len() - skipped, "the part is in the value");
            (buffer, offset) = ((place >> 64) as u32, (place >> 96) as u32 + skipped as u32);
        }
        self.views.push(view(part.as_bytes(), buffer, offset));
    }

    pub fn finish(self, nulls: Option<NullBuffer>) -> Column {
        assert!(nulls.as_ref().is_none_or(|nulls| nulls.len() == self.views.len()));
        let buffers = self.source.data_buffers().clone();
        // SAFETY: each view was made from a `str`, and `push` checked that a long one lies in the source's buffers.
        Column::from_array(unsafe { StringViewArray::new_unchecked(self.views.into(), buffers, nulls) })
    }
}

/// The values of all the arrays. Arrow's own `concat` lists a buffer again for each slice that refers to it, which
/// makes many slices of many buffers quadratic.
pub(super) fn concat_views<T: ByteViewType>(arrays: &[&GenericByteViewArray<T>]) -> GenericByteViewArray<T> {
    let rows = arrays.iter().map(|array| array.len()).sum();
    let (mut views, mut nulls) = (Vec::with_capacity(rows), NullBufferBuilder::new(rows));
    let (mut buffers, mut firsts) = (Vec::new(), HashMap::new());
    for array in arrays {
        let own = array.data_buffers();
        let first = *firsts.entry(std::ptr::from_ref::<[Buffer]>(own)).or_insert_with(|| {
            buffers.extend_from_slice(own);
            (buffers.len() - own.len()) as u128
        });
        let moved = |view: &u128| view.wrapping_add(if *view as u32 > MAX_INLINE_VIEW_LEN { first << 64 } else { 0 });
        views.extend(array.views().iter().map(moved));
        match array.nulls() {
            Some(own) => nulls.append_buffer(own),
            None => nulls.append_n_non_nulls(array.len()),
        }
    }
    assert!(u32::try_from(buffers.len()).is_ok(), "a view can number the buffers");
    // SAFETY: each view was valid in its own array, and the number of its buffer has moved with that buffer.
    unsafe { GenericByteViewArray::new_unchecked(views.into(), buffers.into(), nulls.finish()) }
}

/// Arrow's view of `bytes`. Two overlapping loads gather a short value, where a copy of unknown length is a call.
#[inline(always)]
fn view(bytes: &[u8], buffer: u32, offset: u32) -> u128 {
    let len = bytes.len();
    let four = |at: usize| u128::from(u32::from_le_bytes(bytes[at..at + 4].try_into().expect("four bytes")));
    let one = |at: usize| u128::from(bytes[at]) << (8 * at);
    let rest = match len {
        0 => 0,
        1..4 => one(0) | one(len / 2) | one(len - 1),
        4..=12 => four(0) | four((len - 4) / 2) << (8 * ((len - 4) / 2)) | four(len - 4) << (8 * (len - 4)),
        _ => four(0) | u128::from(buffer) << 32 | u128::from(offset) << 64,
    };
    len as u128 | rest << 32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slices_of_one_array_list_its_buffers_once() {
        let piece = |n: usize| StringViewArray::from_iter([Some("long enough".repeat(n)), None, Some("short".into())]);
        let whole = concat_views(&[&piece(2), &piece(3), &piece(4)]);
        let parts = [whole.slice(5, 4), piece(5), whole.slice(0, 5), whole.slice(3, 1)];
        let (ours, arrows) = (concat_views(&parts.each_ref()), parts.each_ref().map(|part| part as &dyn Array));
        assert_eq!(ours.to_data(), arrow::compute::concat(&arrows).unwrap().to_data());
        assert_eq!(ours.data_buffers().len(), 4);
    }

    #[test]
    fn views_are_arrows() {
        let bytes = b"the quick brown fox";
        for len in 0..bytes.len() {
            assert_eq!(view(&bytes[..len], 3, 70), arrow::array::make_view(&bytes[..len], 3, 70));
        }
    }
}

//! Snappy decompression.

/// The `size` bytes that `compressed` stands for, unless it is damaged.
pub(crate) fn decompress(compressed: &[u8], size: usize) -> Option<Vec<u8>> {
    if snap::raw::decompress_len(compressed).ok()? != size || size > compressed.len() * 22 {
        return None;
    }
    let mut bytes = Vec::with_capacity(size + crate::kernels::PADDING);
    bytes.resize(size, 0);
    snap::raw::Decoder::new().decompress(compressed, &mut bytes).ok().map(|_| bytes)
}

//! The keys of a join's grouped side, summarised so that scans on the other side can drop rows early.
//!
//! A filter may pass a key that is absent, and never rejects one that is present, so applying it is optional.

use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow::buffer::BooleanBuffer;

use crate::{Column, Grid, Ints, simd, vectorised};

/// The most bits that an exact bitmap spends for each key, beyond [`SMALL_BITMAP_BITS`].
const BITMAP_BITS_PER_KEY: u64 = 1024;
/// A bitmap this small is always worth having.
const SMALL_BITMAP_BITS: u64 = 1 << 23;
/// A bitmap larger than this must be as compact as a hash table would be.
const LARGE_BITMAP_BITS: u64 = 1 << 28;
const BLOOM_BITS_PER_KEY: usize = 12;
/// Up to this many keys get a word each, since the filter still stays in the cache.
const SMALL_BLOOM_WORDS: usize = 1 << 15;

/// A set of integers, as one bit for each point of a [`Grid`].
#[derive(Debug)]
pub struct KeyBitmap {
    grid: Grid,
    /// The last word is zero, so that any key off the grid can be sent there without a branch.
    pub words: Vec<u64>,
}

impl KeyBitmap {
    /// The set of `keys`, unless they are too sparse for a bitmap.
    pub fn new(keys: &[i64]) -> Option<Self> {
        let mut bitmap = Self::empty(keys.len(), Grid::of(keys)?)?;
        bitmap.insert(keys);
        Some(bitmap)
    }

    fn empty(count: usize, grid: Grid) -> Option<Self> {
        let (span, count) = (grid.last_place(), count as u64);
        let most = (count * BITMAP_BITS_PER_KEY).clamp(SMALL_BITMAP_BITS, LARGE_BITMAP_BITS).max(count * 64);
        (span <= most).then(|| Self { grid, words: vec![0; (span / 64) as usize + 2] })
    }

    fn insert(&mut self, keys: &[i64]) {
        for &key in keys {
            let bit = self.grid.place(key);
            self.words[(bit / 64) as usize] |= 1 << (bit % 64);
        }
    }

    /// The word that `key` belongs in, and its bit there.
    #[inline(always)]
    pub fn locate(&self, key: i64) -> (usize, u32) {
        let bit = self.grid.place(key);
        (((bit / 64) as usize).min(self.words.len() - 1), (bit % 64) as u32)
    }

    #[inline(always)]
    fn contains(&self, key: i64) -> bool {
        let (word, bit) = self.locate(key);
        self.words[word] >> bit & 1 == 1
    }

    /// Which of `keys` are in the set.
    pub fn test<T: Copy + Into<i64>>(&self, keys: &[T]) -> BooleanBuffer {
        if self.words.len() > u32::MAX as usize / 64 || cfg!(target_endian = "big") {
            return simd::mask(keys, |key| self.contains(key.into()));
        }
        let grid = self.grid;
        let narrowed = |place: u64| place as u32 | u32::from(place >> 32 != 0).wrapping_neg();
        let bytes = bytemuck::cast_slice(&self.words);
        match grid.first_if_unit() {
            // Without AVX-512, the multiplication would take longer than the look-up.
            Some(first) => simd::test_bits(bytes, keys, move |key| narrowed(key.into().wrapping_sub(first) as u64)),
            None => simd::test_bits(bytes, keys, move |key| narrowed(grid.place(key.into()))),
        }
    }
}

/// A Bloom filter whose four bits for a key share one word, so that a test is one load.
#[derive(Debug)]
struct Bloom {
    words: Vec<u64>,
}

impl Bloom {
    fn empty(count: usize, most_bytes: usize) -> Self {
        let words = (count * BLOOM_BITS_PER_KEY / 64).max(count.min(SMALL_BLOOM_WORDS));
        Self { words: vec![0; words.min(most_bytes / 8).clamp(1, i32::MAX as usize)] }
    }

    fn insert(&mut self, keys: &[i64]) {
        for keys in keys.chunks(crate::BATCH_ROWS) {
            let (words, bits) = self.locate(keys);
            words.into_iter().zip(bits).for_each(|(word, bits)| self.words[word as usize] |= bits);
        }
    }

    /// Each key's word, and its bits there.
    fn locate<T: Copy + Into<i64>>(&self, keys: &[T]) -> (Vec<u32>, Vec<u64>) {
        let len = u64::from(self.words.len() as u32);
        vectorised! {
            let hashes = simd::map(keys, |key| simd::hash_word(key.into() as u64));
            let bits = |hash: u64| 1 << (hash >> 8 & 63) | 1 << (hash >> 14 & 63) | 1 << (hash >> 20 & 63) | 1 << (hash >> 26 & 63);
            (simd::map(&hashes, |hash| (((hash >> 32) * len) >> 32) as u32), simd::map(&hashes, bits))
        }
    }

    fn test<T: Copy + Into<i64>>(&self, keys: &[T]) -> BooleanBuffer {
        let (words, bits) = self.locate(keys);
        let words = simd::gather(&self.words, &words);
        vectorised!(simd::mask_pairs(&words, &bits, |word, bits| word & bits == bits))
    }
}

/// The integer keys that can find a partner in a join. NULL never does.
#[derive(Debug)]
pub struct KeyFilter {
    range: RangeInclusive<i64>,
    members: Members,
}

#[derive(Debug)]
enum Members {
    Exact(Arc<KeyBitmap>),
    Approximate(Bloom),
}

impl KeyFilter {
    /// A filter that passes `keys`. It shares `bitmap`, if the join already has one of them.
    pub fn new(keys: &[i64], bitmap: Option<Arc<KeyBitmap>>) -> Self {
        let range = simd::range(keys);
        if let Some(bitmap) = bitmap.or_else(|| KeyBitmap::new(keys).map(Arc::new)) {
            return Self { range, members: Members::Exact(bitmap) };
        }
        let mut filter = Self::empty(keys.len(), range, usize::MAX);
        filter.insert(keys);
        filter
    }

    /// A filter of about `most_bytes` at most, with room for `count` keys within `range`.
    pub fn empty(count: usize, range: RangeInclusive<i64>, most_bytes: usize) -> Self {
        let fits = !range.is_empty() && range.end().abs_diff(*range.start()) / 8 <= most_bytes as u64;
        let members = match fits.then(|| KeyBitmap::empty(count, Grid::unit(&range))).flatten() {
            Some(bitmap) => Members::Exact(Arc::new(bitmap)),
            None => Members::Approximate(Bloom::empty(count, most_bytes)),
        };
        Self { range, members }
    }

    /// Adds keys to a filter that was made [empty](KeyFilter::empty).
    pub fn insert(&mut self, keys: &[i64]) {
        match &mut self.members {
            Members::Exact(bitmap) => Arc::get_mut(bitmap).expect("the bitmap is its own").insert(keys),
            Members::Approximate(bloom) => bloom.insert(keys),
        }
    }

    /// Whether some key from `min` to `max` may pass. If not, a row group or page with those bounds can be skipped.
    pub fn overlaps(&self, min: i64, max: i64) -> bool {
        let (min, max) = (min.max(*self.range.start()), max.min(*self.range.end()));
        min <= max
            && match &self.members {
                Members::Exact(bitmap) => bitmap.grid.places_between(min, max).is_some_and(|places| {
                    bitmap.words[*places.start() as usize / 64..=*places.end() as usize / 64]
                        .iter()
                        .any(|&word| word != 0)
                }),
                Members::Approximate(_) => true,
            }
    }

    /// Which of `keys` pass.
    pub fn test<T: Copy + Into<i64>>(&self, keys: &[T]) -> BooleanBuffer {
        match &self.members {
            Members::Exact(bitmap) => bitmap.test(keys),
            Members::Approximate(bloom) => bloom.test(keys),
        }
    }

    /// Which rows pass, of a column whose type [fits 64 bits](crate::Type::fits_i64).
    pub fn test_column(&self, column: &Column) -> BooleanBuffer {
        let passed = match column.ints() {
            Ints::I32(keys) => self.test(&keys),
            Ints::I64(keys) => self.test(&keys),
            Ints::I128(_) => self.test(&column.i64s()),
        };
        match column.nulls() {
            Some(nulls) => &passed & nulls.inner(),
            None => passed,
        }
    }

    pub fn bytes(&self) -> usize {
        8 * match &self.members {
            Members::Exact(bitmap) => bitmap.words.len(),
            Members::Approximate(bloom) => bloom.words.len(),
        }
    }
}

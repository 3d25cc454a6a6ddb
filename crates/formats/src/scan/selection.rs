//! The rows of a window that are still wanted.

use std::cell::OnceCell;

use arrow::array::{Array, AsArray, UInt32Array};
use arrow::buffer::{BooleanBuffer, NullBuffer, ScalarBuffer};
use arrow::datatypes::{ArrowNativeType, Float64Type};
use rddql_expr::{Column, Ints, simd, vectorised};

use crate::kernels;

/// With fewer than one row in this many selected, visiting them beats passing over all of them with SIMD.
const SPARSE: usize = 12;

/// A subset of the rows of a window, as a mask for dense work and as positions for sparse work.
pub(crate) struct Selection {
    window: usize,
    len: usize,
    /// A bit for each row, and zeros up to a whole word. It is empty if every row is selected.
    words: ScalarBuffer<u64>,
    positions: OnceCell<UInt32Array>,
}

impl Selection {
    pub fn all(window: usize) -> Self {
        Self { window, len: window, words: Vec::new().into(), positions: OnceCell::new() }
    }

    pub fn from_mask(mask: &BooleanBuffer) -> Self {
        let words = kernels::words(mask);
        let len = vectorised!(words.iter().map(|word| word.count_ones() as usize).sum());
        Self { window: mask.len(), len, words: words.into(), positions: OnceCell::new() }
    }

    /// The number of rows to select from.
    pub fn window(&self) -> usize {
        self.window
    }

    /// The number of rows selected.
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_all(&self) -> bool {
        self.len == self.window
    }

    pub fn is_sparse(&self) -> bool {
        self.len * SPARSE < self.window
    }

    pub fn positions(&self) -> &[u32] {
        self.position_array().values()
    }

    fn position_array(&self) -> &UInt32Array {
        self.positions.get_or_init(|| {
            if self.is_all() { (0..self.window as u32).collect() } else { simd::positions(&self.mask()).into() }
        })
    }

    fn mask(&self) -> BooleanBuffer {
        BooleanBuffer::new(self.words.inner().clone(), 0, self.window)
    }

    /// The rows that `kept`, whose window is the rows selected here, selects.
    pub fn narrowed(&self, kept: Selection) -> Selection {
        if self.is_all() {
            return kept;
        }
        let words = kernels::deposit(&kept.words, &self.words).into();
        Self { window: self.window, len: kept.len, words, positions: OnceCell::new() }
    }

    /// The same selection, in a window of only the rows that `present` selects.
    pub fn among(&self, present: &Selection) -> Selection {
        if self.is_all() { Self::all(present.len) } else { Self::from_mask(&present.bits(&self.mask())) }
    }

    /// The selected ones of a bit for each row.
    pub fn bits(&self, bits: &BooleanBuffer) -> BooleanBuffer {
        if self.is_all() {
            return bits.clone();
        }
        BooleanBuffer::new(kernels::extract(&kernels::words(bits), &self.words).into(), 0, self.len)
    }

    pub fn nulls(&self, nulls: Option<&NullBuffer>) -> Option<NullBuffer> {
        nulls.map(|nulls| NullBuffer::new(self.bits(nulls.inner())))
    }

    /// The selected ones of a value for each row.
    pub fn values<T: ArrowNativeType>(&self, values: ScalarBuffer<T>) -> ScalarBuffer<T> {
        match self {
            _ if self.is_all() => values,
            _ if self.is_sparse() => simd::gather(&values, self.positions()).into(),
            _ => kernels::compress(&values, &self.words).into(),
        }
    }

    /// `convert` of the selected ones of a value for each row.
    pub fn map<T: Copy, R: ArrowNativeType>(&self, values: &[T], convert: impl Fn(T) -> R + Copy) -> ScalarBuffer<R> {
        if self.is_sparse() {
            simd::map(self.positions(), |row| convert(values[row as usize])).into()
        } else {
            self.values(vectorised!(simd::map(values, convert)).into())
        }
    }

    /// The selected rows of a column, in the same encoding.
    pub fn column(&self, column: &Column) -> Column {
        match column {
            _ if self.is_all() => column.clone(),
            Column::Constant { .. } => column.slice(0, self.len),
            Column::Dictionary { codes, values } => {
                let codes = UInt32Array::new(self.values(codes.values().clone()), self.nulls(codes.nulls()));
                Column::Dictionary { codes, values: values.clone() }
            }
            Column::Flat(array) => match (Ints::of(array), array.as_primitive_opt::<Float64Type>()) {
                (Some(Ints::I32(ints)), _) => {
                    Column::from_ints(Ints::I32(self.values(ints)), self.nulls(array.nulls()))
                }
                (Some(Ints::I64(ints)), _) => {
                    Column::from_ints(Ints::I64(self.values(ints)), self.nulls(array.nulls()))
                }
                (_, Some(floats)) => {
                    Column::from_floats(self.values(floats.values().clone()), self.nulls(array.nulls()))
                }
                _ => Column::Flat(column.take(self.position_array()).flat()),
            },
        }
    }
}

//! Comparisons, in SQL's order and with its NULLs.

use std::cmp::Ordering;

use arrow::array::{Array, Datum, Scalar};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::compute::kernels::cmp;
use arrow::datatypes::DataType;

use crate::{Column, Comparison, Ints, Result, each_width, simd, vectorised};

/// Compares two columns that are [held alike](crate::Type::is_held_like).
pub(crate) fn compare(op: Comparison, left: &Column, right: &Column) -> Result<Column> {
    if matches!(left, Column::Constant { .. }) && !matches!(right, Column::Constant { .. }) {
        return compare(op.flipped(), right, left);
    }
    let (wanted, negate) = match op {
        Comparison::Eq | Comparison::NotDistinct => (Ordering::Equal, false),
        Comparison::NotEq | Comparison::Distinct => (Ordering::Equal, true),
        Comparison::Lt => (Ordering::Less, false),
        Comparison::GtEq => (Ordering::Less, true),
        Comparison::Gt => (Ordering::Greater, false),
        Comparison::LtEq => (Ordering::Greater, true),
    };
    let mut found = rows_ordered(wanted, left, right)?;
    let mut nulls = NullBuffer::union(left.nulls().as_ref(), right.nulls().as_ref());
    if let Some(both_valid) = nulls.take_if(|_| !op.is_strict()) {
        found = &(&found & both_valid.inner()) | &!&(&left.valid_rows() | &right.valid_rows());
    }
    Ok(Column::from_bools(if negate { !&found } else { found }, nulls))
}

/// The rows in which `left` compares to `right` as `wanted`. Those with a NULL are arbitrary.
pub(super) fn rows_ordered(wanted: Ordering, left: &Column, right: &Column) -> Result<BooleanBuffer> {
    if left.is_empty() {
        return Ok(BooleanBuffer::new_unset(0));
    }
    let Some(ranks) = left.ranks() else { return unranked_rows_ordered(wanted, left, right) };
    if let Column::Constant { .. } = right {
        let bound = right.slice(0, 1).ranks().expect("both sides are held alike").get(0);
        return Ok(each_width!(ranks, ranks => against_constant(wanted, &ranks, bound)));
    }
    Ok(match (ranks, right.ranks().expect("both sides are held alike")) {
        (Ints::I32(left), Ints::I32(right)) => pairwise(wanted, &left, &right),
        (left, right) => match left.to_i64().zip(right.to_i64()) {
            Some((left, right)) => pairwise(wanted, &left, &right),
            None => pairwise(wanted, &left.to_i128(), &right.to_i128()),
        },
    })
}

fn against_constant<T: Copy + Ord + TryFrom<i128>>(wanted: Ordering, values: &[T], bound: i128) -> BooleanBuffer {
    match (T::try_from(bound), wanted) {
        (Ok(bound), Ordering::Less) => vectorised!(simd::mask(values, |value| value < bound)),
        (Ok(bound), Ordering::Equal) => vectorised!(simd::mask(values, |value| value == bound)),
        (Ok(bound), Ordering::Greater) => vectorised!(simd::mask(values, |value| value > bound)),
        // The bound is beyond every value of this width, zero included.
        (Err(_), _) if 0.cmp(&bound) == wanted => BooleanBuffer::new_set(values.len()),
        (Err(_), _) => BooleanBuffer::new_unset(values.len()),
    }
}

fn pairwise<T: Copy + Ord>(wanted: Ordering, left: &[T], right: &[T]) -> BooleanBuffer {
    match wanted {
        Ordering::Less => vectorised!(simd::mask_pairs(left, right, |a, b| a < b)),
        Ordering::Equal => vectorised!(simd::mask_pairs(left, right, |a, b| a == b)),
        Ordering::Greater => pairwise(Ordering::Less, right, left),
    }
}

fn unranked_rows_ordered(wanted: Ordering, left: &Column, right: &Column) -> Result<BooleanBuffer> {
    if !matches!(left.entries().data_type(), DataType::Utf8View | DataType::BinaryView) {
        let [left, right] = [left.ordered_bytes()?, right.ordered_bytes()?].map(Column::from_array);
        return unranked_rows_ordered(wanted, &left, &right);
    }
    let left = left.flat();
    let right: Box<dyn Datum> = match right {
        Column::Constant { value, .. } if value.is_null(0) => return Ok(BooleanBuffer::new_unset(left.len())),
        Column::Constant { value, .. } => Box::new(Scalar::new(value.clone())),
        other => Box::new(other.flat()),
    };
    let kernel = match wanted {
        Ordering::Less => cmp::lt,
        Ordering::Equal => cmp::eq,
        Ordering::Greater => cmp::gt,
    };
    Ok(kernel(&left, &*right)?.into_parts().0)
}

impl Column {
    /// Integers that compare as the values do, for every type but text, binary and the nested ones.
    pub fn ranks(&self) -> Option<Ints> {
        Some(match self.entries().data_type() {
            DataType::Int32 | DataType::Int64 | DataType::Decimal128(..) => self.ints(),
            DataType::Boolean => {
                let (bools, mut ranks) = (self.bools(), vec![0; self.len().next_multiple_of(64)]);
                vectorised!(for (ranks, word) in
                    ranks.as_chunks_mut::<64>().0.iter_mut().zip(bools.bit_chunks().iter_padded())
                {
                    (0..64).for_each(|bit| ranks[bit] = (word >> bit & 1) as i32);
                });
                ranks.truncate(self.len());
                ranks.into()
            }
            DataType::Float64 => {
                let floats = self.floats();
                vectorised!(simd::map(&floats, crate::float_order)).into()
            }
            DataType::Interval(_) => {
                simd::map(&self.intervals(), |each| crate::interval_order(each.months, each.days, each.nanoseconds))
                    .into()
            }
            _ => return None,
        })
    }
}

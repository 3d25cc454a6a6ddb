//! Joins columns end to end, across encodings and widths.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, NullBufferBuilder, UInt32Array};
use arrow::datatypes::DataType;
use hashbrown::HashMap;

use super::text::concat_views;
use super::{Column, Ints};
use crate::Result;

impl Column {
    /// All the rows of one or more columns of one type.
    pub fn concat<'a>(columns: impl IntoIterator<Item = &'a Column>) -> Result<Column> {
        let columns: Vec<&Column> = columns.into_iter().collect();
        if let [only] = columns[..] {
            return Ok(only.clone());
        }
        match concat_dictionaries(&columns)? {
            Some(coded) => Ok(coded),
            None => Ok(Self::Flat(concat_arrays(columns.iter().map(|column| column.flat()).collect())?)),
        }
    }
}

/// Keeps the rows coded if their dictionaries together are much smaller than they are.
fn concat_dictionaries(columns: &[&Column]) -> Result<Option<Column>> {
    let rows: usize = columns.iter().map(|column| column.len()).sum();
    let (mut first_codes, mut dictionaries, mut entries) = (HashMap::new(), Vec::new(), 0);
    let identity = |column: &Column| Arc::as_ptr(column.entries()).cast::<()>();
    for column in columns {
        first_codes.entry(identity(column)).or_insert_with(|| {
            dictionaries.push(column.entries().clone());
            entries += column.entries().len();
            (entries - column.entries().len()) as u32
        });
    }
    if entries * 2 > rows || entries == 0 {
        return Ok(None);
    }
    let (mut all_codes, mut nulls) = (Vec::with_capacity(rows), NullBufferBuilder::new(rows));
    for column in columns {
        let first = first_codes[&identity(column)];
        match column {
            Column::Flat(array) => all_codes.extend(first..first + array.len() as u32),
            Column::Dictionary { codes, .. } => all_codes.extend(codes.values().iter().map(|code| first + code)),
            Column::Constant { len, .. } => all_codes.resize(all_codes.len() + len, first),
        }
        match column {
            Column::Dictionary { codes, .. } if let Some(own) = codes.nulls() => nulls.append_buffer(own),
            _ => nulls.append_n_non_nulls(column.len()),
        }
    }
    let codes = UInt32Array::new(all_codes.into(), nulls.finish());
    Ok(Some(Column::Dictionary { codes, values: concat_arrays(dictionaries)? }))
}

fn concat_arrays(mut arrays: Vec<ArrayRef>) -> Result<ArrayRef> {
    if arrays.iter().any(|array| array.data_type() != arrays[0].data_type()) {
        let any_wide = arrays.iter().any(|array| matches!(array.data_type(), DataType::Decimal128(..)));
        for array in &mut arrays {
            let Some(ints) = Ints::of(array) else { continue };
            let narrow = if any_wide { None } else { ints.to_i64() };
            *array = narrow.map_or_else(|| Ints::I128(ints.to_i128()), Ints::I64).into_array(array.nulls().cloned());
        }
    }
    Ok(match arrays[0].data_type() {
        DataType::Utf8View => Arc::new(concat_views(&Vec::from_iter(arrays.iter().map(AsArray::as_string_view)))),
        DataType::BinaryView => Arc::new(concat_views(&Vec::from_iter(arrays.iter().map(AsArray::as_binary_view)))),
        _ => arrow::compute::concat(&arrays.iter().map(AsRef::as_ref).collect::<Vec<&dyn Array>>())?,
    })
}

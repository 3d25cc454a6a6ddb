//! Lists, structs and maps, taken apart into plain columns and put together again.
//!
//! Inside a nested array, parts have their declared Arrow types. A map is a list of structs of a key and a value.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, ListArray, MapArray, StructArray, UInt32Array, make_array, new_null_array,
};
use arrow::buffer::{NullBuffer, OffsetBuffer, ScalarBuffer};
use arrow::datatypes::DataType;

use super::Column;
use crate::{Error, Result, Type};

/// The rows of a list or map column.
#[derive(Clone)]
pub struct Lists {
    /// Where each row's elements start and end. They start at zero, and a NULL row has none.
    pub offsets: OffsetBuffer<i32>,
    /// The elements of all rows, and no others.
    pub elements: Column,
    pub nulls: Option<NullBuffer>,
}

impl Lists {
    /// Lists that take these numbers of `elements` in turn.
    pub fn new(lengths: impl IntoIterator<Item = usize>, elements: Column, nulls: Option<NullBuffer>) -> Result<Self> {
        if i32::try_from(elements.len()).is_err() {
            return Err(Error::data(format_args!("{} values are too many to gather in lists", elements.len())));
        }
        Ok(Self { offsets: OffsetBuffer::from_lengths(lengths), elements, nulls })
    }

    /// The positions of a row's elements.
    #[inline]
    pub fn range(&self, row: usize) -> Range<usize> {
        self.offsets[row] as usize..self.offsets[row + 1] as usize
    }

    /// [`Lists::range`] of each row.
    pub fn ranges(&self) -> impl ExactSizeIterator<Item = Range<usize>> {
        self.offsets.windows(2).map(|ends| ends[0] as usize..ends[1] as usize)
    }

    /// The row of each element.
    pub fn parents(&self) -> Vec<u32> {
        let mut parents = Vec::with_capacity(self.elements.len());
        self.ranges().zip(0..).for_each(|(range, row)| parents.resize(range.end, row));
        parents
    }

    /// Lists of the same lengths, with other elements.
    pub fn with_elements(&self, elements: Column) -> Self {
        Self { offsets: self.offsets.clone(), elements, nulls: self.nulls.clone() }
    }

    /// The same lists, but NULL where they are empty.
    pub(crate) fn null_if_empty(self) -> Self {
        Self { nulls: Some(self.ranges().map(|range| !range.is_empty()).collect()), ..self }
    }

    /// A column of the list or map type `ty`.
    pub fn into_column(self, ty: &Type) -> Result<Column> {
        let elements = self.elements.to_arrow(&ty.element())?;
        Ok(match &ty.to_arrow() {
            DataType::Map(entries, _) if let DataType::Struct(fields) = entries.data_type() => {
                let columns = elements.as_struct().columns().to_vec();
                if columns[0].null_count() > 0 {
                    return Err(Error::data("a map's key cannot be NULL"));
                }
                let pairs = StructArray::try_new(fields.clone(), columns, None)?;
                Column::from_array(MapArray::try_new(entries.clone(), self.offsets, pairs, self.nulls, false)?)
            }
            DataType::List(field) => {
                Column::from_array(ListArray::try_new(field.clone(), self.offsets, elements, self.nulls)?)
            }
            _ => return Err(Error::internal(format_args!("{ty} has no elements"))),
        })
    }
}

impl Column {
    /// Where each row of a list or map column starts and ends among [`Column::all_elements`].
    pub(crate) fn list_bounds(&self) -> [ScalarBuffer<i32>; 2] {
        let array = self.entries();
        let offsets = array.as_map_opt().map_or_else(|| array.as_list::<i32>().offsets(), MapArray::offsets);
        [0, 1].map(|first| self.per_row(&offsets.inner().slice(first, array.len())))
    }

    /// The elements that the rows of a list or map column refer to, and perhaps others.
    fn all_elements(&self) -> ArrayRef {
        match self.entries().as_map_opt() {
            Some(maps) => Arc::new(maps.entries().clone()),
            None => self.entries().as_list::<i32>().values().clone(),
        }
    }

    /// The elements at these places within the [bounds](Column::list_bounds). No others are copied.
    pub(crate) fn elements_at(&self, places: &UInt32Array) -> Result<Column> {
        match self.all_elements() {
            none if none.is_empty() => Self::from_declared(&new_null_array(none.data_type(), places.len())),
            all => Self::from_declared(&arrow::compute::take(&all, places, None)?),
        }
    }

    /// The rows of a list or map column.
    pub fn lists(&self) -> Result<Lists> {
        let ([starts, ends], nulls) = (self.list_bounds(), self.nulls());
        let is_null = |row| nulls.as_ref().is_some_and(|nulls| nulls.is_null(row));
        let ranges = || (0..self.len()).map(|row| starts[row] as u32..if is_null(row) { 0 } else { ends[row] as u32 });
        let count: usize = ranges().map(|range| range.len()).sum();
        if i32::try_from(count).is_err() {
            return Err(Error::data(format_args!("{count} list elements are too many for one batch of rows")));
        }
        let first = starts.first().map_or(0, |&start| start as usize);
        let elements = if matches!(self, Self::Flat(_)) && ends.last().is_none_or(|&end| end as usize - first == count)
        {
            Self::from_declared(&self.all_elements().slice(first, count))?
        } else {
            let mut places = Vec::with_capacity(count);
            ranges().for_each(|range| places.extend(range));
            self.elements_at(&places.into())?
        };
        Lists::new(ranges().map(|range| range.len()), elements, nulls.clone())
    }

    /// One field of a struct column. It is NULL where the struct is.
    pub fn field(&self, index: usize) -> Result<Column> {
        let structs = self.entries().as_struct();
        let mut field = structs.column(index).clone();
        if structs.null_count() > 0 {
            let nulls = NullBuffer::union(structs.nulls(), field.nulls());
            field = make_array(field.to_data().into_builder().nulls(nulls).build()?);
        }
        Ok(self.with_entries(Self::from_declared(&field)?.flat()))
    }

    /// Every [field](Column::field) of a struct column.
    pub fn fields(&self) -> Result<Vec<Column>> {
        (0..self.entries().as_struct().num_columns()).map(|index| self.field(index)).collect()
    }

    /// A column of the struct type `ty`, from one or more fields.
    pub fn from_fields(fields: &[Column], ty: &Type, nulls: Option<NullBuffer>) -> Result<Column> {
        let (Type::Struct(types), DataType::Struct(declared)) = (ty, ty.to_arrow()) else {
            return Err(Error::internal(format_args!("{ty} has no fields")));
        };
        let arrays = fields.iter().zip(types.iter()).map(|(field, (_, ty))| field.to_arrow(ty));
        Ok(Self::from_array(StructArray::try_new(declared, arrays.collect::<Result<_>>()?, nulls)?))
    }

    fn from_declared(array: &ArrayRef) -> Result<Column> {
        match array.data_type() {
            // A map's entries differ from other structs in that the key is never NULL.
            DataType::Struct(_) | DataType::Int32 | DataType::Int64 | DataType::Float64 | DataType::Utf8View => {
                Ok(Self::Flat(relaxed(array)))
            }
            other => Self::from_arrow(array, &Type::from_arrow(other)?),
        }
    }
}

/// A struct array whose fields may all be NULL; any other array as it is.
fn relaxed(array: &ArrayRef) -> ArrayRef {
    match array.as_struct_opt() {
        Some(structs) if structs.fields().iter().any(|field| !field.is_nullable()) => {
            let fields = structs.fields().iter().map(|field| (**field).clone().with_nullable(true)).collect();
            Arc::new(StructArray::new(fields, structs.columns().to_vec(), structs.nulls().cloned()))
        }
        _ => array.clone(),
    }
}

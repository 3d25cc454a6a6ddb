//! How much memory a column holds, and how to make it hold no more than it needs.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, GenericByteViewArray, ListArray, MapArray, StructArray};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{ByteViewType, DataType};

use super::Column;

impl Column {
    /// The same values, no longer keeping a page or a larger dictionary alive.
    pub fn compact(&self) -> Column {
        match self {
            Self::Dictionary { values, .. } if values.len() * 2 <= self.len() => self.clone(),
            Self::Constant { value, len } => Self::Constant { value: release_unused_text(value), len: *len },
            _ => Self::Flat(release_unused_text(&self.flat())),
        }
    }

    /// [`Column::compact`] with long text laid out in the rows' order, so that reading a slice touches little memory.
    pub fn compact_in_order(&self) -> Column {
        match (self, self.entries().data_type()) {
            (Self::Dictionary { values, .. }, DataType::Utf8View) if values.len() * 2 > self.len() => {
                Self::from_array(self.texts().gc())
            }
            _ => self.compact(),
        }
    }

    /// About how much memory the rows take. A dictionary counts for no more entries than there are rows.
    pub fn bytes(&self) -> usize {
        match self {
            Self::Dictionary { codes, values } => {
                4 * codes.len() + used_bytes(&values.slice(0, values.len().min(codes.len())))
            }
            _ => used_bytes(self.entries()),
        }
    }
}

fn used_bytes(array: &dyn Array) -> usize {
    let of_lists = |offsets: &OffsetBuffer<i32>, elements: &dyn Array| {
        let (first, last) = (offsets[0] as usize, offsets[array.len()] as usize);
        4 * array.len() + used_bytes(&elements.slice(first, last - first))
    };
    match array.data_type() {
        DataType::Utf8View => array.len() * 16 + array.as_string_view().total_buffer_bytes_used(),
        DataType::BinaryView => array.len() * 16 + array.as_binary_view().total_buffer_bytes_used(),
        DataType::List(_) => of_lists(array.as_list::<i32>().offsets(), array.as_list::<i32>().values()),
        DataType::Map(..) => of_lists(array.as_map().offsets(), array.as_map().entries()),
        DataType::Struct(_) => array.as_struct().columns().iter().map(|field| used_bytes(field)).sum(),
        ty => ty.primitive_width().map_or(array.len() / 8, |width| width * array.len()),
    }
}

fn release_unused_text(array: &ArrayRef) -> ArrayRef {
    fn of_views<T: ByteViewType>(views: &GenericByteViewArray<T>) -> Option<ArrayRef> {
        let held: usize = views.data_buffers().iter().map(|buffer| buffer.capacity()).sum();
        (held > 2 * views.total_buffer_bytes_used()).then(|| Arc::new(views.gc()) as ArrayRef)
    }
    fn of_structs(structs: &StructArray) -> StructArray {
        let fields = structs.columns().iter().map(release_unused_text).collect();
        StructArray::new(structs.fields().clone(), fields, structs.nulls().cloned())
    }
    let nulls = || array.nulls().cloned();
    match array.data_type() {
        DataType::Utf8View => of_views(array.as_string_view()).unwrap_or_else(|| array.clone()),
        DataType::BinaryView => of_views(array.as_binary_view()).unwrap_or_else(|| array.clone()),
        DataType::Struct(_) => Arc::new(of_structs(array.as_struct())),
        DataType::List(field) => {
            let lists = array.as_list::<i32>();
            let (offsets, elements) = used_elements(lists.offsets(), lists.values());
            Arc::new(ListArray::new(field.clone(), offsets, release_unused_text(&elements), nulls()))
        }
        DataType::Map(field, is_sorted) => {
            let (offsets, entries) = used_elements(array.as_map().offsets(), array.as_map().entries());
            Arc::new(MapArray::new(field.clone(), offsets, of_structs(entries.as_struct()), nulls(), *is_sorted))
        }
        _ => array.clone(),
    }
}

/// The elements that a slice of a list array refers to, and offsets into just those.
fn used_elements(offsets: &OffsetBuffer<i32>, elements: &dyn Array) -> (OffsetBuffer<i32>, ArrayRef) {
    let (first, last) = (offsets[0] as usize, offsets[offsets.len() - 1] as usize);
    (OffsetBuffer::from_lengths(offsets.lengths()), elements.slice(first, last - first))
}

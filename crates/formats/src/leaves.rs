//! Changes to the innermost parts of Arrow types and arrays, however deeply they are nested.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, make_array};
use arrow::datatypes::{DataType, FieldRef};
use itertools::Itertools;
use rddql_expr::Result;

/// The type with `change` of each leaf, taken in order.
pub(crate) fn map_type(ty: &DataType, change: &mut dyn FnMut(&DataType) -> DataType) -> DataType {
    match with_children(ty, &mut |child| map_type(child, change)) {
        Some(nested) => nested,
        None => change(ty),
    }
}

/// The array with `change` of each leaf, taken in order.
pub(crate) fn map_array(array: &ArrayRef, change: &mut dyn FnMut(&ArrayRef) -> Result<ArrayRef>) -> Result<ArrayRef> {
    if with_children(array.data_type(), &mut DataType::clone).is_none() {
        return change(array);
    }
    let data = array.to_data();
    let children = data.child_data().iter().map(|child| Ok(map_array(&make_array(child.clone()), change)?.to_data()));
    let children: Vec<_> = children.collect::<Result<_>>()?;
    let mut types = children.iter().map(|child| child.data_type().clone());
    let ty = with_children(array.data_type(), &mut |_| types.next().expect("each child has been changed"));
    Ok(make_array(data.into_builder().data_type(ty.expect("it is nested")).child_data(children).build()?))
}

fn with_children(ty: &DataType, change: &mut dyn FnMut(&DataType) -> DataType) -> Option<DataType> {
    let mut changed = |field: &FieldRef| Arc::new((**field).clone().with_data_type(change(field.data_type())));
    Some(match ty {
        DataType::List(element) => DataType::List(changed(element)),
        DataType::LargeList(element) => DataType::LargeList(changed(element)),
        DataType::FixedSizeList(element, len) => DataType::FixedSizeList(changed(element), *len),
        DataType::Map(entries, is_sorted) => DataType::Map(changed(entries), *is_sorted),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(changed).collect_vec().into()),
        _ => return None,
    })
}

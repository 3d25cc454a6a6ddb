//! Steers the `parquet` crate away from the Arrow types in which it would lose values.

use std::sync::Arc;

use arrow::datatypes::{DataType, FieldRef, IntervalUnit, Schema, TimeUnit};
use itertools::Itertools;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::basic::{ConvertedType, Type as Physical};
use parquet::errors::Result;
use parquet::file::metadata::{FileMetaData, ParquetMetaData};
use parquet::schema::types::{ColumnDescriptor, SchemaDescriptor, Type, TypePtr};

use super::interval;
use crate::leaves::map_type;

/// What the Arrow reader needs, and the schema that its arrays stand for.
pub(super) fn arrow_metadata(
    mut footer: ParquetMetaData,
    options: ArrowReaderOptions,
) -> Result<(ArrowReaderMetadata, Schema)> {
    let stored = footer.file_metadata().schema_descr_ptr();
    let is_interval = |leaf: &ColumnDescriptor| leaf.converted_type() == ConvertedType::INTERVAL;
    let has_intervals = stored.columns().iter().any(|leaf| is_interval(leaf));
    // Some writers leave the file's number of rows at zero, and then the Arrow reader gives none.
    let total = footer.row_groups().iter().fold(0i64, |rows, group| rows.saturating_add(group.num_rows()));
    let file = footer.file_metadata();
    if has_intervals || file.num_rows() != total {
        let (writer, pairs) = (file.created_by().map(str::to_owned), file.key_value_metadata().cloned());
        let schema = Arc::new(SchemaDescriptor::new(without_intervals(&stored.root_schema_ptr())?));
        let file = FileMetaData::new(file.version(), total, writer, pairs, schema, file.column_orders().cloned());
        footer = ParquetMetaData::new(file, footer.into_builder().take_row_groups());
    }
    let retyped = |schema: &Schema, change: &dyn Fn(&ColumnDescriptor, &DataType) -> Option<DataType>| {
        let mut leaves = stored.columns().iter();
        let mut leaf = |ty: &DataType| leaves.next().and_then(|leaf| change(leaf, ty)).unwrap_or_else(|| ty.clone());
        let field = |field: &FieldRef| (**field).clone().with_data_type(map_type(field.data_type(), &mut leaf));
        Schema::new(schema.fields().iter().map(field).collect_vec())
    };
    let footer = Arc::new(footer);
    let mut metadata = ArrowReaderMetadata::try_new(footer.clone(), options.clone())?;
    if stored.columns().iter().any(|leaf| leaf.physical_type() == Physical::INT96) {
        // Nanoseconds would wrap around outside the years 1677 to 2262.
        let schema = retyped(metadata.schema(), &|leaf, ty| match (leaf.physical_type(), ty) {
            (Physical::INT96, DataType::Timestamp(_, zone)) => {
                Some(DataType::Timestamp(TimeUnit::Microsecond, zone.clone()))
            }
            _ => None,
        });
        metadata = ArrowReaderMetadata::try_new(footer, options.with_schema(schema.into()))?;
    }
    let logical = retyped(metadata.schema(), &|leaf, ty| {
        (is_interval(leaf) && *ty == interval::STORED).then_some(DataType::Interval(IntervalUnit::MonthDayNano))
    });
    Ok((metadata, logical))
}

/// The type with plain bytes in place of intervals.
fn without_intervals(ty: &TypePtr) -> Result<TypePtr> {
    Ok(Arc::new(match &**ty {
        Type::GroupType { basic_info, fields } => Type::GroupType {
            basic_info: basic_info.clone(),
            fields: fields.iter().map(without_intervals).try_collect()?,
        },
        Type::PrimitiveType { basic_info, physical_type, type_length, .. }
            if basic_info.converted_type() == ConvertedType::INTERVAL =>
        {
            Type::primitive_type_builder(basic_info.name(), *physical_type)
                .with_repetition(basic_info.repetition())
                .with_length(*type_length)
                .build()?
        }
        Type::PrimitiveType { .. } => return Ok(ty.clone()),
    }))
}

//! The Arrow IPC file format.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use arrow::ipc::CompressionType;
use arrow::ipc::writer::{FileWriter, IpcWriteOptions};
use itertools::Itertools;
use rddql_expr::{Batch, Column, Error, Result, Type};

use super::{Document, Encoder, Encoding, Form, Piece, WriteOptions, unfit_compression, unfit_piece};
use crate::leaves;
use crate::names::{Compression, distinct_names};

/// The schema for some columns, with names that differ and `stored` of each innermost type.
pub(super) fn schema(columns: &[(String, Type)], stored: fn(&DataType) -> DataType) -> SchemaRef {
    let names = distinct_names(columns.iter().map(|(name, _)| name.as_str()));
    let types = columns.iter().map(|(_, ty)| leaves::map_type(&ty.to_arrow(), &mut { stored }));
    Arc::new(Schema::new(names.into_iter().zip(types).map(|(name, ty)| Field::new(name, ty, true)).collect_vec()))
}

pub(super) struct Ipc {
    types: Vec<Type>,
    schema: SchemaRef,
    options: IpcWriteOptions,
}

impl Ipc {
    pub fn new(columns: &[(String, Type)], options: &WriteOptions) -> Result<Self> {
        let compression = match options.compression.unwrap_or(Compression::None) {
            Compression::None => None,
            Compression::Zstd => Some(CompressionType::ZSTD),
            Compression::Lz4 => Some(CompressionType::LZ4_FRAME),
            other => return Err(unfit_compression(other, "Arrow IPC")),
        };
        // A view would take the whole page that it points into along, and older readers do not know views.
        let without_views = |ty: &DataType| match ty {
            DataType::Utf8View => DataType::Utf8,
            DataType::BinaryView => DataType::Binary,
            other => other.clone(),
        };
        Ok(Self {
            types: columns.iter().map(|(_, ty)| ty.clone()).collect(),
            schema: schema(columns, without_views),
            options: IpcWriteOptions::default().try_with_compression(compression)?,
        })
    }
}

impl Encoding for Ipc {
    fn encoder(self: Arc<Self>, _: usize) -> Box<dyn Encoder> {
        Box::new(self)
    }

    fn document(self: Arc<Self>) -> Result<Box<dyn Document>> {
        Ok(Box::new(FileWriter::try_new_with_options(Vec::new(), &self.schema, self.options.clone())?))
    }
}

impl Encoder for Arc<Ipc> {
    fn push(&mut self, batch: Batch) -> Result<Vec<Piece>> {
        let array = |(column, (ty, field)): (&Column, (&Type, &Arc<Field>))| -> Result<ArrayRef> {
            arrow::compute::cast(&column.to_arrow(ty)?, field.data_type()).map_err(Error::data)
        };
        let arrays = batch.columns().iter().zip(self.types.iter().zip(self.schema.fields())).map(array);
        Ok(vec![Piece(Form::Arrow(RecordBatch::try_new(self.schema.clone(), arrays.try_collect()?)?))])
    }
}

impl Document for FileWriter<Vec<u8>> {
    fn append(&mut self, piece: Piece) -> Result<Vec<u8>> {
        let Form::Arrow(batch) = piece.0 else { return Err(unfit_piece()) };
        self.write(&batch)?;
        Ok(std::mem::take(self.get_mut()))
    }

    fn finish(&mut self) -> Result<Vec<u8>> {
        FileWriter::finish(self)?;
        Ok(std::mem::take(self.get_mut()))
    }
}

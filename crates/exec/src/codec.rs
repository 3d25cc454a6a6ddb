//! Batches as Arrow IPC, for when they spill or leave the process.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, DictionaryArray, RecordBatch, RecordBatchOptions};
use arrow::datatypes::{Field, Schema, UInt32Type};
use arrow::ipc::MetadataVersion;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::{IpcWriteOptions, StreamWriter};
use rddql_expr::{Batch, Column};
use rddql_rdd::{Codec, Measure, Result, read_frame, write_frame};

/// How to count and spill the elements of SQL's RDDs.
pub const BATCHES: Codec<Batch> = Codec {
    measure: Measure {
        rows: Batch::len,
        bytes: |batches| batches.iter().map(Batch::bytes).sum(),
        skip: |batch, rows| batch.slice(rows, batch.len() - rows),
    },
    encode: |batches, bytes| batches.iter().try_for_each(|batch| write_frame(bytes, |bytes| encode(batch, bytes))),
    decode,
};

/// Each batch is a stream of its own, since its columns' encodings and widths are its own.
fn encode(batch: &Batch, bytes: &mut Vec<u8>) -> Result<()> {
    let array = |column: &Column| -> Result<ArrayRef> {
        Ok(match column.compact() {
            Column::Dictionary { codes, values } => {
                Arc::new(DictionaryArray::try_new(codes, Column::Flat(values).compact().flat())?)
            }
            other => other.flat(),
        })
    };
    let arrays: Vec<ArrayRef> = batch.columns().iter().map(array).collect::<Result<_>>()?;
    let schema =
        Schema::new(Vec::from_iter(arrays.iter().map(|array| Field::new("", array.data_type().clone(), true))));
    let options = IpcWriteOptions::try_new(16, false, MetadataVersion::V5)?;
    let mut writer = StreamWriter::try_new_with_options(bytes, &schema, options)?;
    let rows = RecordBatchOptions::new().with_row_count(Some(batch.len()));
    writer.write(&RecordBatch::try_new_with_options(schema.into(), arrays, &rows)?)?;
    Ok(writer.finish()?)
}

fn decode(mut bytes: &[u8]) -> Result<Vec<Batch>> {
    let column = |array: &ArrayRef| match array.as_dictionary_opt::<UInt32Type>() {
        Some(coded) => Column::Dictionary { codes: coded.keys().clone(), values: coded.values().clone() },
        None => Column::Flat(array.clone()),
    };
    let mut batches = Vec::new();
    while !bytes.is_empty() {
        for batch in StreamReader::try_new(read_frame(&mut bytes)?, None)? {
            let batch = batch?;
            batches.push(Batch::new(batch.columns().iter().map(column).collect(), batch.num_rows()));
        }
    }
    Ok(batches)
}

//! Parquet, through the `parquet` crate's column writers: each task encodes row groups of its own.

use std::sync::Arc;

use arrow::datatypes::{DataType, IntervalUnit, SchemaRef};
use itertools::Itertools;
use parquet::arrow::ArrowSchemaConverter;
use parquet::arrow::arrow_writer::{ArrowColumnChunk, ArrowColumnWriter, ArrowRowGroupWriterFactory, compute_leaves};
use parquet::basic::Compression as Codec;
use parquet::errors::ParquetError;
use parquet::file::properties::{WriterProperties, WriterPropertiesPtr};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::TypePtr;
use rddql_expr::{BATCH_ROWS, Batch, Error, Result, Type};

use super::arrow::schema;
use super::{Document, Encoder, Encoding, Form, Piece, WriteOptions, unfit_piece};
use crate::distinct::Sample;
use crate::leaves;
use crate::names::Compression;
use crate::parquet::interval;

const MAX_GROUP_ROWS: usize = 1 << 18;
const MAX_GROUP_BYTES: usize = 64 << 20;
/// A task with fewer rows than this leaves them to the document, which gathers those of many tasks in one row group.
const MIN_GROUP_ROWS: usize = 1 << 14;

/// The share of different values, among at least so many, above which a column is written plainly.
const MOST_CODED_SHARE: f64 = 0.9;
const LEAST_SAMPLE_ROWS: f64 = 500.0;

pub(super) struct Parquet {
    types: Vec<Type>,
    arrays: SchemaRef,
    root: TypePtr,
    properties: WriterPropertiesPtr,
}

pub(super) struct RowGroup {
    pub rows: usize,
    chunks: Vec<ArrowColumnChunk>,
}

impl RowGroup {
    pub fn bytes(&self) -> usize {
        self.chunks.iter().map(|chunk| chunk.close().bytes_written as usize).sum()
    }
}

impl Parquet {
    pub fn new(columns: &[(String, Type)], options: &WriteOptions) -> Result<Self> {
        let codec = match options.compression.unwrap_or(Compression::Snappy) {
            Compression::None => Codec::UNCOMPRESSED,
            Compression::Snappy => Codec::SNAPPY,
            Compression::Gzip => Codec::GZIP(Default::default()),
            Compression::Zstd => Codec::ZSTD(Default::default()),
            Compression::Lz4 => Codec::LZ4_RAW,
            Compression::Brotli => Codec::BROTLI(Default::default()),
        };
        let properties = Arc::new(WriterProperties::builder().set_compression(codec).build());
        let declared = schema(columns, |ty| match ty {
            DataType::Interval(_) => DataType::Interval(IntervalUnit::DayTime),
            other => other.clone(),
        });
        let arrays = schema(columns, |ty| if let DataType::Interval(_) = ty { interval::STORED } else { ty.clone() });
        let root = ArrowSchemaConverter::new().convert(&declared).map_err(refused)?.root_schema_ptr();
        Ok(Self { types: columns.iter().map(|(_, ty)| ty.clone()).collect(), arrays, root, properties })
    }

    /// The writers for a row group that begins with these rows. A column that hardly repeats gets no dictionary, which
    /// would take longer to fill than all else takes, only to be given up.
    fn writers(&self, first: &Batch) -> Result<Vec<ArrowColumnWriter>, ParquetError> {
        let mut properties = WriterProperties::clone(&self.properties).into_builder();
        for (column, field) in first.columns().iter().zip(self.arrays.fields()) {
            let sample = (!field.data_type().is_nested()).then(|| Sample::of_values(column)).flatten();
            if sample.is_some_and(|it| it.rows >= LEAST_SAMPLE_ROWS && it.distinct > MOST_CODED_SHARE * it.rows) {
                properties = properties.set_column_dictionary_enabled(vec![field.name().clone()].into(), false);
            }
        }
        let file = SerializedFileWriter::new(std::io::sink(), self.root.clone(), properties.build().into())?;
        ArrowRowGroupWriterFactory::try_new(&file, self.arrays.clone())?.create_column_writers(0)
    }
}

fn refused(error: ParquetError) -> Error {
    Error::data(format_args!("cannot write Parquet: {error}"))
}

impl Encoding for Parquet {
    fn encoder(self: Arc<Self>, memory: usize) -> Box<dyn Encoder> {
        Box::new(Groups::new(self, memory))
    }

    fn document(self: Arc<Self>) -> Result<Box<dyn Document>> {
        let file =
            SerializedFileWriter::new(Vec::new(), self.root.clone(), self.properties.clone()).map_err(refused)?;
        Ok(Box::new(ParquetDocument { file, gathered: Groups::new(self, MAX_GROUP_BYTES) }))
    }
}

/// Cuts rows into row groups.
struct Groups {
    parquet: Arc<Parquet>,
    most_bytes: usize,
    /// Rows that are too few so far to begin a group with.
    waiting: Vec<Batch>,
    writers: Vec<ArrowColumnWriter>,
    rows: usize,
}

impl Groups {
    fn new(parquet: Arc<Parquet>, memory: usize) -> Self {
        Self { parquet, most_bytes: memory.min(MAX_GROUP_BYTES), waiting: Vec::new(), writers: Vec::new(), rows: 0 }
    }

    /// Groups end only at multiples of a batch's rows, so that another attempt at the task finds the same ends.
    fn write(&mut self, batch: &Batch) -> Result<Vec<RowGroup>> {
        let (mut complete, mut done) = (Vec::new(), 0);
        while done < batch.len() {
            let rows = (BATCH_ROWS - self.rows % BATCH_ROWS).min(batch.len() - done);
            self.encode(&batch.slice(done, rows))?;
            (done, self.rows) = (done + rows, self.rows + rows);
            let is_large = || self.writers.iter().map(ArrowColumnWriter::memory_size).sum::<usize>() > self.most_bytes;
            if self.rows == MAX_GROUP_ROWS || self.rows.is_multiple_of(BATCH_ROWS) && is_large() {
                complete.extend(self.close()?);
            }
        }
        Ok(complete)
    }

    fn encode(&mut self, batch: &Batch) -> Result<()> {
        let Parquet { types, arrays, .. } = &*self.parquet;
        if self.writers.is_empty() {
            self.writers = self.parquet.writers(batch).map_err(refused)?;
        }
        let mut writers = self.writers.iter_mut();
        for ((column, ty), field) in batch.columns().iter().zip(types).zip(arrays.fields()) {
            let mut array = column.to_arrow(ty)?;
            if array.data_type() != field.data_type() {
                array = leaves::map_array(&array, &mut interval::to_stored)?;
            }
            for (leaf, writer) in compute_leaves(field, &array).map_err(refused)?.iter().zip(&mut writers) {
                writer.write(leaf).map_err(refused)?;
            }
        }
        Ok(())
    }

    fn close(&mut self) -> Result<Option<RowGroup>> {
        let chunks = self.writers.drain(..).map(ArrowColumnWriter::close).try_collect().map_err(refused)?;
        Ok(Some(RowGroup { rows: std::mem::take(&mut self.rows), chunks }).filter(|group| group.rows > 0))
    }
}

impl Encoder for Groups {
    fn push(&mut self, batch: Batch) -> Result<Vec<Piece>> {
        self.waiting.push(batch);
        let total = |size: fn(&Batch) -> usize| self.waiting.iter().map(size).sum::<usize>();
        if self.rows == 0 && total(Batch::len) < MIN_GROUP_ROWS && total(Batch::bytes) < self.most_bytes / 4 {
            self.waiting.last_mut().into_iter().for_each(|batch| *batch = batch.compact());
            return Ok(Vec::new());
        }
        let waiting = std::mem::take(&mut self.waiting);
        waiting.iter().map(|batch| self.write(batch)).flatten_ok().map_ok(|it| Piece(Form::RowGroup(it))).collect()
    }

    fn finish(&mut self) -> Result<Vec<Piece>> {
        let last = self.close()?.map(Form::RowGroup);
        Ok(last.into_iter().chain(self.waiting.drain(..).map(Form::Rows)).map(Piece).collect())
    }
}

struct ParquetDocument {
    file: SerializedFileWriter<Vec<u8>>,
    gathered: Groups,
}

impl ParquetDocument {
    fn add(&mut self, groups: impl IntoIterator<Item = RowGroup>) -> Result<(), ParquetError> {
        groups.into_iter().try_for_each(|group| {
            let mut writer = self.file.next_row_group()?;
            group.chunks.into_iter().try_for_each(|chunk| chunk.append_to_row_group(&mut writer))?;
            writer.close().map(drop)
        })
    }
}

impl Document for ParquetDocument {
    fn append(&mut self, piece: Piece) -> Result<Vec<u8>> {
        let groups = match piece.0 {
            Form::Rows(batch) => self.gathered.write(&batch)?,
            Form::RowGroup(group) => self.gathered.close()?.into_iter().chain([group]).collect(),
            _ => return Err(unfit_piece()),
        };
        self.add(groups).map_err(refused)?;
        Ok(std::mem::take(self.file.inner_mut()))
    }

    fn finish(&mut self) -> Result<Vec<u8>> {
        let last = self.gathered.close()?;
        self.add(last).and_then(|()| self.file.finish()).map_err(refused)?;
        Ok(std::mem::take(self.file.inner_mut()))
    }
}

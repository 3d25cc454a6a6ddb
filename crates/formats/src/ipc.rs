//! Arrow IPC: files, whose batches can be read apart, and streams, which are read from their start.

use std::io::BufReader;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::buffer::Buffer;
use arrow::datatypes::{DataType, Schema, SchemaRef};
use arrow::error::ArrowError;
use arrow::ipc::reader::{FileDecoder, StreamReader, read_footer_length};
use arrow::ipc::{Block, MetadataVersion, convert, root_as_footer};
use itertools::Itertools;
use rddql_expr::{Batch, Column, Result, Type};

use crate::read::{FileScan, Format, Host};
use crate::scan::Counter;
use crate::storage::{Source, StoredFile};
use crate::{Batches, Split};

const MAGIC: &[u8] = b"ARROW1";
/// The length of the footer, and the magic.
const TRAILER_BYTES: u64 = 10;
const SPLIT_BYTES: i64 = 8 << 20;

pub(crate) struct IpcFiles(Vec<Arc<IpcFile>>);

struct IpcFile {
    stored: StoredFile,
    schema: SchemaRef,
    columns: Vec<(String, Type)>,
    /// A stream has none.
    footer: Option<Footer>,
}

struct Footer {
    version: MetadataVersion,
    dictionaries: Vec<Block>,
    batches: Vec<Block>,
}

/// The columns of a file that has an Arrow schema.
pub(crate) fn columns_of(schema: &Schema) -> Result<Vec<(String, Type)>> {
    let ty = |ty: &DataType| if ty.is_null() { Ok(Type::Null) } else { Type::from_arrow(ty) };
    schema.fields().iter().map(|field| Ok((field.name().clone(), ty(field.data_type())?))).collect()
}

/// The values of an array that was read from `source` for a column.
pub(crate) fn read_column(array: &ArrayRef, (name, ty): &(String, Type), source: &Source) -> Result<Column> {
    Column::from_arrow(array, ty).map_err(|error| source.reject(format_args!("in the column \"{name}\", {error}")))
}

impl IpcFiles {
    pub fn open(files: &[StoredFile], host: &dyn Host) -> Result<Self> {
        host.map(files.into(), |stored, _| IpcFile::open(stored).map(Arc::new)).map(Self)
    }
}

impl IpcFile {
    fn open(stored: &StoredFile) -> Result<Self> {
        let source = stored.open()?;
        let head = source.bytes(0, MAGIC.len())?;
        let (schema, footer) = match &head[..] {
            MAGIC => footer(&source).map(|(schema, footer)| (schema, Some(footer)))?,
            [0xff, 0xff, 0xff, 0xff, ..] => {
                (source.guard(|| StreamReader::try_new(source.cursor(0), None))?.schema(), None)
            }
            _ => return Err(source.reject("it is neither an Arrow IPC file nor a stream")),
        };
        Ok(Self { stored: stored.clone(), columns: columns_of(&schema)?, schema, footer })
    }
}

fn footer(source: &Source) -> Result<(SchemaRef, Footer)> {
    let end = source.len().saturating_sub(TRAILER_BYTES);
    let trailer = source.bytes(end, TRAILER_BYTES as usize)?.try_into().expect("it has that length");
    let len = source.guard(|| read_footer_length(trailer))?;
    let bytes = source.bytes(end.wrapping_sub(len as u64), len)?;
    source.guard(|| {
        let damaged = || ArrowError::IpcError("its footer is damaged".into());
        let footer = root_as_footer(&bytes).map_err(|_| damaged())?;
        let schema = footer.schema().filter(|schema| schema.endianness().equals_to_target_endianness());
        let [dictionaries, batches] =
            [footer.dictionaries(), footer.recordBatches()].map(|blocks| blocks.iter().flatten().copied().collect());
        let schema = Arc::new(convert::try_fb_to_schema(schema.ok_or_else(damaged)?)?);
        Ok::<_, ArrowError>((schema, Footer { version: footer.version(), dictionaries, batches }))
    })
}

impl Format for IpcFiles {
    fn columns(&self, file: usize) -> &[(String, Type)] {
        &self.0[file].columns
    }

    /// Only the batches say, so a value is taken to have eight bytes.
    fn rows(&self) -> u64 {
        self.0.iter().map(|file| file.stored.version.len / (8 * file.columns.len().max(1) as u64)).sum()
    }

    fn splits(&self, scans: &[Option<FileScan>], _: usize) -> Result<Vec<Box<dyn Split>>> {
        let mut splits: Vec<Box<dyn Split>> = Vec::new();
        for (file, scan) in self.0.iter().zip(scans).filter_map(|(file, scan)| Some((file, scan.as_ref()?))) {
            let blocks = file.footer.as_ref().map_or(&[][..], |footer| &footer.batches);
            let starts = (1..blocks.len())
                .filter(|&at| blocks[at].offset() / SPLIT_BYTES != blocks[at - 1].offset() / SPLIT_BYTES);
            for (start, end) in [0].into_iter().chain(starts).chain([blocks.len()]).tuple_windows() {
                splits.push(Box::new(IpcSplit { file: file.clone(), batches: start..end, scan: scan.clone() }));
            }
        }
        Ok(splits)
    }
}

/// Some batches of a file, or all those of a stream.
struct IpcSplit {
    file: Arc<IpcFile>,
    batches: Range<usize>,
    scan: FileScan,
}

impl IpcSplit {
    fn record_batches(&self, source: Source) -> Result<Box<dyn Iterator<Item = Result<RecordBatch>> + Send>> {
        let wanted = self.scan.stored_columns();
        let Some(footer) = &self.file.footer else {
            let mut reader = source.guard(|| StreamReader::try_new(BufReader::new(source.cursor(0)), Some(wanted)))?;
            return Ok(Box::new(std::iter::from_fn(move || source.guard(|| reader.next().transpose()).transpose())));
        };
        let scan = self.scan.scan().clone();
        let read = move |source: &Source, block: &Block| {
            let len = (block.bodyLength() as usize).saturating_add(block.metaDataLength() as usize);
            source
                .bytes(block.offset() as u64, len)
                .map(Buffer::from)
                .inspect(|_| scan.counters.add(Counter::BytesRead, len))
        };
        let mut decoder = FileDecoder::new(self.file.schema.clone(), footer.version).with_projection(wanted);
        for block in &footer.dictionaries {
            let bytes = read(&source, block)?;
            source.guard(|| decoder.read_dictionary(block, &bytes))?;
        }
        let batches = Vec::from(&footer.batches[self.batches.clone()]).into_iter().map(move |block| {
            let bytes = read(&source, &block)?;
            source.guard(|| decoder.read_record_batch(&block, &bytes))
        });
        Ok(Box::new(batches.filter_map(Result::transpose)))
    }
}

impl Split for IpcSplit {
    fn read(&self) -> Result<Batches> {
        let (source, file, wanted) = (self.file.stored.open()?, self.file.clone(), self.scan.stored_columns());
        let batches = self.record_batches(source.clone())?.map(move |batch| {
            let batch = source.check().and(batch)?;
            let columns =
                batch.columns().iter().zip(&wanted).map(|(array, &at)| read_column(array, &file.columns[at], &source));
            Ok(Batch::new(columns.try_collect()?, batch.num_rows()))
        });
        Ok(self.scan.over(Box::new(batches)))
    }
}

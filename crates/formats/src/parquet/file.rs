//! The footer of one file: its columns, and where and how each chunk of them is stored.

use std::ops::Range;

use arrow::datatypes::{DataType, Schema};
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::basic::{Compression, Encoding};
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaDataReader, ParquetStatisticsPolicy, RowGroupMetaData};
use rddql_expr::{Result, Type};

use super::header::hide_foreign_fields;
use super::pages::Codec;
use super::plain::Layout;
use crate::ipc::columns_of;
use crate::storage::{Source, StoredFile};

const FOOTER_GUESS_BYTES: u64 = 64 << 10;

pub(super) struct ParquetFile {
    pub stored: StoredFile,
    pub metadata: ArrowReaderMetadata,
    pub columns: Vec<(String, Type)>,
    /// For each column that is neither nested nor repeated.
    pub leaves: Vec<Option<Leaf>>,
    /// The columns as the Arrow reader gives them, but with intervals where it gives their bytes.
    pub logical: Schema,
}

#[derive(Clone, Copy)]
pub(super) struct Leaf {
    /// Its position among the chunks of a row group.
    pub index: usize,
    /// How its values are stored, if we decode them ourselves.
    pub layout: Option<Layout>,
}

/// One column of one row group, in a form that we decode ourselves.
pub(super) struct Chunk {
    pub bytes: Range<u64>,
    pub uncompressed_bytes: usize,
    pub rows: usize,
    pub codec: Codec,
    pub layout: Layout,
    pub nullable: bool,
}

impl ParquetFile {
    pub fn open(stored: &StoredFile) -> Result<Self> {
        let source = stored.open()?;
        let options = ArrowReaderOptions::new().with_size_stats_policy(ParquetStatisticsPolicy::SkipAll);
        let mut footer = footer_bytes(&source)?;
        let decode = |footer: &[u8]| {
            let footer = ParquetMetaDataReader::decode_metadata_with_options(footer, Some(options.metadata_options()))?;
            super::schema::arrow_metadata(footer, options.clone())
        };
        let (metadata, logical) = source.guard(|| decode(&footer)).or_else(|error| {
            hide_foreign_fields(&mut footer).ok_or(error).and_then(|()| source.guard(|| decode(&footer)))
        })?;
        if !metadata.metadata().row_groups().iter().all(is_consistent) {
            return Err(source.reject("its footer contradicts itself"));
        }
        let (fields, schema) = (metadata.schema().fields(), metadata.parquet_schema());
        if fields.len() != schema.root_schema().get_fields().len() {
            return Err(source.reject("it has a group without columns"));
        }
        let mut leaves = vec![None; fields.len()];
        for (index, leaf) in schema.columns().iter().enumerate() {
            if leaf.path().parts().len() == 1 && leaf.max_rep_level() == 0 {
                let column = schema.get_column_root_idx(index);
                let ty = match fields[column].data_type() {
                    DataType::Dictionary(_, values) => values,
                    other => other,
                };
                leaves[column] = Some(Leaf { index, layout: Layout::of(leaf, ty) });
            }
        }
        let columns = columns_of(&logical)?;
        Ok(Self { stored: stored.clone(), columns, metadata, leaves, logical })
    }

    pub fn groups(&self) -> usize {
        self.metadata.metadata().num_row_groups()
    }

    pub fn rows(&self, group: usize) -> usize {
        self.metadata.metadata().row_group(group).num_rows() as usize
    }

    pub fn chunk(&self, group: usize, leaf: Leaf) -> &ColumnChunkMetaData {
        self.metadata.metadata().row_group(group).column(leaf.index)
    }

    /// Where the chunks of a column's leaves lie in a row group.
    pub fn bytes(&self, group: usize, column: usize) -> impl Iterator<Item = Range<u64>> {
        let chunks = self.metadata.metadata().row_group(group).columns().iter().enumerate();
        let is_own = move |leaf: usize| self.metadata.parquet_schema().get_column_root_idx(leaf) == column;
        chunks.filter(move |(leaf, _)| is_own(*leaf)).map(|(_, chunk)| bytes_of(chunk))
    }

    /// A column of a row group, unless its type, codec or encodings call for the fallback.
    pub fn decodable(&self, group: usize, column: usize) -> Option<Chunk> {
        let leaf = self.leaves[column]?;
        let chunk = self.chunk(group, leaf);
        let codec = match chunk.compression() {
            Compression::UNCOMPRESSED => Codec::None,
            Compression::SNAPPY => Codec::Snappy,
            Compression::ZSTD(_) => Codec::Zstd,
            _ => return None,
        };
        let nullable = chunk.column_descr().max_def_level() > 0;
        #[expect(deprecated, reason = "old writers name it for the levels that a flat column does not have")]
        let is_known = |encoding| match encoding {
            Encoding::PLAIN | Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY | Encoding::RLE => true,
            Encoding::BIT_PACKED => !nullable || chunk.encodings().any(|other| other == Encoding::RLE),
            _ => false,
        };
        chunk.encodings().all(is_known).then_some(Chunk {
            bytes: bytes_of(chunk),
            uncompressed_bytes: chunk.uncompressed_size() as usize,
            rows: self.rows(group),
            codec,
            layout: leaf.layout?,
            nullable,
        })
    }
}

fn bytes_of(chunk: &ColumnChunkMetaData) -> Range<u64> {
    // Some writers say 0 where there is no dictionary.
    let start = chunk.dictionary_page_offset().filter(|&offset| offset > 0).unwrap_or(chunk.data_page_offset()) as u64;
    start..start + chunk.compressed_size() as u64
}

fn footer_bytes(source: &Source) -> Result<Vec<u8>> {
    source.announce(source.len().saturating_sub(FOOTER_GUESS_BYTES)..source.len());
    let end = source.len().saturating_sub(8);
    let len = match source.bytes(end, (source.len() - end) as usize)?[..] {
        [a, b, c, d, b'P', b'A', b'R', b'1'] => u32::from_le_bytes([a, b, c, d]),
        [.., b'P', b'A', b'R', b'E'] => return Err(source.reject("it is encrypted")),
        _ => return Err(source.reject("it has no Parquet footer, so it is cut short or in another format")),
    };
    source.bytes(end.wrapping_sub(len.into()), len as usize)
}

fn is_consistent(group: &RowGroupMetaData) -> bool {
    let is_sound = |chunk: &ColumnChunkMetaData| {
        let places = [chunk.data_page_offset(), chunk.dictionary_page_offset().unwrap_or(0), chunk.compressed_size()];
        let is_repeated = chunk.column_descr().max_rep_level() > 0;
        places.iter().all(|&place| place >= 0) && (is_repeated || chunk.num_values() == group.num_rows())
    };
    group.num_rows() >= 0 && group.columns().iter().all(is_sound)
}

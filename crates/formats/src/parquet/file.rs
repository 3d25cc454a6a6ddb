//! The footer of one file: its columns, and where and how each chunk of them is stored.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use arrow::datatypes::DataType;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::basic::{Compression, Encoding};
use parquet::file::metadata::{
    ColumnChunkMetaData, FileMetaData, ParquetMetaData, ParquetMetaDataReader, ParquetStatisticsPolicy,
    RowGroupMetaData,
};
use rddql_expr::{Result, Type};

use super::pages::Codec;
use super::plain::Layout;
use super::source::{Source, Version};

/// The file itself is not kept open, as a table may have more files than a process may have descriptors.
pub(super) struct ParquetFile {
    pub path: PathBuf,
    pub version: Version,
    pub metadata: ArrowReaderMetadata,
    pub columns: Vec<(String, Type)>,
    /// For each column that is neither nested nor repeated.
    pub leaves: Vec<Option<Leaf>>,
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
    pub fn open(path: PathBuf) -> Result<Self> {
        let source = Source::open(&path)?;
        let options = ArrowReaderOptions::new().with_size_stats_policy(ParquetStatisticsPolicy::SkipAll);
        let footer = ParquetMetaDataReader::new().with_metadata_options(Some(options.metadata_options().clone()));
        let metadata = source.guard(|| {
            ArrowReaderMetadata::try_new(Arc::new(with_true_total(footer.parse_and_finish(&source)?)), options)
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
        let columns = fields.iter().map(|field| Ok((field.name().clone(), Type::from_arrow(field.data_type())?)));
        Ok(Self { columns: columns.collect::<Result<_>>()?, path, version: source.version, metadata, leaves })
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
        // Some writers say 0 where there is no dictionary.
        let start =
            chunk.dictionary_page_offset().filter(|&offset| offset > 0).unwrap_or(chunk.data_page_offset()) as u64;
        chunk.encodings().all(is_known).then_some(Chunk {
            bytes: start..start + chunk.compressed_size() as u64,
            uncompressed_bytes: chunk.uncompressed_size() as usize,
            rows: self.rows(group),
            codec,
            layout: leaf.layout?,
            nullable,
        })
    }
}

/// Some writers leave the file's number of rows at zero, and then the Arrow reader gives none.
fn with_true_total(footer: ParquetMetaData) -> ParquetMetaData {
    let total = footer.row_groups().iter().fold(0i64, |rows, group| rows.saturating_add(group.num_rows()));
    let file = footer.file_metadata();
    if file.num_rows() == total {
        return footer;
    }
    let (writer, pairs) = (file.created_by().map(str::to_owned), file.key_value_metadata().cloned());
    let file =
        FileMetaData::new(file.version(), total, writer, pairs, file.schema_descr_ptr(), file.column_orders().cloned());
    ParquetMetaData::new(file, footer.into_builder().take_row_groups())
}

fn is_consistent(group: &RowGroupMetaData) -> bool {
    let is_sound = |chunk: &ColumnChunkMetaData| {
        let places = [chunk.data_page_offset(), chunk.dictionary_page_offset().unwrap_or(0), chunk.compressed_size()];
        let is_repeated = chunk.column_descr().max_rep_level() > 0;
        places.iter().all(|&place| place >= 0) && (is_repeated || chunk.num_values() == group.num_rows())
    };
    group.num_rows() >= 0 && group.columns().iter().all(is_sound)
}

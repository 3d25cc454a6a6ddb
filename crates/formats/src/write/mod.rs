//! Results as the bytes of files.
//!
//! The costly part, encoding, is done by many tasks at once, each of which turns its batches into [`Piece`]s. Whoever
//! holds the [`Document`] then only puts the pieces in order, between a header and a footer.

mod arrow;
mod folder;
mod options;
mod parquet;
mod text;

use std::sync::Arc;

use ::arrow::array::RecordBatch;
pub use folder::FolderWriter;
pub use options::WriteOptions;
use rddql_expr::{Batch, Error, Result, Type};

use crate::names::{Compression, FileFormat};

/// One format, set up for the columns of a result.
pub trait Encoding: Send + Sync {
    /// The encoder for one task, which should hold no more than `memory` bytes.
    fn encoder(self: Arc<Self>, memory: usize) -> Box<dyn Encoder>;

    /// An empty file.
    fn document(self: Arc<Self>) -> Result<Box<dyn Document>>;
}

/// Encodes the rows of one partition.
pub trait Encoder: Send {
    /// Takes more rows, and gives the pieces that are complete.
    fn push(&mut self, batch: Batch) -> Result<Vec<Piece>>;

    /// The pieces for the rows that are left.
    fn finish(&mut self) -> Result<Vec<Piece>> {
        Ok(Vec::new())
    }
}

/// A file that is being put together. Each method gives its next bytes.
pub trait Document: Send {
    fn append(&mut self, piece: Piece) -> Result<Vec<u8>>;

    fn finish(&mut self) -> Result<Vec<u8>>;
}

/// The encoding that `options` ask for.
pub fn encoding(columns: &[(String, Type)], options: &WriteOptions) -> Result<Arc<dyn Encoding>> {
    let columns = &Vec::from_iter(columns.iter().map(|(name, ty)| (name.clone(), with_field_names(ty))));
    Ok(match options.format() {
        FileFormat::Parquet => Arc::new(parquet::Parquet::new(columns, options)?),
        FileFormat::Csv | FileFormat::Json => Arc::new(text::Text::new(columns, options)?),
        FileFormat::Arrow => Arc::new(arrow::Ipc::new(columns, options)?),
    })
}

/// The fields of a row such as `(1, 'a')` have no names, and readers need distinct ones.
fn with_field_names(ty: &Type) -> Type {
    let named = |(position, (name, ty)): (usize, &(String, Type))| {
        (if name.is_empty() { format!("v{}", position + 1) } else { name.clone() }, with_field_names(ty))
    };
    match ty {
        Type::Struct(fields) => Type::Struct(fields.iter().enumerate().map(named).collect()),
        Type::List(element) => Type::list(with_field_names(element)),
        Type::Map(key, value) => Type::Map(with_field_names(key).into(), with_field_names(value).into()),
        other => other.clone(),
    }
}

/// Some rows, as far encoded as a task can take them.
pub struct Piece(Form);

enum Form {
    /// Left for the document to encode.
    Rows(Batch),
    /// With the rows, in case they have to be encoded differently.
    Text(Vec<u8>, Batch),
    Arrow(RecordBatch),
    RowGroup(parquet::RowGroup),
    /// The rest of a row group, of which an earlier attempt gave a part.
    Torn(usize),
}

impl Piece {
    pub fn rows(&self) -> usize {
        match &self.0 {
            Form::Rows(batch) | Form::Text(_, batch) => batch.len(),
            Form::Arrow(batch) => batch.num_rows(),
            Form::RowGroup(group) => group.rows,
            Form::Torn(rows) => *rows,
        }
    }

    /// About how much memory it holds.
    pub fn bytes(&self) -> usize {
        match &self.0 {
            Form::Rows(batch) => batch.bytes(),
            Form::Text(bytes, batch) => bytes.len() + batch.bytes(),
            Form::Arrow(batch) => batch.get_array_memory_size(),
            Form::RowGroup(group) => group.bytes(),
            Form::Torn(_) => 0,
        }
    }

    /// The piece without its first rows, for a task that is tried again.
    pub fn skip(self, rows: usize) -> Self {
        let left = self.rows() - rows;
        Self(match self.0 {
            Form::Rows(batch) | Form::Text(_, batch) => Form::Rows(batch.slice(rows, left)),
            Form::Arrow(batch) => Form::Arrow(batch.slice(rows, left)),
            Form::RowGroup(_) | Form::Torn(_) => Form::Torn(left),
        })
    }
}

fn unfit_piece() -> Error {
    Error::data("a task was tried again, and its rows no longer line up with those that were written")
}

fn unfit_compression(compression: Compression, format: &str) -> Error {
    Error::invalid(format_args!("{format} cannot be compressed with {}", format!("{compression:?}").to_lowercase()))
}

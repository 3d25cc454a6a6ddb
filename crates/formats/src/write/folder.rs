//! A result as a folder of files, perhaps in `key=value` sub-folders.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::Array;
use itertools::Itertools;
use rddql_expr::{Batch, Error, Result, Type};

use super::{Document, Encoder, Encoding, Piece, WriteOptions, encoding};
use crate::partition::folder_name;
use crate::storage::{Draft, StagedFile};

/// S3 copies no object over 5 GiB, and a commit there copies each file.
const MAX_FILE_BYTES: usize = 4 << 30;

/// Writes the files of one partition of a result. Rows with equal keys should be next to each other.
pub struct FolderWriter {
    encoding: Arc<dyn Encoding>,
    extension: String,
    /// The position, name and type of each column that names a folder.
    keys: Vec<(usize, String, Type)>,
    /// The positions of the others.
    stored: Vec<usize>,
}

struct OpenFile {
    folder: PathBuf,
    encoder: Box<dyn Encoder>,
    document: Box<dyn Document>,
    file: StagedFile,
    bytes: usize,
}

impl FolderWriter {
    pub fn new(columns: &[(String, Type)], options: &WriteOptions) -> Result<Self> {
        let key = |key: &String| {
            let found = columns.iter().find_position(|(name, _)| name.to_lowercase() == key.to_lowercase());
            match found {
                None => {
                    Err(Error::invalid(format_args!("PARTITION_BY names \"{key}\", which the query does not give")))
                }
                Some((_, (_, ty))) if ty.is_nested() => Err(Error::unsupported(format_args!("PARTITION_BY a {ty}"))),
                Some((position, (name, ty))) => Ok((position, name.clone(), ty.clone())),
            }
        };
        let keys: Vec<_> = options.partition_by.iter().unique_by(|key| key.to_lowercase()).map(key).try_collect()?;
        let stored = (0..columns.len()).filter(|position| keys.iter().all(|key| key.0 != *position)).collect_vec();
        if stored.is_empty() {
            return Err(Error::invalid("PARTITION_BY leaves no column for the files"));
        }
        let encoding = encoding(&stored.iter().map(|&position| columns[position].clone()).collect_vec(), options)?;
        Ok(Self { encoding, extension: options.extension(), keys, stored })
    }

    /// The positions of the columns that name folders.
    pub fn keys(&self) -> Vec<usize> {
        self.keys.iter().map(|key| key.0).collect()
    }

    /// Writes a file under `staging` for each run of equal keys. Only those that a commit is given ever show.
    pub fn write<E: From<Error>>(
        &self,
        batches: impl Iterator<Item = Result<Batch, E>>,
        staging: &Path,
        memory: usize,
    ) -> Result<Vec<Draft>, E> {
        let (mut drafts, mut current) = (Vec::new(), None::<OpenFile>);
        for batch in batches {
            for (folder, rows) in self.runs(&batch?)? {
                if let Some(complete) = current.take_if(|open| open.folder != folder || open.bytes > MAX_FILE_BYTES) {
                    drafts.push(self.close(complete)?);
                }
                let open = match &mut current {
                    Some(open) => open,
                    None => current.insert(self.open(folder, staging, memory)?),
                };
                let pieces = open.encoder.push(rows)?;
                open.append(pieces)?;
            }
        }
        drafts.extend(current.map(|open| self.close(open)).transpose()?);
        Ok(drafts)
    }

    /// A file that keeps the columns of a result without rows.
    pub fn write_empty(&self, staging: &Path) -> Result<Draft> {
        self.close(self.open(PathBuf::new(), staging, 0)?)
    }

    /// The stored columns of each run of rows with equal keys, with their folder.
    fn runs(&self, batch: &Batch) -> Result<Vec<(PathBuf, Batch)>> {
        let keys = self.keys.iter().map(|(at, _, ty)| Ok(batch.columns()[*at].cast(ty, &Type::Text, false)?.texts()));
        let keys = keys.collect::<Result<Vec<_>>>()?;
        let values = |row: usize| keys.iter().map(move |texts| texts.is_valid(row).then(|| texts.value(row)));
        let starts = (0..batch.len()).filter(|&row| row == 0 || values(row).ne(values(row - 1)));
        let run = |(start, end): (usize, usize)| {
            let folder = self.keys.iter().zip(values(start)).map(|((_, key, _), value)| folder_name(key, value));
            (folder.collect(), batch.project(&self.stored).slice(start, end - start))
        };
        Ok(starts.chain([batch.len()]).tuple_windows().map(run).collect())
    }

    fn open(&self, folder: PathBuf, staging: &Path, memory: usize) -> Result<OpenFile> {
        let (encoder, document) = (self.encoding.clone().encoder(memory), self.encoding.clone().document()?);
        Ok(OpenFile { folder, encoder, document, file: StagedFile::within(staging)?, bytes: 0 })
    }

    fn close(&self, mut open: OpenFile) -> Result<Draft> {
        let pieces = open.encoder.finish()?;
        open.append(pieces)?;
        open.file.write(&open.document.finish()?)?;
        Ok(Draft { staged: open.file.commit()?, folder: open.folder, extension: self.extension.clone() })
    }
}

impl OpenFile {
    fn append(&mut self, pieces: Vec<Piece>) -> Result<()> {
        pieces.into_iter().try_for_each(|piece| {
            let bytes = self.document.append(piece)?;
            self.bytes += bytes.len();
            self.file.write(&bytes)
        })
    }
}

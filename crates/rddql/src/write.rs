//! A result as bytes or files. Tasks do the encoding, as one more step of the query's lineage.

use std::path::Path;
use std::sync::Arc;

use itertools::Itertools;
use rddql_expr::{Batch, Result};
use rddql_formats::{Draft, FileFormat, FolderWriter, Piece, StagedFile, StagedFolder, WriteOptions};
use rddql_rdd::{Measure, Rdd, Step, lazily, one_chunk};

use crate::Query;
use crate::cluster::Folder;

const PIECES: Measure<Piece> =
    Measure { rows: Piece::rows, bytes: |pieces| pieces.iter().map(Piece::bytes).sum(), skip: Piece::skip };

/// The forms of text that [`Query::encoded`] gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TextFormat {
    /// RFC 4180 with a header. NULL is an empty field, and the empty string is `""`.
    Csv,
    /// CSV without its header.
    CsvRows,
    /// One array of objects.
    Json,
    /// One object on each line.
    JsonLines,
}

impl Query {
    /// Runs the query, and gives its result as text, a chunk at a time. Nothing comes before the first row is known.
    ///
    /// ```
    /// let query = rddql::Session::new()?.sql("SELECT 1 AS n, 'a,b' AS s")?;
    /// let chunks: Vec<Vec<u8>> = query.encoded(rddql::TextFormat::Csv)?.collect::<Result<_, _>>()?;
    /// assert_eq!(chunks.concat(), b"n,s\n1,\"a,b\"\n");
    /// # Ok::<(), rddql::Error>(())
    /// ```
    pub fn encoded(&self, format: TextFormat) -> Result<impl Iterator<Item = Result<Vec<u8>>> + Send + use<>> {
        let file_format =
            if matches!(format, TextFormat::Csv | TextFormat::CsvRows) { FileFormat::Csv } else { FileFormat::Json };
        self.settled()?.bytes(&WriteOptions {
            format: Some(file_format),
            header: (format == TextFormat::CsvRows).then_some(false),
            array: format == TextFormat::Json,
            ..Default::default()
        })
    }

    /// Runs the query, and writes its result in the format of the path's extension, whole or not at all.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<()> {
        self.write_with(path.as_ref(), &WriteOptions::for_extension(path.as_ref()))
    }

    /// [`Query::write`] with the options of `COPY`.
    pub fn write_with(&self, path: impl AsRef<Path>, options: &WriteOptions) -> Result<()> {
        let (path, options) = (path.as_ref(), options.completed(path.as_ref())?);
        let write = if options.is_for_folder(path) { Self::write_folder } else { Self::write_file };
        if is_device(path) { self.settled()? } else { self }.attempt(|query| write(query, path, &options))
    }

    fn write_file(&self, path: &Path, options: &WriteOptions) -> Result<()> {
        let mut file = StagedFile::create(path)?;
        self.bytes(options)?.try_for_each(|bytes| file.write(&bytes?))?;
        file.commit().map(drop)
    }

    fn write_folder(&self, path: &Path, options: &WriteOptions) -> Result<()> {
        let writer = FolderWriter::new(self.columns(), options)?;
        let folder = StagedFolder::create(path, options.overwrite)?;
        let target = Folder { columns: self.columns().into(), options: options.clone(), staging: folder.staging() };
        let files = self.written(&writer.keys(), &target)?;
        let mut files: Vec<Draft> = self.run(&files)?.try_collect()?;
        if files.is_empty() {
            let whole = WriteOptions { partition_by: Vec::new(), ..options.clone() };
            files.push(FolderWriter::new(self.columns(), &whole)?.write_empty(&target.staging)?);
        }
        folder.commit(&files)
    }

    /// The bytes of one file that holds the result.
    fn bytes(&self, options: &WriteOptions) -> Result<impl Iterator<Item = Result<Vec<u8>>> + Send + use<>> {
        let encoding = rddql_formats::encoding(self.columns(), options)?;
        let mut document = encoding.clone().document()?;
        let step = Step::new("mapPartitions").detail("encode").measure(PIECES);
        let pieces = self.result()?.transform(step, move |_, chunks, task| {
            let mut encoder = encoding.clone().encoder(task.share());
            let batches = chunks.flatten_ok().filter_ok(|batch| !batch.is_empty());
            Ok(Box::new(batches.map(Some).chain([None]).map(move |batch| match batch {
                Some(batch) => Ok(encoder.push(batch?)?),
                None => Ok(encoder.finish()?),
            })))
        });
        let bytes = self.run(&pieces)?.map(Some).chain([None]).map(move |piece| match piece {
            Some(piece) => document.append(piece?),
            None => document.finish(),
        });
        Ok(bytes.take_while_inclusive(Result::is_ok))
    }
}

/// Whether what is written to a path cannot be taken back, as with a pipe.
pub(crate) fn is_device(path: &Path) -> bool {
    path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir())
}

/// The files that tasks write for `rows`. A task that is tried again writes new ones, and the old are never committed.
pub(crate) fn drafts(rows: &Rdd<Batch>, writer: Arc<FolderWriter>, staging: &Path) -> Rdd<Draft> {
    let staging: Arc<Path> = staging.into();
    rows.transform(Step::new("mapPartitions").detail("write files"), move |_, chunks, task| {
        let (writer, staging, memory) = (writer.clone(), staging.clone(), task.share());
        Ok(lazily(move || Ok(one_chunk(writer.write(chunks.flatten_ok(), &staging, memory)?))))
    })
}

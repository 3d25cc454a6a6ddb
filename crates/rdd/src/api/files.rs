//! Files of text or bytes as RDDs, and an RDD as files of text.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::elements::try_chunked;
use super::transformations::even_ranges;
use crate::{Chunks, Context, Error, Failure, Rdd, Result, Step, one_chunk};

/// A file is cut into partitions of at most about this size, and into smaller ones if threads would otherwise idle.
const PARTITION_BYTES: Range<u64> = 1 << 20..32 << 20;
const BUFFER_BYTES: usize = 1 << 18;

impl Context {
    /// The lines of a file, of the files in a folder, or of those that match a glob. They must be UTF-8.
    pub fn text_file(&self, path: impl AsRef<Path>) -> Result<Rdd<String>, Error> {
        self.read_ranges("textFile", path.as_ref(), 1, |mut reader, Range { start, end }| {
            // A line belongs to the range that its first byte is in.
            let mut at = start;
            if start > 0 {
                reader.seek(SeekFrom::Start(start - 1))?;
                at += reader.skip_until(b'\n')? as u64 - 1;
            }
            let mut line = String::new();
            Ok(std::iter::from_fn(move || {
                line.clear();
                let is_first = at == 0;
                let read = (at < end).then(|| reader.read_line(&mut line)).filter(|read| !matches!(read, Ok(0)))?;
                Some(read.map(|bytes| {
                    at += bytes as u64;
                    let text = line.lines().next().unwrap_or_default();
                    text.strip_prefix('\u{feff}').filter(|_| is_first).unwrap_or(text).to_owned()
                }))
            }))
        })
    }

    /// The records of files that hold nothing else, each `length` bytes long.
    pub fn binary_records(&self, path: impl AsRef<Path>, length: usize) -> Result<Rdd<Vec<u8>>, Error> {
        if length == 0 {
            return Err(Error::Invalid("a record must have at least one byte".into()));
        }
        self.read_ranges("binaryRecords", path.as_ref(), length as u64, move |mut reader, range| {
            reader.seek(SeekFrom::Start(range.start))?;
            Ok(range.step_by(length).map(move |_| {
                let mut record = vec![0; length];
                reader.read_exact(&mut record).map(|()| record)
            }))
        })
    }

    /// Each file's path and text.
    pub fn whole_text_files(&self, path: impl AsRef<Path>) -> Result<Rdd<(PathBuf, String)>, Error> {
        self.read_whole("wholeTextFiles", path.as_ref(), |path| fs::read_to_string(path))
    }

    /// Each file's path and bytes.
    pub fn binary_files(&self, path: impl AsRef<Path>) -> Result<Rdd<(PathBuf, Vec<u8>)>, Error> {
        self.read_whole("binaryFiles", path.as_ref(), |path| fs::read(path))
    }

    fn read_whole<T: Send + 'static>(
        &self,
        name: &'static str,
        path: &Path,
        read: fn(&Path) -> io::Result<T>,
    ) -> Result<Rdd<(PathBuf, T)>, Error> {
        let files = list(path)?;
        let read = move |file: &Listed, _: &_| {
            Ok(one_chunk(vec![(file.path.clone(), read(&file.path).map_err(blame(&file.path))?)]))
        };
        Ok(self.source(Step::new(name).detail(path.display()), move || Ok(files.clone()), read))
    }

    /// A partition for each range of each file. Ranges start at multiples of `unit`.
    fn read_ranges<T: Send + 'static, I: Iterator<Item = io::Result<T>> + Send + 'static>(
        &self,
        name: &'static str,
        path: &Path,
        unit: u64,
        read: impl Fn(BufReader<File>, Range<u64>) -> io::Result<I> + Send + Sync + 'static,
    ) -> Result<Rdd<T>, Error> {
        let files = list(path)?;
        let total: u64 = files.iter().map(|file| file.len).sum();
        let size = (total / (4 * self.threads() as u64)).clamp(PARTITION_BYTES.start, PARTITION_BYTES.end);
        let ranges = move |file: Listed| {
            let units = even_ranges(file.len.div_ceil(unit), file.len.div_ceil(size) as usize);
            units.into_iter().map(move |units| (file.clone(), units.start * unit..units.end * unit))
        };
        let splits: Vec<_> = files.into_iter().flat_map(ranges).collect();
        let open = move |(listed, range): &(Listed, Range<u64>), _: &_| -> Result<Chunks<T>> {
            let path = listed.path.clone();
            let file = File::open(&path).map_err(blame(&path))?;
            if Listed::of(path.clone(), &file.metadata()?) != *listed {
                return Err(Error::Invalid(format!("{} has changed since it was listed", path.display())).into());
            }
            let elements = read(BufReader::with_capacity(BUFFER_BYTES, file), range.clone()).map_err(blame(&path))?;
            Ok(try_chunked(elements.map(move |element| element.map_err(blame(&path)))))
        };
        Ok(self.source(Step::new(name).detail(path.display()), move || Ok(splits.clone()), open))
    }
}

#[derive(Clone, PartialEq)]
struct Listed {
    path: PathBuf,
    len: u64,
    modified: Option<std::time::SystemTime>,
}

impl Listed {
    fn of(path: PathBuf, metadata: &fs::Metadata) -> Self {
        Self { path, len: metadata.len(), modified: metadata.modified().ok() }
    }
}

/// The files that a path stands for, by name, less those in a folder that are hidden or mark it as complete.
fn list(path: &Path) -> Result<Vec<Listed>> {
    let found: Vec<PathBuf> = match path.try_exists() {
        Ok(true) => vec![path.into()],
        _ => glob::glob(&path.to_string_lossy())?.collect::<Result<_, _>>()?,
    };
    if found.is_empty() {
        return Err(blame(path)(io::Error::new(io::ErrorKind::NotFound, "no such file")));
    }
    let mut files = Vec::new();
    for path in found {
        let entries = || fs::read_dir(&path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>();
        let is_data =
            |path: &PathBuf| !path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(['.', '_']));
        let mut paths = if path.is_dir() {
            entries().map_err(blame(&path))?.into_iter().filter(is_data).collect()
        } else {
            vec![path]
        };
        paths.sort();
        for path in paths {
            let metadata = fs::metadata(&path).map_err(blame(&path))?;
            files.push(Listed::of(path, &metadata));
        }
    }
    Ok(files)
}

/// Adds the path to an error, and keeps its kind, which says whether to try again.
fn blame(path: &Path) -> impl Fn(io::Error) -> Failure {
    move |error| io::Error::new(error.kind(), format!("{}: {error}", path.display())).into()
}

impl<T: Display + Send + 'static> Rdd<T> {
    /// Writes a new folder with a file of lines for each partition. It appears whole or not at all.
    pub fn save_as_text_file(&self, folder: impl AsRef<Path>) -> Result<(), Error> {
        let folder = std::path::absolute(&folder).map_err(blame(folder.as_ref()))?;
        let Some(parent) = folder.parent().filter(|_| !folder.exists()) else {
            return Err(Error::Invalid(format!("{} exists already", folder.display())));
        };
        let scratch = tempfile::Builder::new().prefix(".rddql").tempdir_in(parent).map_err(blame(parent))?;
        let draft = scratch.path().join("draft");
        fs::create_dir(&draft).map_err(blame(parent))?;
        let write = |partition: usize, mut elements: super::Elements<T>| {
            let mut file =
                BufWriter::with_capacity(BUFFER_BYTES, File::create(draft.join(format!("part-{partition:05}")))?);
            elements.try_for_each(|element| writeln!(file, "{element}"))?;
            file.into_inner()?.sync_all()
        };
        self.run_job(|partition, elements| write(partition, elements).map_err(blame(&folder)))?;
        Ok(File::create(draft.join("_SUCCESS")).and_then(|_| fs::rename(&draft, &folder)).map_err(blame(&folder))?)
    }
}

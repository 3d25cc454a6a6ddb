//! Files as a table.
//!
//! A [`Format`] knows the columns of each file and how to cut it into splits. The rest is the same for all formats, and
//! is here: uniting the files by the names of their columns, and the columns that come from their paths.

mod file_scan;
mod host;
mod options;
mod unite;

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

pub(crate) use file_scan::FileScan;
use file_scan::Origin;
pub use host::{Chore, Host, OneThread, Pulse};
use itertools::Itertools;
pub use options::ReadOptions;
use rddql_expr::{ColumnStatistics, Result, Type};
use serde::{Deserialize, Serialize};

use crate::ipc::IpcFiles;
use crate::listing::Listing;
use crate::names::FileFormat;
use crate::parquet::ParquetFiles;
use crate::recipe::Recipe;
use crate::text::TextFiles;
use crate::{Scan, Split, Table, csv, json};

/// The open files of one table. A file is known by its position among them, and a column by its position in its file.
pub(crate) trait Format: Send + Sync {
    /// A column of type [`Type::Null`] is never read.
    fn columns(&self, file: usize) -> &[(String, Type)];

    /// About how many rows all the files have.
    fn rows(&self) -> u64;

    /// What is known of the column that has these positions in the files.
    fn statistics(&self, _positions: &[Option<usize>]) -> ColumnStatistics {
        ColumnStatistics::default()
    }

    /// The splits, in order, of the files that have a scan.
    fn splits(&self, scans: &[Option<FileScan>], threads: usize) -> Result<Vec<Box<dyn Split>>>;

    /// See [`Table::is_columnar`].
    fn is_columnar(&self) -> bool {
        false
    }

    fn part_statistics(&self, _positions: &[Option<usize>]) -> Vec<(usize, ColumnStatistics)> {
        Vec::new()
    }

    /// The rest is for formats whose types are inferred; [`FileTable`] says what each method does.
    fn is_provisional(&self) -> bool {
        false
    }

    fn may_misread(&self, _column: usize) -> bool {
        false
    }

    fn verify(&self, _host: &dyn Host) -> Result<()> {
        Ok(())
    }

    fn inferred(&self, _host: &dyn Host) -> Result<Option<Arc<dyn Format>>> {
        Ok(None)
    }

    /// What it took all the records to find out, for another process.
    fn settled(&self) -> Option<Vec<u8>> {
        None
    }

    fn remarks(&self) -> Vec<String> {
        Vec::new()
    }

    fn note(&self, _column: usize, _is_unasked: bool) -> Option<String> {
        None
    }
}

/// The table in one or more files.
pub struct FileTable {
    listing: Arc<Listing>,
    options: Arc<ReadOptions>,
    format: Arc<dyn Format>,
    columns: Vec<(String, Type)>,
    /// For each file, where it gets each column from.
    origins: Vec<Arc<[Origin]>>,
    statistics: Vec<OnceLock<ColumnStatistics>>,
}

/// All that another process needs to open a table as this one has it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Files {
    listing: Listing,
    options: Arc<ReadOptions>,
    settled: Option<Vec<u8>>,
}

impl FileTable {
    /// Opens the files that some paths name. Each is a file, a folder, a glob, or `-` for standard input.
    pub fn open(paths: &[PathBuf], options: ReadOptions, host: &dyn Host) -> Result<Self> {
        let listing = Listing::new(paths, options.format, host)?;
        Self::of(Files { listing, options: options.into(), settled: None }, host)
    }

    pub(crate) fn of(Files { listing, options, settled }: Files, host: &dyn Host) -> Result<Self> {
        let (files, settled) = (&listing.files, settled.as_deref());
        let format: Arc<dyn Format> = match listing.format {
            FileFormat::Parquet => Arc::new(ParquetFiles::open(files, host)?),
            FileFormat::Arrow => Arc::new(IpcFiles::open(files, host)?),
            FileFormat::Csv => Arc::new(TextFiles::open(files, &options, csv::sniff, settled, host)?),
            FileFormat::Json => Arc::new(TextFiles::open(files, &options, json::sniff, settled, host)?),
        };
        Self::new(listing.into(), options, format)
    }

    fn new(listing: Arc<Listing>, options: Arc<ReadOptions>, format: Arc<dyn Format>) -> Result<Self> {
        let unite::United { columns, origins } = unite::unite(&listing, &options, &*format)?;
        Ok(Self { statistics: vec![OnceLock::new(); columns.len()], listing, options, format, columns, origins })
    }

    /// Whether its types rest on a sample. Then a scan that meets a value of another type fails, and any error at all
    /// may be one that the [inferred](Self::inferred) table does not have.
    pub fn is_provisional(&self) -> bool {
        self.format.is_provisional()
    }

    /// Whether the inferred table may have more columns.
    pub fn may_grow(&self) -> bool {
        self.is_provisional() && self.listing.format == FileFormat::Json
    }

    /// Whether a record beyond the sample could change not just a column's type, but what its values mean.
    pub fn may_misread(&self, column: usize) -> bool {
        self.origins[0][column].position().is_some_and(|position| self.format.may_misread(position))
    }

    /// Reads what its scans have set out to read but not finished. If this succeeds, they will meet no surprise.
    pub fn verify(&self, host: &dyn Host) -> Result<()> {
        self.format.verify(host)
    }

    /// The table with the types that all its values have, which takes a pass over them if it is provisional.
    pub fn inferred(self: Arc<Self>, host: &dyn Host) -> Result<Arc<Self>> {
        match self.is_provisional().then(|| self.format.inferred(host)).transpose()?.flatten() {
            Some(format) => Self::new(self.listing.clone(), self.options.clone(), format).map(Arc::new),
            None => Ok(self),
        }
    }

    /// What was taken for granted about the files.
    pub fn remarks(&self) -> Vec<String> {
        self.listing.remarks.iter().cloned().chain(self.format.remarks()).collect()
    }

    /// Why a column is text, if it looks like something else. Less is said if nobody has asked.
    pub fn note(&self, column: usize, is_unasked: bool) -> Option<String> {
        self.format.note(self.origins[0][column].position()?, is_unasked)
    }
}

impl Table for FileTable {
    fn columns(&self) -> &[(String, Type)] {
        &self.columns
    }

    fn rows(&self) -> u64 {
        self.format.rows()
    }

    fn statistics(&self, column: usize) -> ColumnStatistics {
        let gather = || {
            let origins = self.origins.iter().map(|origins| &origins[column]);
            let constants =
                origins.clone().map(|origin| if let Origin::Constant(value) = origin { Some(value) } else { None });
            if let Some(constants) = constants.collect::<Option<Vec<_>>>() {
                return ColumnStatistics {
                    distinct: Some(constants.iter().unique().count() as u64),
                    ..Default::default()
                };
            }
            let are_alike = origins.clone().all(|origin| matches!(origin, Origin::Stored(_)));
            let known = self.format.statistics(&origins.map(Origin::position).collect_vec());
            if are_alike { known } else { ColumnStatistics { distinct: known.distinct, ..Default::default() } }
        };
        self.statistics[column].get_or_init(gather).clone()
    }

    fn part_statistics(&self, column: usize) -> Vec<(usize, ColumnStatistics)> {
        let stored =
            |origins: &Arc<[Origin]>| if let Origin::Stored(at) = origins[column] { Some(Some(at)) } else { None };
        let positions = self.origins.iter().map(stored).collect::<Option<Vec<_>>>();
        positions.map_or_else(Vec::new, |positions| self.format.part_statistics(&positions))
    }

    fn is_columnar(&self) -> bool {
        self.format.is_columnar()
    }

    fn splits(self: Arc<Self>, scan: &Arc<Scan>, threads: usize) -> Result<Vec<Box<dyn Split>>> {
        let scans = self.origins.iter().map(|origins| FileScan::new(scan, origins));
        self.format.splits(&scans.collect::<Result<Vec<_>>>()?, threads)
    }

    fn recipe(&self) -> Option<Vec<u8>> {
        let files =
            Files { listing: self.listing.portable()?, options: self.options.clone(), settled: self.format.settled() };
        Recipe::Files(files).to_bytes()
    }
}

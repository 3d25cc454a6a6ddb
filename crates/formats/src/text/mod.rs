//! What CSV and JSON share: types inferred from the values, and files read in parallel pieces.
//!
//! A table starts out *provisional*. Its types come from a sample, and each piece of a file guesses where its first
//! record starts. The scan checks both as it goes, at no cost, and fails if either was wrong. Whoever runs the query
//! then asks for the table [as inferred](Format::inferred) from every record, and plans once more.

mod blocks;
mod cells;
mod decode;
mod evidence;
mod moment;
mod notes;
mod number;
mod reading;
mod shape;
mod survey;

use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

pub(crate) use blocks::{Block, Flaw};
pub(crate) use cells::{Cell, Cells, convert, texts};
pub(crate) use decode::Wrapping;
use evidence::Verdict;
pub(crate) use evidence::{Kinds, Spelling};
use itertools::Itertools;
use rddql_expr::{Batch, ColumnStatistics, Error, Result, Type};
pub(crate) use reading::{Reading, Readings, is_typed, typed};
pub(crate) use shape::{Fields, Shape, excerpt};
use survey::{Findings, Sniffed};

use crate::distinct::Sample;
use crate::read::{FileScan, Format, Host};
use crate::scan::Counter;
use crate::storage::StoredFile;
use crate::{Batches, ReadOptions, Split};

/// How the records of one file are written. The methods that take a block take its whole records, and say how many
/// bytes those are. In a file's last block, that is all of them.
pub(crate) trait Syntax: Send + Sync {
    /// Where a record seems to start in some bytes from the middle of the file.
    fn guess_start(&self, window: &[u8]) -> Option<usize>;

    /// Takes note of the values, and counts the records.
    fn observe(&self, block: &Block, seen: &mut Fields, spelling: &Spelling) -> Result<(usize, usize), Flaw>;

    /// The values of the columns at the `wanted` positions.
    fn decode(&self, block: &Block, columns: &Readings, wanted: &[usize]) -> Result<(usize, Batch), Flaw>;

    /// Whether the dialect is one that goes with decimal commas.
    fn doubts_points(&self) -> bool {
        false
    }

    /// What its user should know about how the file was understood.
    fn remarks(&self) -> Vec<String> {
        Vec::new()
    }
}

/// Where the records of a file start, and how they are written.
pub(crate) type Layout = (usize, Box<dyn Syntax>);

/// Works out a file's layout, unless that takes more than this first block.
pub(crate) type Sniff = fn(&Block, &ReadOptions, &Spelling) -> Result<Option<Layout>, Flaw>;

/// The CSV or JSON files of one table.
pub(crate) struct TextFiles {
    files: Vec<Arc<Sniffed>>,
    options: Arc<ReadOptions>,
    spelling: Spelling,
    findings: Findings,
    readings: Arc<Readings>,
    /// What scans have set out to read, while the table is provisional.
    planned: Mutex<Vec<Arc<Piece>>>,
}

impl TextFiles {
    /// `settled` is what [`Format::settled`] gave for the same files.
    pub fn open(
        files: &[StoredFile],
        options: &Arc<ReadOptions>,
        sniff: Sniff,
        settled: Option<&[u8]>,
        host: &dyn Host,
    ) -> Result<Self> {
        let (files, sampled) = survey::sample(files, options, sniff, host)?;
        let findings = settled.map_or(Ok(sampled), postcard::from_bytes).map_err(Error::internal)?;
        match Self::new(files.clone(), options, findings.clone()) {
            // The option `types` may name a key that the sample lacks.
            Err(Error::Invalid { .. }) if findings.starts.is_none() => {
                Self::new(files.clone(), options, survey::survey(&files, &findings, &Spelling::new(options)?, host)?)
            }
            opened => opened,
        }
    }

    fn new(files: Vec<Arc<Sniffed>>, options: &Arc<ReadOptions>, findings: Findings) -> Result<Self> {
        let mut spelling = Spelling::new(options)?;
        let has_commas = |shape: &Shape| matches!(shape.evidence.verdict(&spelling), Verdict::Typed(_, Kinds::COMMA));
        spelling.doubts_points = files.iter().any(|sniffed| sniffed.syntax.doubts_points())
            || findings.fields.all.iter().any(|field| has_commas(&field.shape));
        let readings = Arc::new(Readings::of_table(&findings.fields, options, &spelling)?);
        Ok(Self { files, options: options.clone(), spelling, findings, readings, planned: Mutex::default() })
    }

    /// The pieces of a file, for the columns at these positions.
    fn pieces(&self, file: usize, wanted: Arc<[usize]>) -> Vec<Arc<Piece>> {
        let (sniffed, size) = (&self.files[file], self.findings.piece_bytes());
        let bounds = match &self.findings.starts {
            Some(starts) => {
                starts[file].iter().chain([&u64::MAX]).tuple_windows().map(|(&a, &b)| Bounds::Known(a..b)).collect_vec()
            }
            None => (0..sniffed.pieces(size)).map(|piece| Bounds::Guessed { piece, size }).collect(),
        };
        let piece = |bounds| Piece {
            sniffed: sniffed.clone(),
            bounds,
            block_bytes: self.findings.block_bytes(),
            readings: self.readings.clone(),
            wanted: wanted.clone(),
            is_verified: false.into(),
        };
        bounds.into_iter().map(piece).map(Arc::new).collect()
    }
}

impl Format for TextFiles {
    fn columns(&self, _: usize) -> &[(String, Type)] {
        &self.readings.columns
    }

    fn rows(&self) -> u64 {
        self.findings.rows
    }

    fn statistics(&self, positions: &[Option<usize>]) -> ColumnStatistics {
        let sample = || {
            let largest = self.files.iter().position_max_by_key(|sniffed| sniffed.file.stored.version.len)?;
            let piece = self.pieces(largest, [positions[largest]?].into()).into_iter().next()?;
            Sample::of_values(&piece.batches(|_| ()).ok()?.next()?.ok()?.columns()[0])
        };
        ColumnStatistics { distinct: sample().map(|sample| sample.among(self.rows()) as u64), ..Default::default() }
    }

    fn splits(&self, scans: &[Option<FileScan>], _: usize) -> Result<Vec<Box<dyn Split>>> {
        let mut splits: Vec<Box<dyn Split>> = Vec::new();
        for (file, scan) in scans.iter().enumerate().filter_map(|(file, scan)| Some((file, scan.as_ref()?))) {
            let pieces = self.pieces(file, scan.stored_columns().into());
            if self.is_provisional() {
                self.planned.lock().expect("nothing panics with the lock").extend(pieces.iter().cloned());
            }
            splits.extend(pieces.into_iter().map(|piece| Box::new((piece, scan.clone())) as _));
        }
        Ok(splits)
    }

    fn is_provisional(&self) -> bool {
        self.findings.starts.is_none()
    }

    fn may_misread(&self, column: usize) -> bool {
        self.is_provisional() && self.findings.fields.all[column].shape.evidence.may_group_by_points()
    }

    fn verify(&self, host: &dyn Host) -> Result<()> {
        let mut pieces = self.planned.lock().expect("nothing panics with the lock").clone();
        pieces.retain(|piece| !piece.is_verified.load(Relaxed));
        host.map(pieces, |piece, pulse| piece.batches(|_| ())?.try_for_each(|batch| batch.and_then(|_| pulse())))
            .map(drop)
    }

    fn inferred(&self, host: &dyn Host) -> Result<Option<Arc<dyn Format>>> {
        let findings = survey::survey(&self.files, &self.findings, &self.spelling, host)?;
        Ok(Some(Arc::new(Self::new(self.files.clone(), &self.options, findings)?)))
    }

    fn settled(&self) -> Option<Vec<u8>> {
        postcard::to_stdvec(&self.findings).ok().filter(|_| !self.is_provisional())
    }

    fn remarks(&self) -> Vec<String> {
        let of_file = |sniffed: &Arc<Sniffed>| {
            sniffed
                .syntax
                .remarks()
                .into_iter()
                .map(|remark| format!("{}: {remark}", sniffed.file.stored.path.display()))
                .collect_vec()
        };
        self.files.iter().flat_map(of_file).collect()
    }

    fn note(&self, column: usize, is_unasked: bool) -> Option<String> {
        let (name, ty) = &self.readings.columns[column];
        let is_declared =
            self.options.all_varchar || self.options.types.iter().any(|(named, _)| named.eq_ignore_ascii_case(name));
        let shape = &self.findings.fields.all[column].shape;
        match ty {
            _ if is_declared => None,
            Type::Text => self.why_text(name, shape, is_unasked),
            _ => self.why_numbers(name, shape).filter(|_| is_unasked),
        }
    }
}

/// Some records of one file, and the columns to read of them.
struct Piece {
    sniffed: Arc<Sniffed>,
    bounds: Bounds,
    block_bytes: usize,
    readings: Arc<Readings>,
    wanted: Arc<[usize]>,
    /// Whether it has been read to its end.
    is_verified: AtomicBool,
}

enum Bounds {
    Known(Range<u64>),
    Guessed { piece: u64, size: u64 },
}

impl Piece {
    /// `count` is told how many bytes each batch took.
    fn batches(self: &Arc<Self>, count: impl Fn(usize) + Send + 'static) -> Result<Batches> {
        let range = match self.bounds {
            Bounds::Known(ref range) => Some(range.clone()),
            Bounds::Guessed { piece, size } => self.sniffed.guess_piece(piece, size)?,
        };
        let Some(range) = range else { return Ok(Box::new(std::iter::empty())) };
        let (piece, mut blocks) = (self.clone(), self.sniffed.file.blocks(range, self.block_bytes)?);
        blocks.counts_lines = matches!(self.bounds, Bounds::Known(_));
        let mut next = move || {
            let decode = |block: &Block| piece.sniffed.syntax.decode(block, &piece.readings, &piece.wanted);
            let batch = blocks.next(|block| decode(block).inspect(|(taken, _)| count(*taken)))?;
            if blocks.is_spent {
                blocks.check_finished()?;
                piece.is_verified.store(true, Relaxed);
            }
            Ok(batch)
        };
        Ok(Box::new(std::iter::from_fn(move || next().transpose()).take_while_inclusive(Result::is_ok)))
    }
}

impl Split for (Arc<Piece>, FileScan) {
    fn read(&self) -> Result<Batches> {
        let scan = self.1.scan().clone();
        Ok(self.1.over(self.0.batches(move |bytes| scan.counters.add(Counter::BytesRead, bytes))?))
    }
}

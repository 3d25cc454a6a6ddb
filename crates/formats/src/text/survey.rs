//! Finds out what is in the files of a table: from a sample at first, and from all of them if that has misled.

use std::ops::Range;
use std::sync::Arc;

use itertools::Itertools;
use rddql_expr::{BATCH_ROWS, Result};
use serde::{Deserialize, Serialize};

use super::blocks::TextFile;
use super::decode::Wrapping;
use super::evidence::Spelling;
use super::shape::Fields;
use super::{Sniff, Syntax};
use crate::ReadOptions;
use crate::read::{Host, Pulse};
use crate::storage::StoredFile;

/// The files of a table share this many bytes of sample, but each has the least.
const SAMPLE_BYTES: usize = 512 << 10;
const LEAST_SAMPLE_BYTES: usize = 8 << 10;
/// How far to look for the start of a record at first.
const GUESS_BYTES: usize = 8 << 10;
const PIECE_ROWS: u64 = 30 * BATCH_ROWS as u64;

/// A file whose dialect is known.
pub(super) struct Sniffed {
    pub file: TextFile,
    pub syntax: Box<dyn Syntax>,
    /// Where its first record starts.
    pub start: u64,
}

/// What is known of the records in the files of a table.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Findings {
    pub fields: Fields,
    pub rows: u64,
    pub bytes: u64,
    /// Once every record has been seen: for each file, where each of its pieces starts.
    pub starts: Option<Vec<Vec<u64>>>,
}

/// What some consecutive records of a file hold.
#[derive(Default)]
struct Seen {
    fields: Fields,
    rows: u64,
    bytes: Range<u64>,
}

impl Findings {
    pub fn block_bytes(&self) -> usize {
        // A little under a batch, so that chance seldom takes it over.
        (self.row_bytes() * (BATCH_ROWS - BATCH_ROWS / 16) as f64).clamp(8e3, 4e6) as usize
    }

    /// Large enough to be worth a task, and small enough for the tasks after it not to wait while it streams.
    pub fn piece_bytes(&self) -> u64 {
        ((self.row_bytes() * PIECE_ROWS as f64) as u64).min(self.bytes / 16).clamp(256 << 10, 64 << 20)
    }

    fn row_bytes(&self) -> f64 {
        self.bytes as f64 / self.rows.max(1) as f64
    }
}

/// Settles the dialect of each file, and looks at its first records.
pub(super) fn sample(
    files: &[StoredFile],
    options: &Arc<ReadOptions>,
    sniff: Sniff,
    host: &dyn Host,
) -> Result<(Vec<Arc<Sniffed>>, Findings)> {
    let (size, spelling) = ((SAMPLE_BYTES / files.len()).max(LEAST_SAMPLE_BYTES), Spelling::new(options)?);
    let (options, files) = (options.clone(), files.iter().cloned().enumerate().collect());
    let samples = host.map(files, move |(index, stored), _| {
        let wrapping = Wrapping::of(&stored.open()?, options.encoding())?;
        let file = TextFile { index: *index, stored: stored.clone(), wrapping };
        let (mut blocks, mut seen) = (file.blocks(0..u64::MAX, size)?, Seen::default());
        let (start, syntax) = loop {
            let sampled = blocks.next(|block| {
                let Some((start, syntax)) = sniff(block, &options, &spelling)? else { return Ok((0, None)) };
                let records = block.part(start..block.text().len());
                seen = Seen::default();
                let (taken, rows) =
                    syntax.observe(&records, &mut seen.fields, &spelling).map_err(|flaw| flaw.after(start))?;
                (seen.rows, seen.bytes) = (rows as u64, start as u64..(start + taken) as u64);
                Ok((0, (rows > 0 || block.is_last).then_some((start, syntax))))
            })?;
            match sampled {
                Some(Some(sampled)) => break sampled,
                Some(None) => {}
                None => return Err(file.reject("it has no whole record")),
            }
        };
        Ok((Arc::new(Sniffed { file, syntax, start: start as u64 }), seen, blocks.is_spent))
    })?;
    let starts = samples.iter().map(|(sniffed, _, is_whole)| is_whole.then(|| vec![sniffed.start])).collect();
    let mut findings = Findings { starts, ..Findings::default() };
    let sniffed = samples.into_iter().map(|(sniffed, Seen { fields, rows, bytes }, is_whole)| {
        let (sampled, TextFile { stored, wrapping, .. }) = (bytes.end - bytes.start, &sniffed.file);
        let total = if is_whole { sampled } else { (stored.version.len * wrapping.expansion()).max(sampled) };
        findings.fields.merge(fields);
        findings.rows += (rows as f64 * total as f64 / sampled.max(1) as f64).round() as u64;
        findings.bytes += total;
        sniffed
    });
    let sniffed = sniffed.collect();
    Ok((sniffed, findings))
}

/// Looks at every record. The pieces are read at once from where they seem to start; the few that turn out to have
/// started within a record are read again, from where the piece before them really stopped.
pub(super) fn survey(
    files: &[Arc<Sniffed>],
    sampled: &Findings,
    spelling: &Spelling,
    host: &dyn Host,
) -> Result<Findings> {
    let (size, block_bytes, spelling) = (sampled.piece_bytes(), sampled.block_bytes(), spelling.clone());
    let observe = move |(sniffed, range): &(Arc<Sniffed>, Range<u64>), is_sure: bool, pulse: Pulse| {
        let (mut blocks, mut seen) = (sniffed.file.blocks(range.clone(), block_bytes)?, Seen::default());
        blocks.counts_lines = is_sure;
        while let Some(rows) = blocks.next(|block| sniffed.syntax.observe(block, &mut seen.fields, &spelling))? {
            seen.rows += rows as u64;
            pulse()?;
        }
        Ok(Seen { bytes: range.start..blocks.offset, ..seen })
    };
    let pieces = files.iter().flat_map(|sniffed| (0..sniffed.pieces(size)).map(|piece| (sniffed.clone(), piece)));
    let tentatively = observe.clone();
    let tries = host.map(pieces.collect_vec(), move |(sniffed, piece), pulse| {
        let Some(range) = sniffed.guess_piece(*piece, size)? else { return Ok(None) };
        let piece = (sniffed.clone(), range);
        Ok(Some((tentatively(&piece, false, pulse).ok(), piece)))
    })?;
    let (mut findings, mut starts, mut stopped) = (Findings::default(), vec![Vec::new(); files.len()], 0);
    for (tried, (sniffed, range)) in tries.into_iter().flatten() {
        let starts = &mut starts[sniffed.file.index];
        let start = if starts.is_empty() { sniffed.start } else { stopped };
        let seen = match tried.filter(|_| start == range.start) {
            Some(seen) => seen,
            None => {
                let (observe, piece) = (observe.clone(), (sniffed, start..range.end));
                host.map(vec![piece], move |piece, pulse| observe(piece, true, pulse))?.remove(0)
            }
        };
        starts.extend((starts.last() != Some(&start)).then_some(start));
        findings.fields.merge(seen.fields);
        (findings.rows, findings.bytes, stopped) =
            (findings.rows + seen.rows, findings.bytes + seen.bytes.end - start, seen.bytes.end);
    }
    Ok(Findings { starts: Some(starts), ..findings })
}

impl Sniffed {
    /// How many pieces of `size` bytes the file is cut into.
    pub fn pieces(&self, size: u64) -> u64 {
        if self.file.is_seekable() { (self.file.stored.version.len / size).max(1) } else { 1 }
    }

    /// The records that seem to belong to a piece. Every piece makes the same guess about where the next one starts,
    /// so if each ends with a whole record, all guesses were right.
    pub fn guess_piece(&self, piece: u64, size: u64) -> Result<Option<Range<u64>>> {
        let Some(start) = self.guess_start(piece, size)? else { return Ok(None) };
        let ends = (piece + 1..self.pieces(size)).map(|next| self.guess_start(next, size));
        Ok(Some(start..ends.filter_map(Result::transpose).next().transpose()?.unwrap_or(u64::MAX)))
    }

    fn guess_start(&self, piece: u64, size: u64) -> Result<Option<u64>> {
        let (offset, mut window) = (piece * size, Vec::new());
        if offset <= self.start {
            return Ok((piece == 0).then_some(self.start));
        }
        let source = self.file.stored.open()?;
        while window.len() < size as usize {
            let more = (3 * window.len()).max(GUESS_BYTES).min(size as usize - window.len());
            source.read(offset + window.len() as u64, more, &mut window).map_err(|error| source.blame(error))?;
            if let Some(start) = self.syntax.guess_start(&window).filter(|&start| start < window.len()) {
                return Ok(Some(offset + start as u64));
            }
        }
        Ok(None)
    }
}

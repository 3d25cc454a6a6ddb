//! Which rows each row of a batch sees.

use std::cell::OnceCell;
use std::ops::Range;
use std::sync::Arc;

use rddql_expr::{Column, Error};
use rddql_rdd::Result;
use rddql_sql::plan::{Frame, FrameBound, FrameExclusion, FrameUnits};

use super::sheet::{PerPage, Reader, Sheet};
use crate::sort::{Direction, KeyColumn, first_where};

/// Some neighbouring rows of a sheet, with the partition and the peers of each.
pub struct Place {
    pub sheet: Arc<Sheet>,
    pub rows: Range<usize>,
    pub partitions: Vec<Range<usize>>,
    peers: OnceCell<Vec<Range<usize>>>,
}

impl Place {
    pub fn new(sheet: Arc<Sheet>, rows: Range<usize>) -> Self {
        Self { partitions: sheet.partitions.spans(rows.clone()), sheet, rows, peers: OnceCell::new() }
    }

    pub fn peers(&self) -> &[Range<usize>] {
        self.peers.get_or_init(|| self.sheet.peers.spans(self.rows.clone()))
    }
}

/// Finds the frames of one call.
pub struct Framer {
    frame: Frame,
    /// Where the first order key is in a page, for a frame that is a range of its values.
    key: Option<(usize, Direction)>,
    keys: PerPage<KeyColumn>,
}

impl Framer {
    pub fn new(frame: Frame, key: Option<(usize, Direction)>) -> Self {
        Self { frame, key, keys: PerPage::new() }
    }

    /// Each row's frame, in one piece or in the two or three that an exclusion leaves. `bounds` are the frame's values.
    pub fn pieces(
        &mut self,
        place: &Place,
        mut bounds: &[Column],
        reader: &mut Reader,
    ) -> Result<Vec<Vec<Range<usize>>>> {
        let starts = self.edges(false, place, &mut bounds, reader)?;
        let frames = Vec::from_iter(
            starts
                .into_iter()
                .zip(self.edges(true, place, &mut bounds, reader)?)
                .map(|(start, end)| start..end.max(start)),
        );
        let own = || Vec::from_iter(place.rows.clone().map(|row| row..row + 1));
        let excluded = match self.frame.exclude {
            FrameExclusion::NoOthers => return Ok(vec![frames]),
            FrameExclusion::CurrentRow => own(),
            FrameExclusion::Group | FrameExclusion::Ties => place.peers().to_vec(),
        };
        let within = |parts: &mut dyn Iterator<Item = Range<usize>>| {
            let clip = |(frame, part): (&Range<usize>, Range<usize>)| {
                part.start.clamp(frame.start, frame.end)..part.end.clamp(frame.start, frame.end)
            };
            Vec::from_iter(frames.iter().zip(parts).map(clip))
        };
        let mut pieces = vec![within(&mut excluded.iter().map(|gap| 0..gap.start))];
        pieces.extend((self.frame.exclude == FrameExclusion::Ties).then(|| within(&mut own().into_iter())));
        pieces.push(within(&mut excluded.iter().map(|gap| gap.end..usize::MAX)));
        Ok(pieces)
    }

    /// Where each row's frame starts, or where it ends.
    fn edges(
        &mut self,
        is_end: bool,
        place: &Place,
        bounds: &mut &[Column],
        reader: &mut Reader,
    ) -> Result<Vec<usize>> {
        let edge = |span: &Range<usize>| if is_end { span.end } else { span.start };
        let backwards = match (if is_end { &self.frame.end } else { &self.frame.start }, self.frame.units) {
            (FrameBound::Unbounded, _) => return Ok(place.partitions.iter().map(edge).collect()),
            (FrameBound::CurrentRow, FrameUnits::Rows) => {
                return Ok(place.rows.clone().map(|row| row + usize::from(is_end)).collect());
            }
            (FrameBound::CurrentRow, _) => return Ok(place.peers().iter().map(edge).collect()),
            (bound, _) => matches!(bound, FrameBound::Preceding(_)),
        };
        let values = bounds.split_off_first().expect("the bound has a value");
        if let Some(key) = self.key.filter(|_| self.frame.units == FrameUnits::Range) {
            return self.search(key, values, is_end, place, reader);
        }
        let distances = values.i64s();
        if values.nulls().is_some() || distances.iter().any(|distance| *distance < 0) {
            return Err(Error::data("the distance in a window frame cannot be NULL or negative").into());
        }
        let moved = |from: usize, distance: i64| match backwards {
            true => (from + usize::from(is_end)).saturating_sub(distance as usize),
            false => (from + usize::from(is_end)).saturating_add(distance as usize),
        };
        let peers = &place.sheet.peers;
        let edge = |((row, partition), &distance): ((usize, &Range<usize>), &i64)| {
            let edge = if self.frame.units == FrameUnits::Rows {
                moved(row, distance)
            } else {
                peers.select(moved(peers.rank(row + 1) - 1, distance))
            };
            edge.clamp(partition.start, partition.end)
        };
        Ok(place.rows.clone().zip(&place.partitions).zip(&distances).map(edge).collect())
    }

    /// For each row, the first of its partition whose key reaches its value, or for an end passes it.
    fn search(
        &mut self,
        (column, direction): (usize, Direction),
        values: &Column,
        is_end: bool,
        place: &Place,
        reader: &mut Reader,
    ) -> Result<Vec<usize>> {
        let (values, sheet) = (KeyColumn::new(values, direction)?, &place.sheet);
        let (mut edges, mut edge, mut page, mut failure) =
            (Vec::with_capacity(place.rows.len()), place.rows.start, 0, None);
        for (index, partition) in place.partitions.iter().enumerate() {
            let mut is_beyond = |row: usize| {
                page = sheet.page_of(row, page);
                match self.keys.get(page, || Ok(KeyColumn::new(&reader.page(page)?.columns()[column], direction)?)) {
                    Ok(keys) => keys.compare(row - sheet.rows_of(page).start, &values, index) as i8 >= i8::from(is_end),
                    Err(error) => failure.replace(error).is_some(),
                }
            };
            // The edge is seldom far from the last row's, so look onwards from there in steps that double.
            let (mut low, mut step) = (edge.clamp(partition.start, partition.end), 1);
            let mut high = low;
            while high < partition.end && !is_beyond(high) {
                (low, high, step) = (high + 1, partition.end.min(high + step), 2 * step);
            }
            if step == 1 && low > partition.start && is_beyond(low - 1) {
                (low, high) = (partition.start, low - 1);
            }
            edge = first_where(low..high, is_beyond);
            edges.push(edge);
        }
        failure.map_or(Ok(edges), Err)
    }
}

//! The expressions that guard their operands: AND, OR, CASE and COALESCE.

use arrow::array::BooleanBufferBuilder;
use arrow::buffer::{BooleanBuffer, NullBuffer};

use super::node::{Node, Rows};
use crate::{Column, Result, simd};

/// An operand of AND or OR.
pub(super) struct Guarded {
    pub node: Node,
    pub can_fail: bool,
}

impl Guarded {
    /// Evaluates at least the `open` rows. Running on all of them is faster, where it is safe and few are decided.
    fn on<const N: usize>(
        &mut self,
        open: &BooleanBuffer,
        rows: Rows,
        masks: impl FnOnce(&mut Node, Rows) -> Result<[BooleanBuffer; N]>,
    ) -> Result<[BooleanBuffer; N]> {
        let count = open.count_set_bits();
        if count == rows.len || !self.can_fail && count > rows.len / 4 {
            return masks(&mut self.node, rows);
        }
        let positions = simd::positions(open);
        let narrow = rows.narrowed(&positions, |rows| masks(&mut self.node, rows))?;
        Ok(narrow.map(|mask| {
            let mut spread = BooleanBufferBuilder::new(rows.len);
            spread.append_n(rows.len, false);
            mask.set_indices().for_each(|index| spread.set_bit(positions[index] as usize, true));
            spread.finish()
        }))
    }
}

/// Three-valued AND or OR: `decisive` if any operand is, or else NULL if any is.
pub(super) fn connective(decisive: bool, operands: &mut [Guarded], rows: Rows) -> Result<Column> {
    let (mut open, mut unknown) = (BooleanBuffer::new_set(rows.len), BooleanBuffer::new_unset(rows.len));
    for operand in operands {
        let [decides, is_null] = operand.on(&open, rows, |node, rows| {
            let column = node.evaluate(rows)?;
            let (bools, valid) = (column.bools(), column.valid_rows());
            Ok([&(if decisive { bools } else { !&bools }) & &valid, !&valid])
        })?;
        (open, unknown) = (&open & &!&decides, &unknown | &is_null);
    }
    let valid = NullBuffer::new(!&(&open & &unknown));
    Ok(Column::from_bools(if decisive { !&open } else { open }, Some(valid).filter(|valid| valid.null_count() > 0)))
}

/// The rows for which AND or OR is true.
pub(super) fn test_connective(decisive: bool, operands: &mut [Guarded], rows: Rows) -> Result<BooleanBuffer> {
    let mut open = BooleanBuffer::new_set(rows.len);
    for operand in operands {
        let [passed] = operand.on(&open, rows, |node, rows| Ok([node.test(rows)?]))?;
        open = &open & &(if decisive { !&passed } else { passed });
    }
    Ok(if decisive { !&open } else { open })
}

pub(super) fn case(branches: &mut [(Node, Node)], otherwise: &mut Node, rows: Rows) -> Result<Column> {
    let mut result = Patchwork::new(rows.len);
    for (when, then) in branches {
        if result.open.is_empty() {
            break;
        }
        let chosen = rows.narrowed(&result.open, |rows| when.test(rows))?;
        let settled = result.settle(&chosen);
        if !settled.is_empty() {
            result.patch(&settled, rows.narrowed(&settled, |rows| then.evaluate(rows))?);
        }
    }
    result.finish(otherwise, rows)
}

pub(super) fn coalesce(operands: &mut [Node], rows: Rows) -> Result<Column> {
    let (last, earlier) = operands.split_last_mut().expect("COALESCE has an operand");
    let mut result = Patchwork::new(rows.len);
    for operand in earlier {
        let column = rows.narrowed(&result.open, |rows| operand.evaluate(rows))?;
        let valid = column.valid_rows();
        let settled = result.settle(&valid);
        if settled.len() == rows.len {
            return Ok(column);
        }
        result.patch(&settled, column.take(&simd::positions(&valid).into()));
    }
    result.finish(last, rows)
}

/// A column put together from pieces, each of which gives some of its rows.
struct Patchwork {
    /// The rows that have no value yet.
    open: Vec<u32>,
    pieces: Vec<Column>,
    /// Where each row's value is, in the pieces laid end to end.
    sources: Vec<u32>,
}

impl Patchwork {
    fn new(len: usize) -> Self {
        Self { open: (0..len as u32).collect(), pieces: Vec::new(), sources: vec![0; len] }
    }

    /// Takes the open rows whose bit is set.
    fn settle(&mut self, chosen: &BooleanBuffer) -> Vec<u32> {
        let settled = simd::gather(&self.open, &simd::positions(chosen));
        self.open = simd::gather(&self.open, &simd::positions(&!chosen));
        settled
    }

    fn patch(&mut self, rows: &[u32], piece: Column) {
        let first = self.pieces.iter().map(Column::len).sum::<usize>() as u32;
        let is_constant = matches!(piece, Column::Constant { .. });
        for (index, &row) in rows.iter().enumerate() {
            self.sources[row as usize] = first + if is_constant { 0 } else { index as u32 };
        }
        self.pieces.push(if is_constant { piece.slice(0, 1) } else { piece });
    }

    /// Gives the rows that are still open to `last`.
    fn finish(mut self, last: &mut Node, rows: Rows) -> Result<Column> {
        let open = std::mem::take(&mut self.open);
        let piece = rows.narrowed(&open, |rows| last.evaluate(rows))?;
        if open.len() == rows.len {
            return Ok(piece);
        }
        self.patch(&open, piece);
        Ok(Column::concat(&self.pieces)?.take(&self.sources.into()))
    }
}

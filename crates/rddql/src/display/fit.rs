//! Shares a terminal's width between the columns of a table.

/// What a column takes beside its text: a border and two spaces.
const FRAME: usize = 3;
/// Text is cut down to this before any column is left out.
const NARROWEST_TEXT: usize = 12;

/// The widths that a column can have.
#[derive(Clone, Copy)]
pub(super) struct Need {
    pub whole: usize,
    /// What must not be cut, such as a number, which would read as another.
    pub uncut: usize,
}

/// The width of each column, or `None` for those left out. They are in the middle, where an ellipsis stands for them.
pub(super) fn fit(needs: &[Need], width: usize) -> Vec<Option<usize>> {
    let capped = |column: usize, cap: usize| needs[column].whole.min(cap.max(needs[column].uncut));
    let total = |shown: &[usize], cap: usize| {
        let ellipsis = if shown.len() < needs.len() { 1 + FRAME } else { 0 };
        1 + ellipsis + shown.iter().map(|&column| capped(column, cap) + FRAME).sum::<usize>()
    };
    // Columns are taken from each end in turn.
    let from_the_ends = (0..needs.len()).map(|turn| if turn % 2 == 0 { turn / 2 } else { needs.len() - 1 - turn / 2 });
    let order = Vec::from_iter(from_the_ends);
    let count = (1..=order.len().min(width)).rfind(|&count| total(&order[..count], NARROWEST_TEXT) <= width);
    let shown = &order[..count.unwrap_or(1).min(order.len())];
    let widest = needs.iter().map(|need| need.whole).max().unwrap_or(0).min(width);
    let cap = (1..=widest).rfind(|&cap| total(shown, cap) <= width).unwrap_or(1);
    (0..needs.len()).map(|column| shown.contains(&column).then(|| capped(column, cap))).collect()
}

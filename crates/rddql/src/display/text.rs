//! Users' text, made safe to show.

use std::borrow::Cow;
use std::fmt::Write;

use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

/// The text with an escape, as JSON spells them, for each character that a terminal would obey instead of showing.
///
/// ```
/// assert_eq!(rddql::printable("a\n\x1b[2J"), r"a\n\u001b[2J");
/// ```
pub fn printable(text: &str) -> Cow<'_, str> {
    // The ranges break lines, or reverse the text that follows.
    let is_obeyed = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(is_obeyed) {
        return text.into();
    }
    let mut shown = String::new();
    for c in text.chars() {
        match c {
            '\n' | '\r' | '\t' => shown.extend(c.escape_default()),
            _ if is_obeyed(c) => _ = write!(shown, "\\u{:04x}", u32::from(c)),
            _ => shown.push(c),
        }
    }
    shown.into()
}

/// The text as the content of an HTML element or of a quoted attribute.
pub(crate) fn escape_html(text: &str) -> String {
    printable(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

/// The text, with an ellipsis for its end if it takes more than `width` cells of a terminal.
pub(crate) fn cut(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.into();
    }
    let mut taken = 0;
    let fits = |grapheme: &&str| {
        taken += grapheme.width();
        taken < width
    };
    text.graphemes(true).take_while(fits).chain(["…"]).collect()
}

/// `1,234,567`.
pub(crate) fn grouped(number: u64) -> String {
    if number < 1000 { number.to_string() } else { format!("{},{:03}", grouped(number / 1000), number % 1000) }
}

/// `1 row`, `2,000 rows`.
pub(crate) fn counted(number: usize, noun: &str) -> String {
    format!("{} {noun}{}", grouped(number as u64), if number == 1 { "" } else { "s" })
}

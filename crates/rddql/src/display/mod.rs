//! Results and errors as people read them. The shell, Rust programs and Python all show these.

mod fit;
mod preview;
mod report;
mod table;
mod text;

pub use preview::Preview;
pub use report::Report;
pub use text::printable;
pub(crate) use text::{counted, cut, escape_html, grouped};

//! Where bytes are kept.

mod remote;
mod source;
mod staged_file;
mod staged_folder;

use std::io;
use std::path::Path;

use rddql_expr::Error;
pub use remote::is_url;
pub(crate) use remote::{Remote, UNFINISHED};
pub(crate) use source::{Cursor, STDIN, Source, StoredFile};
pub use staged_file::StagedFile;
pub use staged_folder::{Draft, StagedFolder};

/// The error for something that the operating system or a server would not do to `path`.
pub(crate) fn refused(path: &Path) -> impl Fn(io::Error) -> Error {
    move |source| Error::Io { path: path.into(), source }
}

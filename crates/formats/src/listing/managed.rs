//! Table formats that record which of their Parquet files still count. Read as plain folders, they give deleted rows.

use std::path::{Path, PathBuf};

use rddql_expr::{Error, Result};

use super::tree::{children, file_name};
use crate::storage::Remote;

const LOGS: [(&str, &str); 2] = [("_delta_log", "Delta"), (".hoodie", "Hudi")];
const ICEBERG_LOG: &str = "metadata";

/// Whether a folder has the name of such a record.
pub(super) fn is_log(folder: &Path) -> bool {
    LOGS.iter().any(|(log, _)| file_name(folder) == *log) || file_name(folder) == ICEBERG_LOG
}

/// The name of the format, if a folder is such a table.
pub(super) fn managed_format(folder: &Path) -> Result<Option<&'static str>> {
    for (log, format) in LOGS {
        if has_folder(folder, log)? {
            return Ok(Some(format));
        }
    }
    let is_snapshot = |(file, _): &(PathBuf, bool)| file_name(file).contains(".metadata.json");
    let is_iceberg = has_folder(folder, ICEBERG_LOG)? && children(&folder.join(ICEBERG_LOG))?.iter().any(is_snapshot);
    Ok(is_iceberg.then_some("Iceberg"))
}

/// A request that fails is an error, since it must not pass for an answer.
fn has_folder(parent: &Path, name: &str) -> Result<bool> {
    let path = parent.join(name);
    Remote::at(&path)?.map_or_else(|| Ok(path.is_dir()), |place| place.is_folder())
}

pub(crate) fn refuse_managed_table(folder: &Path) -> Result<()> {
    managed_format(folder)?
        .map_or(Ok(()), |format| Err(Error::unsupported(format_args!("the {format} table {}", folder.display()))))
}

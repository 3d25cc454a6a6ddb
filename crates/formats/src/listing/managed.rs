//! Table formats that record which of their Parquet files still count. Read as plain folders, they give deleted rows.

use std::path::Path;

use rddql_expr::{Error, Result};

use super::tree::{children, file_name, is_folder};

const LOGS: [(&str, &str); 2] = [("_delta_log", "Delta"), (".hoodie", "Hudi")];
const ICEBERG_LOG: &str = "metadata";

/// Whether a folder has the name of such a record.
pub(super) fn is_log(folder: &Path) -> bool {
    LOGS.iter().any(|(log, _)| file_name(folder) == *log) || file_name(folder) == ICEBERG_LOG
}

/// The name of the format, if a folder is such a table.
pub(super) fn managed_format(folder: &Path) -> Option<&'static str> {
    let is_iceberg = || {
        children(&folder.join(ICEBERG_LOG))
            .is_ok_and(|all| all.iter().any(|(file, _)| file_name(file).contains(".metadata.json")))
    };
    let logged = LOGS.into_iter().find(|(log, _)| is_folder(&folder.join(log)).unwrap_or(false));
    logged.map(|(_, format)| format).or_else(|| is_iceberg().then_some("Iceberg"))
}

pub(crate) fn refuse_managed_table(folder: &Path) -> Result<()> {
    managed_format(folder)
        .map_or(Ok(()), |format| Err(Error::unsupported(format_args!("the {format} table {}", folder.display()))))
}

//! A table as another process opens it again.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use rddql_expr::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::parquet::ParquetTable;
use crate::storage::refused;
use crate::{Table, tpch_tables};

#[derive(Serialize, Deserialize)]
pub(crate) enum Recipe {
    /// The TPC-H table that has this first column, at a scale.
    Tpch(String, f64),
    Parquet(Vec<(PathBuf, Option<(u64, SystemTime)>)>),
}

impl Recipe {
    pub fn parquet<'a>(files: impl Iterator<Item = &'a Path>) -> Self {
        let file = |path: &Path| (std::path::absolute(path).unwrap_or_else(|_| path.into()), state(path).ok());
        Self::Parquet(files.map(file).collect())
    }

    pub fn to_bytes(&self) -> Option<Vec<u8>> {
        serde_json::to_vec(self).ok()
    }
}

fn state(path: &Path) -> Result<(u64, SystemTime)> {
    path.metadata().and_then(|found| Ok((found.len(), found.modified()?))).map_err(refused(path))
}

/// The table that gave this [recipe](Table::recipe), with the same splits, or an error if its files have changed.
pub fn reopen(recipe: &[u8]) -> Result<Arc<dyn Table>> {
    match serde_json::from_slice(recipe).map_err(Error::internal)? {
        Recipe::Tpch(column, scale) => {
            let found = tpch_tables(scale)?.into_iter().find(|(_, table)| table.columns()[0].0 == column);
            Ok(found.ok_or_else(|| Error::internal("an unknown TPC-H table"))?.1)
        }
        Recipe::Parquet(files) => {
            let unchanged = |(path, expected): (PathBuf, _)| match Some(state(&path)?) == expected {
                true => Ok(path),
                false => Err(Error::File { path, message: "it changed during the query".into() }),
            };
            Ok(Arc::new(ParquetTable::open(files.into_iter().map(unchanged).collect::<Result<_>>()?)?))
        }
    }
}

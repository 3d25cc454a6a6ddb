//! A table as another process opens it again.

use std::sync::Arc;

use rddql_expr::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::read::Files;
use crate::{FileTable, OneThread, Table, tpch_tables};

#[derive(Serialize, Deserialize)]
pub(crate) enum Recipe {
    /// The TPC-H table that has this first column, at a scale.
    Tpch(String, f64),
    Files(Files),
}

impl Recipe {
    pub fn to_bytes(&self) -> Option<Vec<u8>> {
        postcard::to_stdvec(self).ok()
    }
}

/// The table that gave this [recipe](Table::recipe), with the same splits, or an error if its files have changed.
pub fn reopen(recipe: &[u8]) -> Result<Arc<dyn Table>> {
    match postcard::from_bytes(recipe).map_err(Error::internal)? {
        Recipe::Tpch(column, scale) => {
            let found = tpch_tables(scale)?.into_iter().find(|(_, table)| table.columns()[0].0 == column);
            Ok(found.ok_or_else(|| Error::internal("an unknown TPC-H table"))?.1)
        }
        Recipe::Files(files) => Ok(Arc::new(FileTable::of(files, &OneThread)?)),
    }
}

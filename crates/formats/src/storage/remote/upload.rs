//! Writes an object. S3 shows none of it until all of it has arrived.

use std::io;

use object_store::buffered::BufWriter;
use rddql_expr::Result;
use tokio::io::AsyncWriteExt;

use super::Remote;
use super::client::wait;
use super::failure::explained;

/// An object has at most 10,000 parts, so this limits its size.
const PART_BYTES: usize = 10 << 20;
const PARTS_AT_ONCE: usize = 3;

/// Dropping it withdraws the parts that were sent.
pub(crate) struct Upload(Box<BufWriter>);

impl Upload {
    pub fn to(object: Remote) -> Result<Self> {
        let Remote { store, key, .. } = object.writable()?;
        Ok(Self(Box::new(BufWriter::with_capacity(store, key, PART_BYTES).with_max_concurrency(PARTS_AT_ONCE))))
    }

    pub fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        bytes.chunks(PART_BYTES).try_for_each(|bytes| wait(self.0.write_all(bytes))).map_err(shortened)
    }

    pub fn finish(&mut self) -> io::Result<()> {
        wait(self.0.shutdown()).map_err(shortened)
    }
}

fn shortened(error: io::Error) -> io::Error {
    error.downcast().map_or_else(|other| other, explained)
}

impl Drop for Upload {
    fn drop(&mut self) {
        _ = wait(self.0.abort());
    }
}

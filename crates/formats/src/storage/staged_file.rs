//! A file that appears whole or not at all: it is written under a hidden name, and renamed at the end.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rddql_expr::Result;
use tempfile::NamedTempFile;

use super::refused;
use super::remote::{Remote, Upload, is_url};

pub(super) const STAGING_PREFIX: &str = ".rddql-";

/// A file that is being written. Dropping it leaves what was there before.
pub struct StagedFile {
    path: PathBuf,
    sink: Sink,
}

enum Sink {
    Beside {
        draft: NamedTempFile,
        target: PathBuf,
    },
    /// A pipe or a device, which a rename would destroy, or a file in a folder that is itself staged.
    Direct(File),
    Remote(Upload),
}

impl StagedFile {
    /// Begins a file that will take the place of any at `path`.
    pub fn create(path: &Path) -> Result<Self> {
        if let Some(object) = Remote::at(path)? {
            return Ok(Self { path: object.path(), sink: Sink::Remote(Upload::to(object)?) });
        }
        let sink = || match fs::metadata(path).ok() {
            Some(existing) if !existing.is_file() => File::options().write(true).open(path).map(Sink::Direct),
            Some(existing) => {
                // A rename asks only the folder for permission.
                File::options().write(true).open(path)?;
                let target = fs::canonicalize(path)?;
                let draft = draft_in(target.parent().unwrap_or(&target), 0o600)?;
                draft.as_file().set_permissions(existing.permissions())?;
                Ok(Sink::Beside { draft, target })
            }
            None => {
                let target = std::path::absolute(path)?;
                let folder = target.parent().unwrap_or(&target);
                if !folder.try_exists()? {
                    return Err(io::Error::new(io::ErrorKind::NotFound, "its folder does not exist"));
                }
                Ok(Sink::Beside { draft: draft_in(folder, 0o666)?, target })
            }
        };
        Ok(Self { path: path.into(), sink: sink().map_err(refused(path))? })
    }

    /// Begins a file with a new name in the staging area of a [`StagedFolder`](super::StagedFolder).
    pub(crate) fn within(staging: &Path) -> Result<Self> {
        if is_url(staging) {
            return Self::create(&staging.join(unique_name()));
        }
        let (file, path) = draft_in(staging, 0o666).and_then(|draft| Ok(draft.keep()?)).map_err(refused(staging))?;
        Ok(Self { path, sink: Sink::Direct(file) })
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        let written = match &mut self.sink {
            Sink::Beside { draft, .. } => draft.as_file_mut().write_all(bytes),
            Sink::Direct(file) => file.write_all(bytes),
            Sink::Remote(upload) => upload.write(bytes),
        };
        written.map_err(refused(&self.path))
    }

    /// Makes the file appear, and gives its path.
    pub fn commit(self) -> Result<PathBuf> {
        let committed = match self.sink {
            Sink::Beside { draft, target } => {
                // The old rows must not be gone before the new ones would outlast a power cut.
                let synced = if target.exists() { draft.as_file().sync_data() } else { Ok(()) };
                synced.and_then(|()| Ok(draft.persist(target).map(drop)?))
            }
            Sink::Direct(_) => Ok(()),
            Sink::Remote(mut upload) => upload.finish(),
        };
        committed.map_err(refused(&self.path))?;
        Ok(self.path)
    }
}

/// A name that no other process picks.
pub(super) fn unique_name() -> String {
    format!("{:016x}", fastrand::u64(..) ^ u64::from(std::process::id()))
}

fn draft_in(folder: &Path, mode: u32) -> io::Result<NamedTempFile> {
    tempfile::Builder::new().prefix(STAGING_PREFIX).permissions(Permissions::from_mode(mode)).tempfile_in(folder)
}

//! A HAR file that is valid after each entry, so that a recorder which is killed leaves all that it had finished.

use std::fs::{File, OpenOptions};
use std::io::{self, Seek, SeekFrom, Write};
use std::path::Path;

use serde_json::Value;

const START: &str = concat!(
    r#"{"log": {"version": "1.2", "creator": {"name": "mockvisor", "version": ""#,
    env!("CARGO_PKG_VERSION"),
    r#""}, "entries": ["#
);
const END: &str = "\n]}}\n";

pub(super) struct HarFile {
    file: File,
    /// The offset at which the next entry goes. It overwrites [`END`], which is then written again.
    end_of_entries: u64,
    entries: usize,
    lost: usize,
}

impl HarFile {
    pub fn create(path: &Path) -> io::Result<Self> {
        if path
            .metadata()
            .is_ok_and(|existing| existing.len() > 0 || !existing.is_file())
        {
            return Err(io::Error::other(
                "it already exists. Remove it, or choose another name",
            ));
        }
        if let Some(folder) = path.parent() {
            std::fs::create_dir_all(folder)?;
        }
        let mut har = Self {
            file: OpenOptions::new()
                .write(true)
                .create(true)
                .truncate(false)
                .open(path)?,
            end_of_entries: 0,
            entries: 0,
            lost: 0,
        };
        har.extend(START.into())?;
        Ok(har)
    }

    pub fn append(&mut self, entry: &Value) -> io::Result<()> {
        let mut bytes = Vec::from(if self.entries == 0 { "\n" } else { ",\n" });
        serde_json::to_writer(&mut bytes, entry)?;
        if let Err(error) = self.extend(bytes) {
            self.lost += 1;
            // Close the list again after the last whole entry. `END` was there before, so even a full disk has room.
            self.extend(Vec::new())?;
            self.file.set_len(self.end_of_entries + END.len() as u64)?;
            return Err(error);
        }
        self.entries += 1;
        Ok(())
    }

    /// The number of entries, unless some were lost.
    pub fn finish(&mut self) -> io::Result<usize> {
        self.file.sync_all()?;
        match self.lost {
            0 => Ok(self.entries),
            lost => Err(io::Error::other(format!(
                "{lost} exchanges could not be written"
            ))),
        }
    }

    fn extend(&mut self, mut bytes: Vec<u8>) -> io::Result<()> {
        let added = bytes.len() as u64;
        bytes.extend(END.as_bytes());
        self.file.seek(SeekFrom::Start(self.end_of_entries))?;
        self.file.write_all(&bytes)?;
        self.end_of_entries += added;
        Ok(())
    }
}

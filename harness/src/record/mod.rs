//! Writes what passes through a [proxy](crate::proxy) as HAR.
//!
//! Each exchange becomes an [`entry`], however it ends. [`secrets`] keeps credentials out of it, and [`har_file`] keeps
//! the file valid between entries.

mod entry;
mod har_file;
mod secrets;

use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex};

use self::har_file::HarFile;
use crate::lock::locked;
use crate::proxy::{Capture, Ending, Proxy, Upstream, Watcher};

/// A running proxy that records.
pub struct Recorder {
    proxy: Proxy,
    writer: Arc<Writer>,
}

struct Writer {
    file: Mutex<HarFile>,
    warn: fn(&str),
}

impl Watcher for Writer {
    fn ended(&self, capture: &Capture) {
        if let Ending::Unreachable(cause) = &capture.ending {
            (self.warn)(cause);
        }
        // An entry takes several times its bodies' size to make, so only one is made at a time.
        let mut file = locked(&self.file);
        let (entry, warnings) = entry::of(capture);
        for warning in warnings {
            (self.warn)(&warning);
        }
        if let Err(error) = file.append(&entry) {
            (self.warn)(&format!("an exchange could not be written: {error}"));
        }
    }
}

impl Recorder {
    /// Listens on loopback, at a free port if `port` is 0. `path` must not exist, or be empty.
    pub async fn start(
        upstream: Upstream,
        port: u16,
        path: &Path,
        warn: fn(&str),
    ) -> io::Result<Self> {
        let listener = Proxy::listen(port, &upstream).await?;
        let file = HarFile::create(path)
            .map_err(|error| io::Error::other(format!("{}: {error}", path.display())))?;
        let writer = Arc::new(Writer {
            file: Mutex::new(file),
            warn,
        });
        Ok(Self {
            proxy: Proxy::start(listener, upstream, writer.clone())?,
            writer,
        })
    }

    /// What to give a client as its base URL.
    pub fn base_url(&self) -> String {
        self.proxy.base_url()
    }

    /// Ends the exchanges that are under way, writes what they have so far, and gives the number of all.
    pub async fn finish(self) -> io::Result<usize> {
        self.proxy.stop().await?;
        locked(&self.writer.file).finish()
    }
}

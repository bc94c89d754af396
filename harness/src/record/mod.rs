//! A proxy that passes requests to one upstream and writes what it sees as HAR.
//!
//! [`proxy`] carries the bytes, and tells each exchange's [`capture`] of them. A capture becomes an [`entry`] when
//! it is dropped, so an exchange is written however it ends. [`secrets`] keeps credentials out of it, and
//! [`har_file`] keeps the file valid between entries. [`upstream`] is the only code that leaves the machine.

mod capture;
mod deltas;
mod entry;
mod har_file;
mod proxy;
mod secrets;
mod upstream;

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::net::TcpListener;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use self::capture::Memory;
use self::har_file::HarFile;
pub use self::upstream::Upstream;

/// A running proxy.
pub struct Recorder {
    address: SocketAddr,
    shared: Arc<Shared>,
    stop: oneshot::Sender<()>,
    serving: JoinHandle<()>,
}

struct Shared {
    upstream: Upstream,
    file: Mutex<HarFile>,
    memory: Arc<Memory>,
    warn: fn(&str),
}

impl Shared {
    fn file(&self) -> MutexGuard<'_, HarFile> {
        self.file.lock().unwrap_or_else(PoisonError::into_inner)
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
        let explain =
            |what: String| move |error: io::Error| io::Error::other(format!("{what}: {error}"));
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
        let listener = listener.map_err(explain(format!("cannot listen on port {port}")))?;
        let address = listener.local_addr()?;
        if upstream.is_at(address) {
            return Err(io::Error::other(
                "the upstream is the proxy's own address. Choose another port",
            ));
        }
        let file = HarFile::create(path).map_err(explain(path.display().to_string()))?;
        let shared = Arc::new(Shared {
            upstream,
            file: Mutex::new(file),
            memory: Arc::default(),
            warn,
        });
        let (stop, stopped) = oneshot::channel();
        Ok(Self {
            address,
            serving: tokio::spawn(proxy::serve(listener, shared.clone(), stopped)),
            shared,
            stop,
        })
    }

    /// What to give a client as its base URL.
    pub fn base_url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Ends the exchanges that are under way, writes what they have so far, and gives the number of all.
    pub async fn finish(self) -> io::Result<usize> {
        drop(self.stop);
        self.serving.await?;
        self.shared.file().finish()
    }
}

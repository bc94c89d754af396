//! Stands between a gateway and the fake, to see when the gateway closes a connection. It changes no byte.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Notify, watch};
use tokio::task::JoinSet;

/// Stops when dropped.
pub(super) struct Relay {
    address: SocketAddr,
    /// The connection that last carried a request, while it is open. Notifying it closes it.
    latest: watch::Sender<Option<Arc<Notify>>>,
    _accepting: JoinSet<()>,
}

impl Relay {
    pub async fn start(port: u16, fake_url: &str) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
        let address = listener.local_addr()?;
        let fake = fake_url.trim_start_matches("http://").to_owned();
        let latest = watch::Sender::new(None);
        let shared = latest.clone();
        let mut accepting = JoinSet::new();
        accepting.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((gateway, _)) = listener.accept().await {
                connections.spawn(relay(gateway, fake.clone(), shared.clone()));
                while connections.try_join_next().is_some() {}
            }
        });
        Ok(Self {
            address,
            latest,
            _accepting: accepting,
        })
    }

    pub fn base_url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Whether the connection of the last request closes in time. If not, it is closed here, to free the gateway.
    pub async fn closes_within(&self, time: Duration) -> bool {
        let mut latest = self.latest.subscribe();
        let _ = tokio::time::timeout(time, latest.wait_for(Option::is_none)).await;
        let open = self.latest.borrow().clone();
        if let Some(connection) = &open {
            connection.notify_one();
        }
        open.is_none()
    }
}

async fn relay(
    mut gateway: TcpStream,
    fake: String,
    latest: watch::Sender<Option<Arc<Notify>>>,
) -> io::Result<()> {
    let mut fake = TcpStream::connect(fake).await?;
    gateway.set_nodelay(true)?;
    fake.set_nodelay(true)?;
    let own = Arc::new(Notify::new());
    let (mut from_gateway, mut to_gateway) = gateway.split();
    let (mut from_fake, mut to_fake) = fake.split();
    let requests = async {
        let mut buffer = vec![0; 64 * 1024];
        while let length @ 1.. = from_gateway.read(&mut buffer).await? {
            latest.send_replace(Some(own.clone()));
            to_fake.write_all(&buffer[..length]).await?;
        }
        // The fake decides what a half-closed connection means.
        to_fake.shutdown().await?;
        std::future::pending().await
    };
    let outcome: io::Result<u64> = tokio::select! {
        outcome = requests => outcome,
        outcome = tokio::io::copy(&mut from_fake, &mut to_gateway) => outcome,
        () = own.notified() => Ok(0),
    };
    latest.send_modify(|latest| {
        latest.take_if(|connection| Arc::ptr_eq(connection, &own));
    });
    if outcome.is_err() {
        // A reset is passed on as one.
        gateway.set_zero_linger()?;
    }
    Ok(())
}

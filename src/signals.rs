//! Waiting to be told to stop.

use std::io;

/// Resolves to the number of the first signal that asks us to stop. It listens from this call on.
#[cfg(unix)]
pub fn stop_request() -> io::Result<impl Future<Output = i32>> {
    use tokio::signal::unix::{SignalKind, signal};

    let [interrupt, terminate, hangup] =
        [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()];
    let mut streams = (signal(interrupt)?, signal(terminate)?, signal(hangup)?);
    Ok(async move {
        let kind = tokio::select! {
            _ = streams.0.recv() => interrupt,
            _ = streams.1.recv() => terminate,
            _ = streams.2.recv() => hangup,
        };
        kind.as_raw_value()
    })
}

#[cfg(not(unix))]
pub fn stop_request() -> io::Result<impl Future<Output = i32>> {
    const SIGINT: i32 = 2;
    Ok(async { tokio::signal::ctrl_c().await.map_or(0, |()| SIGINT) })
}

//! Accepts connections and serves HTTP/1.1 on each. We hold the socket ourselves, since a scripted
//! reset needs it.

use std::convert::Infallible;
use std::error::Error;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use mockvisor_script::step::Break;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::task::JoinSet;

use super::body::Broken;
use super::{Shared, api, control};
use crate::limits::STALL_TIMEOUT;

pub(super) fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    // A test suite may open thousands of connections at once.
    const BACKLOG: u32 = 16_384;
    let socket = if address.is_ipv4() {
        TcpSocket::new_v4()
    } else {
        TcpSocket::new_v6()
    }?;
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// Runs until it is aborted, which ends every connection too.
pub(super) async fn serve(listener: TcpListener, shared: Arc<Shared>) {
    let control = TowerToHyperService::new(control::router(shared.clone()));
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            accepted = listener.accept() => match accepted {
                Ok((socket, _)) => _ = connections.spawn(connection(socket, shared.clone(), control.clone())),
                // Most likely out of file descriptors. Some will be free again soon.
                Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
            },
            Some(_) = connections.join_next() => {}
        }
    }
}

async fn connection(
    mut socket: TcpStream,
    shared: Arc<Shared>,
    control: TowerToHyperService<Router>,
) {
    // Without this, a stream's small writes wait on each other's acknowledgements.
    let _ = socket.set_nodelay(true);
    // Frees the connection of a peer that has stopped reading.
    #[cfg(target_os = "linux")]
    let _ = socket2::SockRef::from(&socket).set_tcp_user_timeout(Some(STALL_TIMEOUT));

    let service = service_fn(|request: hyper::Request<_>| async {
        if request.uri().path().starts_with("/_mock") {
            Box::pin(control.call(request)).await
        } else {
            Ok::<_, Infallible>(api::handle(&shared, request).await)
        }
    });
    let mut http = http1::Builder::new();
    // One plain write is cheaper than a vectored one, for answers of the usual size.
    http.writev(false)
        .timer(TokioTimer::new())
        .header_read_timeout(STALL_TIMEOUT);
    if let Err(error) = http
        .serve_connection(TokioIo::new(&mut socket), service)
        .await
    {
        let mut causes = std::iter::successors(error.source(), |cause| (*cause).source());
        if causes.any(|cause| matches!(cause.downcast_ref(), Some(Broken(Break::Reset)))) {
            let _ = socket.set_zero_linger();
        }
    }
}

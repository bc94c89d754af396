//! Signals: being told to stop, and passing that on to a program.

use std::io;

use tokio::process::Command;

/// Resolves to the number of the first signal that asks us to stop. It listens from this call on.
#[cfg(unix)]
pub fn stop_request() -> io::Result<impl Future<Output = i32>> {
    use tokio::signal::unix::{SignalKind, signal};

    let [interrupt, terminate, hangup] = [
        SignalKind::interrupt(),
        SignalKind::terminate(),
        SignalKind::hangup(),
    ];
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

/// The error of a command that was told to stop, with the signal's number.
#[derive(Debug, thiserror::Error)]
#[error("stopped by signal {0}")]
pub struct Stopped(pub i32);

/// The exit code by which shells tell of a death by signal.
pub fn exit_code(signal: i32) -> u8 {
    u8::try_from(128 + signal).unwrap_or(u8::MAX)
}

/// Runs a program to its end, passing on the signals that we are sent, and gives its exit code.
#[cfg(unix)]
pub async fn run_forwarding(command: &mut Command) -> io::Result<u8> {
    use std::os::unix::process::ExitStatusExt;

    use nix::sys::signal::{Signal, kill};
    use nix::unistd::Pid;
    use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
    use signal_hook::iterator::SignalsInfo;
    use signal_hook::iterator::exfiltrator::WithOrigin;

    let mut signals =
        SignalsInfo::<WithOrigin>::new([SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2])?;
    let mut child = command.spawn()?;
    let (pid, listening) = (
        child.id().map(|id| Pid::from_raw(id.cast_signed())),
        signals.handle(),
    );
    std::thread::spawn(move || {
        // What the terminal sends has no sender, and has reached the program already.
        for origin in signals.forever().filter(|origin| origin.process.is_some()) {
            pid.inspect(|pid| _ = kill(*pid, Signal::try_from(origin.signal).ok()));
        }
    });
    let status = child.wait().await?;
    listening.close();
    Ok(status
        .signal()
        .map_or_else(|| status.code().map_or(1, |code| code as u8), exit_code))
}

#[cfg(not(unix))]
pub async fn run_forwarding(command: &mut Command) -> io::Result<u8> {
    Ok(command
        .status()
        .await?
        .code()
        .and_then(|code| u8::try_from(code).ok())
        .unwrap_or(1))
}

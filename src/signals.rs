//! Signals: being told to stop, and passing that on to a program.

use std::io;

use mockvisor_harness::internal::explore::shell_exit_code;
use tokio::process::Command;

/// Leaves out the signals that were ignored when we started, as SIGHUP is under `nohup`. With no handler of ours
/// they stay ignored, in our children too. Only Linux tells which those are without unsafe code.
#[cfg(unix)]
fn heeded(signals: &[i32]) -> Vec<i32> {
    use std::sync::LazyLock;

    static IGNORED: LazyLock<u64> = LazyLock::new(|| {
        let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
        let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
        mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok())
            .unwrap_or(0)
    });
    let is_heeded = |signal: &i32| *IGNORED & (1 << (signal - 1)) == 0;
    signals.iter().copied().filter(is_heeded).collect()
}

/// Resolves to the number of the first signal that asks us to stop. It listens from this call on.
#[cfg(unix)]
pub fn stop_request() -> io::Result<impl Future<Output = i32>> {
    use std::task::Poll;

    use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
    use tokio::signal::unix::{SignalKind, signal};

    let mut streams = Vec::new();
    for number in heeded(&[SIGINT, SIGTERM, SIGHUP]) {
        streams.push((number, signal(SignalKind::from_raw(number))?));
    }
    Ok(std::future::poll_fn(move |context| {
        for (number, stream) in &mut streams {
            if stream.poll_recv(context).is_ready() {
                return Poll::Ready(*number);
            }
        }
        Poll::Pending
    }))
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
/// If we are killed, so is the program.
#[cfg(unix)]
pub async fn run_forwarding(command: &mut Command) -> io::Result<u8> {
    use mockvisor_harness::internal::child::Lifeline;
    use nix::sys::signal::{Signal, kill, killpg};
    use nix::unistd::Pid;
    use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
    use signal_hook::iterator::SignalsInfo;
    use signal_hook::iterator::exfiltrator::WithOrigin;

    let forwarded = heeded(&[SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2]);
    let mut signals = SignalsInfo::<WithOrigin>::new(forwarded)?;
    // Only our own process group may use a terminal. Without one, a group lets us reach the program's children too.
    let has_own_group = std::fs::File::open("/dev/tty").is_err();
    if has_own_group {
        command.process_group(0);
    }
    let mut child = command.kill_on_drop(true).spawn()?;
    let _lifeline = if has_own_group {
        Lifeline::for_group(&child)?
    } else {
        Lifeline::for_process(&child)?
    };
    let pid = child.id().map(|id| Pid::from_raw(id.cast_signed()));
    let listening = signals.handle();
    std::thread::spawn(move || {
        // What the terminal sends has no sender, and has reached the program already.
        for origin in signals.forever().filter(|origin| origin.process.is_some()) {
            let signal = Signal::try_from(origin.signal).ok();
            let asks_to_stop = ![SIGUSR1, SIGUSR2].contains(&origin.signal);
            match pid {
                Some(pid) if has_own_group && asks_to_stop => _ = killpg(pid, signal),
                Some(pid) => _ = kill(pid, signal),
                None => {}
            }
        }
    });
    let status = child.wait().await?;
    listening.close();
    Ok(shell_exit_code(status))
}

#[cfg(not(unix))]
pub async fn run_forwarding(command: &mut Command) -> io::Result<u8> {
    Ok(shell_exit_code(command.status().await?))
}

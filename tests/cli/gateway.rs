use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

use crate::support::{Folder, Outcome};

/// Runs a case through a gateway that replaces one text with another of the same length, in both directions.
fn through_gateway(from: &'static str, to: &'static str) -> Outcome {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    // Another test may take the port between our finding it and the fake's binding it.
    let port = || {
        TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap()
            .port()
    };
    let (tell_port, told) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        let mut upstream_port = 0;
        for client in listener.incoming() {
            upstream_port = told.try_iter().last().unwrap_or(upstream_port);
            let mut client = BufReader::new(client.unwrap());
            let mut request = String::new();
            while !request.ends_with("\r\n\r\n") && client.read_line(&mut request).unwrap() > 0 {}
            let length = request
                .lines()
                .find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
            client
                .by_ref()
                .take(length.unwrap_or(0))
                .read_to_string(&mut request)
                .unwrap();
            let mut upstream = TcpStream::connect(("127.0.0.1", upstream_port)).unwrap();
            upstream
                .write_all(
                    request
                        .replacen("HTTP/1.1", "HTTP/1.0", 1)
                        .replace(from, to)
                        .as_bytes(),
                )
                .unwrap();
            let response = std::io::read_to_string(upstream).unwrap();
            client
                .get_mut()
                .write_all(response.replace(from, to).as_bytes())
                .unwrap();
        }
    });
    let mut attempts = std::iter::repeat_with(|| {
        let port = port();
        tell_port.send(port).unwrap();
        Folder::new().run(&format!(
            "run advisor-plain --gateway http://{address} --port {port}"
        ))
    });
    attempts
        .find(|outcome| !outcome.text.contains("cannot listen"))
        .unwrap()
}

#[test]
fn a_faithful_gateway_passes() {
    through_gateway("nothing like this", "nothing like that").expect(0, &["gateway", ": 2 pass"]);
}

#[test]
fn a_gateway_is_judged_on_the_way_in() {
    through_gateway("anthropic-beta", "x-dropped-beta").expect(1, &["advisor-beta-sent"]);
    through_gateway("claude-opus-4-8", "proxy/opus-4-8x")
        .expect(1, &["advisor-tool-sent", "tools.0.model"]);
}

#[test]
fn a_gateway_is_judged_on_the_way_out() {
    through_gateway(r#""iterations""#, r#""iterationz""#)
        .expect(1, &["usage-reported", "usage.0.iterations"]);
}

#[test]
fn a_gateway_that_forwards_elsewhere_stops_the_run() {
    let folder = Folder::new();
    let elsewhere = folder.serve("");
    folder
        .run(&format!(
            "run --gateway http://{} --port 0",
            elsewhere.address
        ))
        .expect(2, &["did not reach the fake"]);
    assert_eq!(
        elsewhere.transcript("default")["exchanges"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
}

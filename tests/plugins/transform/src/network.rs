//! Reaching a server through `wasi:http` and through `net`.

use serde_json::{Value, json};
use tailrace_sdk::net::{self, Connection, NetError};
use wasip2::http::outgoing_handler::handle;
use wasip2::http::types::{ErrorCode, Fields, OutgoingRequest, Scheme};

/// What came of the request, and then of each redirect, which this follows by itself.
pub fn get(url: &str) -> Vec<Value> {
    let (scheme, rest) = url.split_once("://").unwrap();
    let (authority, path) = rest.split_at(rest.find('/').unwrap());
    let request = OutgoingRequest::new(Fields::new());
    request.set_scheme(Some(&if scheme == "https" { Scheme::Https } else { Scheme::Http })).unwrap();
    request.set_authority(Some(authority)).unwrap();
    request.set_path_with_query(Some(path)).unwrap();
    let answer = handle(request, None).and_then(|pending| {
        pending.subscribe().block();
        pending.get().unwrap().unwrap()
    });
    match answer {
        Ok(response) => {
            let mut outcomes = vec![json!(response.status())];
            if let Some(location) = response.headers().get("location").pop() {
                outcomes.extend(get(&String::from_utf8_lossy(&location)));
            }
            outcomes
        }
        Err(ErrorCode::HttpRequestDenied) => vec![json!("denied")],
        Err(_) => vec![Value::Null],
    }
}

fn connect(place: &str, tls: bool) -> Result<Connection, NetError> {
    let (host, port) = place.rsplit_once(':').unwrap();
    net::connect(host, port.parse().unwrap(), tls)
}

pub fn report(error: NetError) -> Value {
    json!({"lasting": error.lasting()})
}

/// The last line of the server's answer. `manner` is `plain`, `tls` or `start-tls`.
pub fn talk(place: &str, manner: &str) -> Result<String, NetError> {
    const LIMIT: u32 = 7;
    let connection = connect(place, manner == "tls")?;
    if manner == "start-tls" {
        connection.write(b"STARTTLS")?;
        connection.read(1)?;
        connection.start_tls(net::TlsCheck::IssuerAndName)?;
    }
    connection.write(b"GET / HTTP/1.1\r\n\r\n")?;
    let mut answer = Vec::new();
    loop {
        let piece = connection.read(LIMIT)?;
        assert!(piece.len() <= LIMIT as usize, "it was given more than it asked for");
        if piece.is_empty() {
            return Ok(String::from_utf8_lossy(&answer).lines().last().unwrap_or_default().into());
        }
        answer.extend(piece);
    }
}

/// Keeps opening connections, after one that it has closed, and panics where the host does not trap first.
pub fn crowd(place: &str) -> Value {
    drop(connect(place, false));
    let mut open = Vec::new();
    while open.len() < 100 {
        open.push(connect(place, false).unwrap());
        println!("holds {} connections", open.len());
    }
    json!(open.len())
}

//! The `[http]` section.

use std::net::SocketAddr;

use super::section::{Item, Located};
use crate::error::Result;

/// The address to listen on. It takes no names but `localhost`, so that a start never waits for a lookup.
pub(super) fn listen(http: &Item) -> Result<Located<SocketAddr>> {
    let listen = http.section(&["listen"])?.required("listen")?;
    let address = listen.raw().is_str().then(|| listen.string()).transpose()?.unwrap_or_default();
    let address = address.trim().to_lowercase().replace("localhost:", "127.0.0.1:").parse().map_err(|_| {
        listen.fault(
            "must be an IP address and a port, such as \"127.0.0.1:9464\" for this machine alone, or \"0.0.0.0:9464\" \
             for every network",
        )
    })?;
    Ok(listen.locate(address))
}

//! Lists the sessions of a relay.

use std::collections::BTreeMap;

use tracebridge_core::{ReadContext, Result, Url};

use super::{
    socket::Socket,
    wire::{Session, Wire},
};

/// A line for each session, as Babeltrace prints it. None if `url` names a session.
pub(in crate::ctf) fn list(url: &Url, context: &ReadContext) -> Option<Result<Vec<String>>> {
    url.path.is_empty().then(|| {
        let mut named = BTreeMap::<_, Session>::new();
        for session in Wire::connect(Socket::connect(url, context)?, context.limits)?.sessions()? {
            let add = |sum: &mut Session| {
                sum.streams = sum.streams.saturating_add(session.streams);
                sum.clients = sum.clients.max(session.clients);
            };
            named.entry((session.host.clone(), session.name.clone())).and_modify(add).or_insert(session);
        }
        let line = |Session { timer, clients, streams, host, name, is_ctf2, .. }| {
            let version = if is_ctf2 { "2" } else { "1.8" };
            format!(
                "{}/host/{host}/{name} (timer = {timer}, {streams} stream(s), {clients} client(s) connected, CTF {version})",
                address(url)
            )
        };
        Ok(named.into_values().map(line).collect())
    })
}

/// The URL of the relay itself.
pub(super) fn address(url: &Url) -> String {
    let host = if url.host.contains(':') { format!("[{}]", url.host) } else { url.host.clone() };
    format!("{}://{host}{}", url.scheme, url.port.map(|port| format!(":{port}")).unwrap_or_default())
}

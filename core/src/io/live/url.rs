//! Inputs on the network: `SCHEME://HOST:PORT/PATH`.

use std::{
    io,
    net::{SocketAddr, TcpStream, ToSocketAddrs},
    path::Path,
    time::Duration,
};

use socket2::{SockRef, TcpKeepalive};

use crate::{
    diagnostics::{Error, Result},
    format::ReadContext,
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const RETRY_AFTER: Duration = Duration::from_millis(200);
/// A peer that has lost power says nothing. Probes after this much silence find that out.
const PROBE_AFTER: Duration = Duration::from_secs(20);

/// Whether `path` names an input on the network, and no file.
pub fn is_url(path: &Path) -> bool {
    Url::parse(path).is_some()
}

/// The parts of a URL.
#[derive(Clone, Debug, PartialEq, Eq)]
#[doc(hidden)]
pub struct Url {
    pub scheme: String,
    /// Empty for loopback.
    pub host: String,
    pub port: Option<u16>,
    /// Without the slash before it.
    pub path: String,
}

impl Url {
    /// None unless `path` starts with a scheme, and no file has that name.
    pub(crate) fn parse(path: &Path) -> Option<Result<Self>> {
        let (scheme, rest) = path.to_str()?.split_once("://")?;
        let is_scheme = scheme.len() > 1 && scheme.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'-');
        (is_scheme && !path.exists()).then(|| Self::from_parts(scheme, rest).map_err(|it| it.in_file(path)))
    }

    fn from_parts(scheme: &str, rest: &str) -> Result<Self> {
        let (address, path) = rest.split_once('/').unwrap_or((rest, ""));
        let (host, port) = match address.rsplit_once(':').filter(|_| !address.ends_with(']')) {
            Some((host, port)) => {
                let wrong =
                    || Error::usage(format!("`{port}` is no port")).remedy("give a number from 1 to 65535");
                (host, Some(port.parse().ok().filter(|&port| port != 0).ok_or_else(wrong)?))
            }
            None => (address, None),
        };
        let host = host.trim_start_matches('[').trim_end_matches(']').to_owned();
        Ok(Self { scheme: scheme.to_ascii_lowercase(), host, port, path: path.to_owned() })
    }

    pub(super) fn addresses(&self, usual_port: Option<u16>) -> Result<Vec<SocketAddr>> {
        let port = self.port.or(usual_port).ok_or_else(|| {
            Error::usage("the URL has no port")
                .remedy(format!("write it like {}://localhost:9000", self.scheme))
        })?;
        let host = if self.host.is_empty() { "127.0.0.1" } else { &self.host };
        let found = (host, port).to_socket_addrs();
        Ok(found.map_err(|error| Error::from(error).remedy("check the name of the host"))?.collect())
    }

    /// Connects by TCP. When following, it tries until somebody listens, or else until the stop.
    pub fn connect(&self, usual_port: Option<u16>, context: &ReadContext) -> Result<TcpStream> {
        let addresses = self.addresses(usual_port)?;
        let mut failure = io::Error::from(io::ErrorKind::AddrNotAvailable);
        loop {
            for address in &addresses {
                match TcpStream::connect_timeout(address, context.timeout.unwrap_or(CONNECT_TIMEOUT)) {
                    Ok(stream) => return Ok(keep_alive(stream)?),
                    Err(error) => failure = error,
                }
            }
            if !context.follow || context.stopper.is_stopped() {
                let remedy = if context.follow {
                    "nobody answered in time"
                } else {
                    "start the other side first, or wait for it with --follow"
                };
                return Err(Error::from(failure).remedy(remedy));
            }
            std::thread::sleep(RETRY_AFTER);
        }
    }
}

pub(super) fn keep_alive(stream: TcpStream) -> io::Result<TcpStream> {
    let probes = TcpKeepalive::new().with_time(PROBE_AFTER);
    #[cfg(any(target_os = "linux", target_os = "macos", windows))]
    let probes = probes.with_interval(PROBE_AFTER / 4);
    SockRef::from(&stream).set_tcp_keepalive(&probes)?;
    stream.set_nodelay(true).map(|()| stream)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn urls_come_apart() {
        let cases = [
            ("tcp-listen://:9000", ("tcp-listen", "", Some(9000), "")),
            ("NET://relay/host/a/b", ("net", "relay", None, "host/a/b")),
            ("tcp://[::1]:80", ("tcp", "::1", Some(80), "")),
            ("net://[::1]/x", ("net", "::1", None, "x")),
        ];
        for (text, wanted) in cases {
            let url = Url::parse(Path::new(text)).unwrap().unwrap();
            assert_eq!((&url.scheme[..], &url.host[..], url.port, &url.path[..]), wanted);
        }
        assert!(Url::parse(Path::new("tcp://a:70000")).unwrap().is_err());
        assert!(!is_url(Path::new("runs/a://b")));
    }
}

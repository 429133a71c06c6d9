//! The connection to a relay, which always owes us an answer when we read.

use std::{
    io::{self, BufReader, Read, Write},
    net::TcpStream,
    time::{Duration, Instant},
};

use tracebridge_core::{ReadContext, Result, Stopper, Url};

const USUAL_PORT: u16 = 5344;
const USUAL_TIMEOUT: Duration = Duration::from_secs(15);
/// How often a wait looks whether it is to stop.
const STOP_PAUSE: Duration = Duration::from_millis(100);

pub(super) struct Socket {
    stream: BufReader<TcpStream>,
    timeout: Duration,
    stopper: Stopper,
}

impl Socket {
    pub(super) fn connect(url: &Url, context: &ReadContext) -> Result<Self> {
        let stream = url.connect(Some(USUAL_PORT), context)?;
        let timeout = context.timeout.unwrap_or(USUAL_TIMEOUT);
        stream.set_read_timeout(Some(STOP_PAUSE))?;
        stream.set_write_timeout(Some(timeout))?;
        Ok(Self { stream: BufReader::new(stream), timeout, stopper: context.stopper.clone() })
    }
}

fn closed() -> io::Error {
    io::Error::new(
        io::ErrorKind::ConnectionAborted,
        "the relay closed the connection before the session ended",
    )
}

/// Whether a peer that has gone shows as an end, a reset or a broken pipe is a matter of timing.
fn name_cause(error: io::Error) -> io::Error {
    if matches!(error.kind(), io::ErrorKind::ConnectionReset | io::ErrorKind::BrokenPipe) {
        closed()
    } else {
        error
    }
}

impl Read for Socket {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let start = Instant::now();
        while start.elapsed() < self.timeout && !self.stopper.is_overdue() {
            match self.stream.read(out) {
                Ok(0) => return Err(closed()),
                Err(error) if matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut) => {
                }
                outcome => return outcome.map_err(name_cause),
            }
        }
        let cause = format!("the relay has not answered for {:?}; --timeout allows more", self.timeout);
        Err(io::Error::new(io::ErrorKind::TimedOut, cause))
    }
}

impl Write for Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.stream.get_mut().write(bytes).map_err(name_cause)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

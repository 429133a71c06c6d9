//! The bytes of a capture: an input that has no end of its own, or that a [`Stopper`] may end early.

mod datagrams;
mod growing;
mod url;

use std::{
    fs::File,
    io::{self, Read},
    net::{TcpListener, UdpSocket},
    path::Path,
    time::{Duration, Instant},
};

pub use self::{
    datagrams::Datagrams,
    growing::{FileIdentity, GrowingFile},
    url::{Url, is_url},
};
use super::{incoming::STDIN, pipe::Pipe};
use crate::{
    diagnostics::{Error, Result},
    format::{ReadContext, Stopper},
};

/// How often a file that has ended for now is looked at again.
const FILE_PAUSE: Duration = Duration::from_millis(20);
/// How often a wait for bytes looks whether it is to stop.
const STOP_PAUSE: Duration = Duration::from_millis(100);

type Bytes = Box<dyn Read + Send>;

/// The schemes that give a plain stream of bytes.
pub(crate) const SCHEMES: [&str; 3] = ["tcp", "tcp-listen", "udp-listen"];

/// Connects or starts to listen. Also gives what is known of datagrams, if the bytes come in such.
pub(crate) fn open_socket(url: &Url, context: &ReadContext) -> Result<(Bytes, Option<Datagrams>)> {
    if !url.path.is_empty() {
        return Err(Error::usage(format!("a `{}` URL ends with its port", url.scheme)));
    }
    let cannot_listen =
        |error| Error::from(error).remedy("choose another port, or a host that this machine has");
    let mut datagrams = None;
    let read: Bytes = match url.scheme.as_str() {
        "tcp" => Box::new(url.connect(None, context)?),
        "tcp-listen" => {
            let listener = TcpListener::bind(&url.addresses(None)?[..]).map_err(cannot_listen)?;
            opened_later(move || Ok(Box::new(url::keep_alive(listener.accept()?.0)?)))
        }
        _ => {
            let socket = UdpSocket::bind(&url.addresses(None)?[..]).map_err(cannot_listen)?;
            Box::new(datagrams::Receiver::new(socket, datagrams.insert(Datagrams::default()).clone())?)
        }
    };
    Ok((until_stopped(read, context)?, datagrams))
}

/// Follows the file, pipe or device at `path`.
pub(crate) fn follow(path: &Path, context: &ReadContext) -> Result<Bytes> {
    if path == Path::new(STDIN) {
        return until_stopped(Box::new(io::stdin()), context);
    }
    if path.metadata()?.is_file() && !is_made_up(path) {
        return Ok(Box::new(Followed { file: GrowingFile::open(path)?, stopper: context.stopper.clone() }));
    }
    // Opening a FIFO waits for its writer.
    let path = path.to_owned();
    until_stopped(opened_later(move || Ok(Box::new(Device(open_device(&path)?)))), context)
}

/// Whether `path` looks like an empty file, and the kernel makes up its bytes as they are read. Some such
/// files give each byte only once, so all are read as pipes are.
pub fn is_made_up(path: &Path) -> bool {
    #[cfg(target_os = "linux")]
    if path.metadata().is_ok_and(|facts| facts.is_file() && facts.len() == 0) {
        const FILE_SYSTEMS: [u32; 3] = [0x7472_6163, 0x6462_6720, 0x9fa0]; // tracefs, debugfs, proc
        return rustix::fs::statfs(path).is_ok_and(|facts| FILE_SYSTEMS.contains(&(facts.f_type as u32)));
    }
    _ = path;
    false
}

/// Opens a FIFO or a device. A serial line is made raw, or it would change bytes and echo them to the board.
pub(super) fn open_device(path: &Path) -> io::Result<File> {
    #[cfg(unix)]
    {
        use rustix::{
            fs::{Mode, OFlags},
            termios::{OptionalActions, tcgetattr, tcgetsid, tcsetattr},
        };
        let device =
            rustix::fs::open(path, OFlags::RDONLY | OFlags::NOCTTY | OFlags::CLOEXEC, Mode::empty())?;
        // The user's own terminal has a session, and stays as it is.
        if let (Ok(mut settings), Err(_)) = (tcgetattr(&device), tcgetsid(&device)) {
            settings.make_raw();
            tcsetattr(&device, OptionalActions::Now, &settings)?;
        }
        Ok(device.into())
    }
    #[cfg(not(unix))]
    File::open(path)
}

struct Device(File);

impl Read for Device {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        const EIO: i32 = 5;
        self.0.read(out).map_err(|error| match error.raw_os_error() {
            Some(EIO) if cfg!(unix) => io::Error::other("the device has gone, as when its cable is pulled"),
            _ => error,
        })
    }
}

/// A regular file, whose end is only the end for now.
struct Followed {
    file: GrowingFile,
    stopper: Stopper,
}

impl Read for Followed {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while !self.stopper.is_overdue() {
            // Both are asked first, so that no byte comes between the last read and the end.
            let (is_stopped, is_replaced) = (self.stopper.is_stopped(), self.file.is_replaced());
            match self.file.read_new(out)? {
                0 if is_stopped => break,
                0 if is_replaced => {
                    return Err(io::Error::other("another file took its place while it was followed"));
                }
                0 => std::thread::sleep(FILE_PAUSE),
                count => return Ok(count),
            }
        }
        Ok(0)
    }
}

/// Bytes whose opening may wait, and so is left to the first read.
fn opened_later(open: impl FnOnce() -> io::Result<Bytes> + Send + 'static) -> Bytes {
    struct Later<F>(Option<F>, Bytes);
    impl<F: FnOnce() -> io::Result<Bytes>> Read for Later<F> {
        fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
            if let Some(open) = self.0.take() {
                self.1 = open()?;
            }
            self.1.read(out)
        }
    }
    Box::new(Later(Some(open), Box::new(io::empty())))
}

/// `read` with an end at the stop, and a failure after the user's timeout without a byte.
fn until_stopped(read: Bytes, context: &ReadContext) -> Result<Bytes> {
    let timeout = context.timeout;
    Ok(Box::new(Stoppable { pipe: Pipe::start(read, context)?, stopper: context.stopper.clone(), timeout }))
}

struct Stoppable {
    pipe: Pipe,
    stopper: Stopper,
    timeout: Option<Duration>,
}

impl Read for Stoppable {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let start = Instant::now();
        while !self.stopper.is_overdue() {
            let is_stopped = self.stopper.is_stopped();
            match (self.pipe.read(out, Some(Instant::now() + STOP_PAUSE))?, self.timeout) {
                (Some(count), _) => return Ok(count),
                (None, _) if is_stopped => break,
                (None, Some(timeout)) if start.elapsed() >= timeout => {
                    let cause = format!("nothing has arrived for {timeout:?}");
                    return Err(io::Error::new(io::ErrorKind::TimedOut, cause));
                }
                (None, _) => {}
            }
        }
        Ok(0)
    }
}

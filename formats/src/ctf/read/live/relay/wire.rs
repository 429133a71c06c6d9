//! The requests and replies of LTTng's live protocol, 2.4 and 2.15. Specified in `spec/ctf-live.md`.
//!
//! Replies have no frame, so every count and length in them is checked before anything is read for it.

use std::io::{Read, Write};

use tracebridge_core::{Error, Limit, Limits, Result, codes};

const MAJOR: u32 = 2;
/// An older viewer is not shown the sessions in CTF 2.
const MINOR: u32 = 15;
/// The most that is asked of a packet at once.
const PIECE: u64 = 1 << 20;
const MOST_SESSIONS: u32 = 1 << 16;
const LONGEST_NAME: u32 = 4096;

#[derive(Clone, Copy)]
enum Command {
    Connect = 1,
    List = 2,
    Attach = 3,
    NextIndex = 4,
    Packet = 5,
    Metadata = 6,
    NewStreams = 7,
    Create = 8,
}

#[derive(Clone, Debug)]
pub(super) struct Session {
    pub(super) id: u64,
    /// How often the tracer sends what it has, in microseconds.
    pub(super) timer: u32,
    pub(super) clients: u32,
    pub(super) streams: u32,
    pub(super) host: String,
    pub(super) name: String,
    pub(super) is_ctf2: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Stream {
    pub(super) id: u64,
    pub(super) trace: u64,
    pub(super) is_metadata: bool,
    pub(super) path: String,
    pub(super) name: String,
}

pub(super) enum Attached {
    Streams(Vec<Stream>),
    /// Another viewer has the session.
    Taken,
    Gone,
}

/// What a stream has next.
pub(super) enum Index {
    /// In bytes.
    Packet {
        offset: u64,
        size: u64,
    },
    Nothing,
    Beacon {
        cycles: u64,
    },
    End,
}

/// What else there is to fetch.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Flags {
    pub(super) new_metadata: bool,
    pub(super) new_streams: bool,
}

pub(super) enum Fetched {
    Bytes,
    Nothing,
    Gone,
}

/// A connection to a relay.
pub(super) struct Wire<S> {
    socket: S,
    minor: u32,
    limits: Limits,
}

fn bad_reply(cause: String) -> Error {
    Error::invalid(codes::BAD_REPLY, cause)
        .remedy("check that this is the live port of lttng-relayd, and see its log")
}

fn bad_status(what: &str, status: u32) -> Error {
    bad_reply(format!("the relay answers the request for {what} with the status {status}"))
}

impl<S: Read + Write> Wire<S> {
    pub(super) fn connect(socket: S, limits: Limits) -> Result<Self> {
        const VIEWER: u32 = 1;
        let mut wire = Self { socket, minor: MINOR, limits };
        wire.ask(Command::Connect, &[0], &[MAJOR, MINOR, VIEWER])?;
        wire.u64()?;
        let [major, minor, _] = wire.words()?;
        if major != MAJOR || minor < 4 {
            return Err(bad_reply(format!(
                "the peer speaks version {major}.{minor}, and we need 2.4 or later"
            )));
        }
        wire.minor = minor.min(MINOR);
        Ok(wire)
    }

    /// Needed once before [`Wire::attach`].
    pub(super) fn become_viewer(&mut self) -> Result<()> {
        self.ask(Command::Create, &[], &[])?;
        match self.words()? {
            [1] => Ok(()),
            [status] => Err(bad_status("a viewer", status)),
        }
    }

    pub(super) fn sessions(&mut self) -> Result<Vec<Session>> {
        self.ask(Command::List, &[], &[])?;
        match self.words()? {
            [count @ ..=MOST_SESSIONS] => (0..count).map(|_| self.session()).collect(),
            [count] => Err(bad_reply(format!("the relay claims to have {count} sessions"))),
        }
    }

    fn session(&mut self) -> Result<Session> {
        let id = self.u64()?;
        let [timer, clients, streams] = self.words()?;
        let [host_size, name_size, format] = if self.minor >= 15 { self.words()? } else { [64, 255, 0] };
        let (host, name) = (self.text(host_size)?, self.text(name_size)?);
        Ok(Session { id, timer, clients, streams, host, name, is_ctf2: format == 1 })
    }

    pub(super) fn attach(&mut self, session: u64, seeks_start: bool) -> Result<Attached> {
        self.ask(Command::Attach, &[session, 0], &[if seeks_start { 1 } else { 2 }])?;
        match self.words()? {
            [1, count] => self.streams(count).map(Attached::Streams),
            [2, 0] => Ok(Attached::Taken),
            [3, 0] => Ok(Attached::Gone),
            [status, _] => Err(bad_status("a session", status)),
        }
    }

    /// None once the session is closed.
    pub(super) fn new_streams(&mut self, session: u64) -> Result<Option<Vec<Stream>>> {
        self.ask(Command::NewStreams, &[session], &[])?;
        match self.words()? {
            [1 | 2, count] => self.streams(count).map(Some),
            [4, 0] => Ok(None),
            [status, _] => Err(bad_status("new streams", status)),
        }
    }

    fn streams(&mut self, count: u32) -> Result<Vec<Stream>> {
        self.limits.check(Limit::Streams, count.into(), "the number of streams")?;
        let stream = |_| {
            let (id, trace, [is_metadata]) = (self.u64()?, self.u64()?, self.words()?);
            Ok(Stream {
                id,
                trace,
                is_metadata: is_metadata != 0,
                path: self.text(4096)?,
                name: self.text(255)?,
            })
        };
        (0..count).map(stream).collect()
    }

    pub(super) fn next_index(&mut self, stream: u64) -> Result<(Index, Flags)> {
        self.ask(Command::NextIndex, &[stream], &[])?;
        let mut fields = [0; 7];
        for field in &mut fields {
            *field = self.u64()?;
        }
        let [offset, bits, _content, _begin, end, ..] = fields;
        let [status, flags] = self.words()?;
        let index = match status {
            1 => {
                self.limits.check(Limit::BlockSize, bits / 8, "the size of a packet")?;
                Index::Packet { offset, size: bits / 8 }
            }
            2 => Index::Nothing,
            3 | 6 => Index::End,
            5 => Index::Beacon { cycles: end },
            _ => return Err(bad_status("a stream's next packet", status)),
        };
        Ok((index, Flags::from(flags)))
    }

    /// Appends up to `size` bytes of a stream from `offset` on.
    pub(super) fn packet(
        &mut self,
        stream: u64,
        offset: u64,
        size: u64,
        out: &mut Vec<u8>,
    ) -> Result<(Fetched, Flags)> {
        let asked = size.min(PIECE) as u32;
        self.ask(Command::Packet, &[stream, offset], &[asked])?;
        let [status, length, flags] = self.words()?;
        let flags = Flags::from(flags);
        let fetched = match status {
            1 if length == 0 || length > asked => {
                return Err(bad_reply(format!("the relay sends {length} bytes where we asked for {asked}")));
            }
            1 => self.append(length.into(), out).map(|()| Fetched::Bytes)?,
            2 => Fetched::Nothing,
            3 if flags.new_metadata || flags.new_streams => Fetched::Nothing,
            4 => Fetched::Gone,
            _ => return Err(bad_status("a packet", status)),
        };
        Ok((fetched, flags))
    }

    /// Appends the next piece of a trace's metadata.
    pub(super) fn metadata(&mut self, stream: u64, out: &mut Vec<u8>) -> Result<Fetched> {
        self.ask(Command::Metadata, &[stream], &[])?;
        let (length, [status]) = (self.u64()?, self.words()?);
        self.limits.check(
            Limit::MetadataSize,
            length.saturating_add(out.len() as u64),
            "the metadata's size",
        )?;
        match status {
            1 if length > 0 => self.append(length, out).map(|()| Fetched::Bytes),
            1 | 2 => Ok(Fetched::Nothing),
            3 => Ok(Fetched::Gone),
            _ => Err(bad_status("metadata", status)),
        }
    }

    /// Every request's payload has its long fields before its short ones.
    fn ask(&mut self, command: Command, long: &[u64], short: &[u32]) -> Result<()> {
        let size = (8 * long.len() + 4 * short.len()) as u64;
        let mut request = size.to_be_bytes().to_vec();
        request.extend([command as u32, 0].into_iter().flat_map(u32::to_be_bytes));
        request.extend(long.iter().flat_map(|field| field.to_be_bytes()));
        request.extend(short.iter().flat_map(|field| field.to_be_bytes()));
        Ok(self.socket.write_all(&request)?)
    }

    fn u64(&mut self) -> Result<u64> {
        self.words().map(|[high, low]| u64::from(high) << 32 | u64::from(low))
    }

    fn words<const N: usize>(&mut self) -> Result<[u32; N]> {
        let mut words = [[0; 4]; N];
        self.socket.read_exact(words.as_flattened_mut())?;
        Ok(words.map(u32::from_be_bytes))
    }

    /// A text of `size` bytes, which a zero may end before.
    fn text(&mut self, size: u32) -> Result<String> {
        if size > LONGEST_NAME {
            return Err(bad_reply(format!("the relay sends a name of {size} bytes")));
        }
        let mut bytes = Vec::new();
        self.append(size.into(), &mut bytes)?;
        Ok(String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).into_owned())
    }

    /// Takes memory only as the bytes come.
    fn append(&mut self, mut length: u64, out: &mut Vec<u8>) -> Result<()> {
        while length > 0 {
            let (start, piece) = (out.len(), length.min(PIECE));
            out.resize(start + piece as usize, 0);
            self.socket.read_exact(&mut out[start..]).inspect_err(|_| out.truncate(start))?;
            length -= piece;
        }
        Ok(())
    }
}

impl From<u32> for Flags {
    fn from(bits: u32) -> Self {
        Self { new_metadata: bits & 1 != 0, new_streams: bits & 2 != 0 }
    }
}

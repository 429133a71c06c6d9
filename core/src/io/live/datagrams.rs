//! Joins the datagrams that come to a UDP socket into one stream of bytes, without their repeats.

use std::{
    collections::VecDeque,
    io::{self, Read},
    net::{SocketAddr, UdpSocket},
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use rustc_hash::FxHashSet;
use socket2::SockRef;
use xxhash_rust::xxh3::xxh3_64;

use crate::diagnostics::{Error, codes};

const LARGEST: usize = 64 << 10;
/// A repeat is noticed among so many of the latest datagrams.
const REMEMBERED: usize = 4096;
/// What the system is asked to hold for us in a burst. It may grant less.
const SOCKET_BUFFER: usize = 8 << 20;
/// How often a wait for a datagram looks whether anybody still wants one, so that the port is freed.
const LOOK_UP_AFTER: Duration = Duration::from_millis(500);

/// What is known of an input that comes in datagrams. Clones are the same.
#[derive(Clone, Debug, Default)]
#[doc(hidden)]
pub struct Datagrams(Arc<Counts>);

#[derive(Debug, Default)]
struct Counts {
    keeps_repeats: AtomicBool,
    dropped_repeats: AtomicU64,
    kept_repeats: AtomicU64,
    of_others: AtomicU64,
}

impl Datagrams {
    /// Says that the trace has no times or counters, so that two equal datagrams may both be meant.
    pub fn keep_repeats(&self) {
        self.0.keeps_repeats.store(true, Relaxed);
    }

    /// What to tell the user at the end.
    pub(crate) fn warnings(&self) -> impl Iterator<Item = Error> {
        let counts = [
            (&self.0.dropped_repeats, "repeated an earlier one, and were left out"),
            (&self.0.kept_repeats, "repeated an earlier one, and were kept since they may be meant"),
            (&self.0.of_others, "came from another host than the first, and were left out"),
        ];
        let counts = counts.map(|(count, fate)| (count.load(Relaxed), fate)).into_iter();
        let warning =
            |(count, fate)| Error::invalid(codes::DATAGRAMS, format!("datagrams that {fate}: {count}"));
        counts.filter(|(count, _)| *count > 0).map(warning)
    }
}

pub(super) struct Receiver {
    socket: UdpSocket,
    facts: Datagrams,
    sender: Option<SocketAddr>,
    latest: VecDeque<u64>,
    known: FxHashSet<u64>,
    datagram: Vec<u8>,
    unread: std::ops::Range<usize>,
}

impl Receiver {
    pub(super) fn new(socket: UdpSocket, facts: Datagrams) -> io::Result<Self> {
        _ = SockRef::from(&socket).set_recv_buffer_size(SOCKET_BUFFER);
        socket.set_read_timeout(Some(LOOK_UP_AFTER))?;
        Ok(Self {
            socket,
            facts,
            sender: None,
            latest: VecDeque::new(),
            known: FxHashSet::default(),
            datagram: vec![0; LARGEST],
            unread: 0..0,
        })
    }

    /// Whether the datagram of `length` bytes that has just come from `sender` is a part of the trace.
    fn admits(&mut self, length: usize, sender: SocketAddr) -> bool {
        let (counts, bytes) = (&self.facts.0, &self.datagram[..length]);
        if self.sender.get_or_insert(sender).ip() != sender.ip() {
            counts.of_others.fetch_add(1, Relaxed);
            return false;
        }
        // Padding, of a packet that takes several datagrams.
        if bytes.iter().all(|byte| *byte == bytes[0]) {
            return true;
        }
        let hash = xxh3_64(bytes);
        if self.known.insert(hash) {
            self.latest.push_back(hash);
            if self.latest.len() > REMEMBERED {
                self.known.remove(&self.latest.pop_front().unwrap_or_default());
            }
            return true;
        }
        let is_kept = counts.keeps_repeats.load(Relaxed) || is_text(bytes);
        (if is_kept { &counts.kept_repeats } else { &counts.dropped_repeats }).fetch_add(1, Relaxed);
        is_kept
    }
}

/// A program may well log the same line twice.
fn is_text(bytes: &[u8]) -> bool {
    !bytes.iter().any(|byte| byte.is_ascii_control() && !byte.is_ascii_whitespace())
        && str::from_utf8(bytes).is_ok()
}

impl Read for Receiver {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while self.unread.is_empty() {
            let (mut length, sender) = match self.socket.recv_from(&mut self.datagram) {
                Err(error) if matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut) => {
                    if Arc::strong_count(&self.facts.0) == 1 {
                        return Ok(0);
                    }
                    continue;
                }
                outcome => outcome?,
            };
            if !self.admits(length, sender) {
                continue;
            }
            // A line of JSON that has a datagram to itself often lacks its end.
            if matches!(self.datagram[..length], [b'{', .., b'}'])
                && length < LARGEST
                && is_text(&self.datagram[..length])
            {
                self.datagram[length] = b'\n';
                length += 1;
            }
            self.unread = 0..length;
        }
        let count = (&self.datagram[self.unread.clone()]).read(out)?;
        self.unread.start += count;
        Ok(count)
    }
}

//! Joins the datagrams that come to a UDP socket into one stream of bytes, without their repeats.

use std::{
    collections::VecDeque,
    io::{self, Read},
    net::{SocketAddr, UdpSocket},
    sync::{
        Arc, OnceLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use rustc_hash::FxHashSet;
use socket2::SockRef;
use twox_hash::XxHash3_64;

use crate::diagnostics::{Error, codes};

const LARGEST: usize = 64 << 10;
/// A repeat is noticed among so many of the latest datagrams, and for so long. A board that starts again may
/// well send the same once more.
const REMEMBERED: usize = 4096;
const REMEMBERED_FOR: Duration = Duration::from_secs(1);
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
    /// Unset until the format has said.
    keeps_repeats: OnceLock<bool>,
    dropped_repeats: AtomicU64,
    kept_repeats: AtomicU64,
    of_others: AtomicU64,
}

impl Datagrams {
    /// Says whether the trace lacks times and counters, so that two equal datagrams may both be meant.
    pub fn keep_repeats(&self, keeps: bool) {
        self.0.keeps_repeats.get_or_init(|| keeps);
    }

    /// What to tell the user at the end.
    pub(crate) fn warnings(&self) -> impl Iterator<Item = Error> {
        let counts = [
            (&self.0.dropped_repeats, "repeated an earlier one, and were left out"),
            (
                &self.0.kept_repeats,
                "repeated an earlier one, and were kept since nothing in them tells a copy from a new one",
            ),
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
    latest: VecDeque<(u64, Instant)>,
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
        let (hash, now) = (XxHash3_64::oneshot(bytes), Instant::now());
        let is_full = self.latest.len() == REMEMBERED;
        let expired = self.latest.partition_point(|(_, came)| now - *came > REMEMBERED_FOR);
        self.latest.drain(..expired.max(is_full.into())).for_each(|(old, _)| _ = self.known.remove(&old));
        if self.known.insert(hash) {
            self.latest.push_back((hash, now));
            return true;
        }
        // The format is opened by the first datagram, and may not have had its say yet.
        while counts.keeps_repeats.get().is_none() && now.elapsed() < LOOK_UP_AFTER && !is_text(bytes) {
            std::thread::sleep(Duration::from_millis(1));
        }
        let is_kept = is_text(bytes) || *counts.keeps_repeats.get_or_init(|| false);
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

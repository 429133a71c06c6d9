//! A relay on loopback that tells a scripted story, laid out from the protocol's description alone.

use std::{
    collections::VecDeque,
    io::{Read, Write},
    net::{TcpListener, TcpStream},
    thread,
};

/// What a data stream answers next. After its last, it has ended.
#[derive(Clone)]
pub(super) enum Next {
    Packet(Vec<u8>),
    Nothing,
    Beacon(u64),
    /// Its trace's metadata grows, and no packet is given before that is fetched.
    Metadata(String),
    /// It has an index for a packet of so many bits.
    Claim(u64),
    /// A packet of which the reply has only the first half, before the relay dies.
    Dies(Vec<u8>),
    /// A packet whose reply states this length.
    Lies(u32),
    Stalls,
}

#[derive(Clone, Default)]
pub(super) struct Trace {
    pub(super) path: &'static str,
    /// None if it has gone before it was fetched.
    pub(super) metadata: Option<String>,
    pub(super) streams: Vec<Vec<Next>>,
    /// It appears when so many indexes have been given.
    pub(super) appears_after: usize,
}

#[derive(Clone, Default)]
pub(super) struct Relay {
    pub(super) minor: u32,
    /// The traces of each session. All are called `shop`, on the host `demo`.
    pub(super) sessions: Vec<Vec<Trace>>,
    pub(super) is_taken: bool,
    /// No session is shown before it was asked for so often.
    pub(super) hidden_for: usize,
}

/// The id of a stream is its session, its trace and its own number, where 0 is the metadata.
fn id_of(session: usize, trace: usize, stream: usize) -> u64 {
    (session << 16 | trace << 8 | stream) as u64
}

fn padded(text: &str, size: usize) -> Vec<u8> {
    format!("{text:\0<size$}").into_bytes()
}

fn words(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_be_bytes()).collect()
}

fn longs(longs: &[u64]) -> Vec<u8> {
    longs.iter().flat_map(|long| long.to_be_bytes()).collect()
}

struct Server {
    relay: Relay,
    announced: Vec<(usize, usize)>,
    indexes: usize,
    /// What the last index of each stream stands for.
    pending: VecDeque<(u64, Next)>,
}

impl Relay {
    pub(super) fn of(traces: Vec<Trace>) -> Self {
        Self { minor: 15, sessions: vec![traces], ..Self::default() }
    }

    /// Serves one viewer, and gives the relay's URL.
    pub(super) fn start(self) -> String {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("net://{}", listener.local_addr().unwrap());
        let mut server = Server { relay: self, announced: Vec::new(), indexes: 0, pending: VecDeque::new() };
        thread::spawn(move || server.serve(listener.accept().unwrap().0));
        url
    }
}

impl Server {
    fn serve(&mut self, mut socket: TcpStream) -> Option<()> {
        socket.set_nodelay(true).ok()?;
        loop {
            let mut head = [0; 16];
            socket.read_exact(&mut head).ok()?;
            let mut payload = vec![0; head[7].into()];
            socket.read_exact(&mut payload).ok()?;
            let id = payload.first_chunk().copied().map_or(0, u64::from_be_bytes);
            let reply = match head[11] {
                1 => [longs(&[1]), words(&[2, self.relay.minor, 1])].concat(),
                2 => self.list(),
                3 if self.relay.is_taken => words(&[2, 0]),
                3 => [words(&[1]), self.new_streams(id as usize)].concat(),
                4 => self.index(id),
                5 => match self.packet(id) {
                    Ok(reply) => reply,
                    Err(last_words) => return socket.write_all(&last_words).ok(),
                },
                6 => self.metadata(id),
                7 if self.is_over(id as usize) => words(&[4, 0]),
                7 => [words(&[1]), self.new_streams(id as usize)].concat(),
                _ => words(&[1]),
            };
            socket.write_all(&reply).ok()?;
        }
    }

    fn list(&mut self) -> Vec<u8> {
        let count = if self.relay.hidden_for > 0 { 0 } else { self.relay.sessions.len() };
        self.relay.hidden_for = self.relay.hidden_for.saturating_sub(1);
        let mut reply = words(&[count as u32]);
        for id in 0..count {
            reply.extend([longs(&[id as u64]), words(&[1000, 0, 3])].concat());
            reply.extend(match self.relay.minor {
                15.. => [words(&[4, 4, 0]), b"demoshop".to_vec()].concat(),
                _ => [padded("demo", 64), padded("shop", 255)].concat(),
            });
        }
        reply
    }

    fn due(&self, session: usize) -> Vec<usize> {
        let traces = self.relay.sessions[session].iter().enumerate();
        let due = traces.filter(|(number, trace)| {
            trace.appears_after <= self.indexes && !self.announced.contains(&(session, *number))
        });
        due.map(|(number, _)| number).collect()
    }

    fn is_over(&self, session: usize) -> bool {
        (0..self.relay.sessions[session].len()).all(|trace| self.announced.contains(&(session, trace)))
    }

    fn new_streams(&mut self, session: usize) -> Vec<u8> {
        let mut streams = Vec::new();
        for number in self.due(session) {
            self.announced.push((session, number));
            let trace = &self.relay.sessions[session][number];
            for stream in (0..=trace.streams.len()).rev() {
                let name = if stream == 0 { "metadata".to_owned() } else { format!("chan_{}", stream - 1) };
                let ids = longs(&[id_of(session, number, stream), number as u64]);
                let path = padded(&format!("demo/shop-20260101/{}", trace.path), 4096);
                streams.push([ids, words(&[(stream == 0).into()]), path, padded(&name, 255)].concat());
            }
        }
        [words(&[streams.len() as u32]), streams.concat()].concat()
    }

    fn trace(&mut self, id: u64) -> &mut Trace {
        &mut self.relay.sessions[(id >> 16) as usize][(id >> 8 & 0xff) as usize]
    }

    fn index(&mut self, id: u64) -> Vec<u8> {
        self.indexes += 1;
        let new_streams = if self.due((id >> 16) as usize).is_empty() { 0 } else { 2 };
        let trace = self.trace(id);
        let script = &mut trace.streams[(id & 0xff) as usize - 1];
        let mut next = (!script.is_empty()).then(|| script.remove(0));
        if let Some(Next::Metadata(more)) = &next {
            trace.metadata.get_or_insert_default().push_str(more);
            next = Some(script.remove(0));
        }
        let (status, bits, end) = match &next {
            None => (3, 0, 0),
            Some(Next::Nothing | Next::Metadata(_)) => (2, 0, 0),
            Some(Next::Beacon(time)) => (5, 0, *time),
            Some(Next::Claim(bits)) => (1, *bits, 0),
            Some(Next::Packet(bytes) | Next::Dies(bytes)) => (1, 8 * bytes.len() as u64, 0),
            Some(Next::Lies(_) | Next::Stalls) => (1, 800, 0),
        };
        self.pending.extend(next.filter(|_| status == 1).map(|next| (id, next)));
        [longs(&[0, bits, bits, 0, end, 0, 0]), words(&[status, new_streams])].concat()
    }

    /// The error is what the relay says before it dies.
    fn packet(&mut self, id: u64) -> Result<Vec<u8>, Vec<u8>> {
        if self.trace(id).metadata.as_ref().is_some_and(|unsent| !unsent.is_empty()) {
            return Ok(words(&[3, 0, 1]));
        }
        let at = self.pending.iter().position(|(stream, _)| *stream == id).unwrap();
        match self.pending.remove(at).unwrap().1 {
            Next::Packet(bytes) => Ok([words(&[1, bytes.len() as u32, 0]), bytes].concat()),
            Next::Dies(bytes) => {
                Err([&words(&[1, bytes.len() as u32, 0]), &bytes[..bytes.len() / 2]].concat())
            }
            Next::Lies(length) => Ok(words(&[1, length, 0])),
            _ => Ok(Vec::new()),
        }
    }

    /// Gives it in pieces that end in the middle of words.
    fn metadata(&mut self, id: u64) -> Vec<u8> {
        let Some(unsent) = &mut self.trace(id).metadata else { return [longs(&[0]), words(&[3])].concat() };
        let piece: String = unsent.drain(..unsent.len().min(333)).collect();
        [longs(&[piece.len() as u64]), words(&[if piece.is_empty() { 2 } else { 1 }]), piece.into_bytes()]
            .concat()
    }
}

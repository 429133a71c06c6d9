//! A canvas, and the numbers that its tracks have been given.

use super::{Canvas, Track, TrackKind, places::Host};

/// Above every number that Linux gives a thread.
const FIRST_UNREAL_ID: u32 = 5_000_000;

pub(super) struct Sheet<C> {
    pub canvas: C,
    /// The machines whose processes and threads keep their numbers.
    pub machines: Vec<Host>,
    tracks: u64,
    unreal_ids: u32,
}

impl<C: Canvas> Sheet<C> {
    pub fn new(canvas: C) -> Self {
        Self { canvas, machines: Vec::new(), tracks: 0, unreal_ids: 0 }
    }

    /// Describes a new track, which is like `like` but for its id.
    pub fn add(&mut self, like: Track, kind: TrackKind, name: &str) -> Track {
        self.tracks += 1;
        let track = Track { id: self.tracks, ..like };
        self.canvas.track(track, kind, name);
        track
    }

    pub fn is_empty(&self) -> bool {
        self.tracks == 0
    }

    pub fn machine(&self, host: Host) -> Option<u32> {
        self.machines.iter().position(|&machine| machine == host).map(|index| index as u32)
    }

    /// The number of a process or a thread, if it can be shown as it is.
    pub fn real_id(&self, host: Host, id: u64) -> Option<u32> {
        self.machine(host).and(u32::try_from(id).ok()).filter(|id| (1..FIRST_UNREAL_ID).contains(id))
    }

    pub fn unreal_id(&mut self) -> u32 {
        self.unreal_ids = self.unreal_ids % (i32::MAX as u32 - FIRST_UNREAL_ID) + 1;
        self.unreal_ids + if self.machines.is_empty() { 0 } else { FIRST_UNREAL_ID }
    }
}

//! Does [`Damage`] to a stored trace of any format, and works out which events it costs.
//!
//! The format's parts are walked again for each question, and never collected: a format may
//! have one for every event.

use std::{
    collections::{BTreeMap, HashMap},
    fmt,
    fs::File,
    io::{self, Read, Seek, SeekFrom, Write},
    ops::Range,
    path::{Path, PathBuf},
};

use super::{
    Damage, Part, Purpose,
    damage::{Kind, Place},
};
use crate::{
    diagnostics::{Error, Result},
    format::Format,
    model::StreamId,
};

/// Fills a length field. In either byte order it makes a huge multiple of 8.
const OVERSIZED: u8 = 0xf8;

/// What damage did to a trace.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Harm {
    /// The kind of damage, such as `cut`.
    pub kind: &'static str,
    /// The file below the trace's folder, or nothing if the trace is one file.
    pub file: PathBuf,
    /// The first byte that is changed or missing.
    pub byte: u64,
    /// What was done, in a line.
    pub description: String,
    /// The events in untouched parts. A reader that salvages should find them all.
    pub intact: u64,
    /// The events whose part, or the header before it, is damaged. A reader may find some.
    pub doubtful: u64,
    /// The events that are gone.
    pub lost: u64,
    /// The events that are not intact, by their position in a stream or else in the whole trace.
    pub(super) casualties: HashMap<Option<StreamId>, Vec<Range<u64>>>,
}

impl Harm {
    /// The first line of the answers.
    pub fn to_json(&self) -> serde_json::Value {
        let file = Some(&self.file).filter(|file| **file != Path::new("")).map(|file| file.to_string_lossy());
        serde_json::json!({
            "kind": "damage",
            "damage": self.kind,
            "file": file,
            "byte": self.byte,
            "description": self.description,
            "intact": self.intact,
            "doubtful": self.doubtful,
            "lost": self.lost,
        })
    }

    pub(super) fn hits(&self, stream: Option<StreamId>, position: u64) -> bool {
        self.casualties.get(&stream).is_some_and(|runs| runs.iter().any(|run| run.contains(&position)))
    }
}

impl fmt::Display for Harm {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { file, byte, description, intact, doubtful, lost, .. } = self;
        let file = if file == Path::new("") { String::new() } else { format!("{}: ", file.display()) };
        write!(
            out,
            "{file}byte {byte}: {description}; events: {intact} intact, {doubtful} doubtful, {lost} lost"
        )
    }
}

/// A stored trace.
struct Patient<'a> {
    format: &'a dyn Format,
    path: &'a Path,
}

impl Damage {
    /// Damages the trace at `path`, which the sink of `format` wrote.
    pub fn apply(&self, format: &dyn Format, path: &Path) -> Result<Harm> {
        let patient = Patient { format, path };
        let (victim, mut target) = self.aim(&patient)?;
        if let (Place::Byte(offset), Kind::Cut | Kind::FlippedBit) = (self.place, self.kind) {
            target = offset..offset + 1;
        }
        let harm = self.assess(&patient, &victim, target.start)?;
        let file = if path.is_dir() { path.join(&victim.file) } else { path.to_owned() };
        self.inflict(&file, target)?;
        Ok(harm)
    }

    /// The part to damage, and the bytes in it.
    fn aim(&self, patient: &Patient<'_>) -> Result<(Part, Range<u64>)> {
        let suits = |part: &Part| {
            self.kind.target(part).is_some() && self.file.as_ref().is_none_or(|file| *file == part.file)
        };
        let (mut counts, mut has_footer) = (BTreeMap::<PathBuf, u64>::new(), false);
        patient.format.parts(patient.path, &mut |part| {
            has_footer |= part.purpose == Purpose::Footer;
            if suits(&part) && part.purpose == Purpose::Events {
                *counts.entry(part.file).or_default() += 1;
            }
        })?;
        let busiest = counts.into_iter().rev().max_by_key(|&(_, count)| count);
        let (file, count) = busiest.map_or((None, 0), |(file, count)| (Some(file), count));
        let is_in_file = |part: &Part| file.as_ref().is_none_or(|file| *file == part.file);
        let nth = |index| {
            patient.find(index, |part| suits(part) && is_in_file(part) && part.purpose == Purpose::Events)
        };
        let victim = match self.place {
            Place::Anywhere if count == 0 => patient.find(0, suits)?,
            Place::Anywhere if self.kind == Kind::DroppedPacket && count < 3 && !has_footer => {
                let cause = format!("a file has at most {count} of the 3 packets that it takes to miss one");
                return Err(Error::usage(cause).remedy("make more events, or smaller packets with -O"));
            }
            Place::Anywhere => nth(count / 2)?,
            Place::Percent(percent) => nth((count * percent / 100).min(count.saturating_sub(1)))?,
            Place::Index(index) => nth(index)?,
            Place::First(purpose) => patient.find(0, |part| suits(part) && part.purpose == purpose)?,
            Place::Byte(offset) => {
                patient.find(0, |part| suits(part) && is_in_file(part) && part.bytes.contains(&offset))?
            }
        };
        victim
            .and_then(|part| Some((part.clone(), self.kind.target(&part)?)))
            .ok_or_else(|| self.misses(patient))
    }

    fn misses(&self, patient: &Patient<'_>) -> Error {
        let name = patient.format.info().name;
        let remedy = match self.place {
            Place::Anywhere => "choose another kind of damage, or make more events",
            _ => "choose another place, or make more events",
        };
        Error::usage(format!("this `{name}` trace has no place for the damage `{self}`")).remedy(remedy)
    }

    fn assess(&self, patient: &Patient<'_>, victim: &Part, byte: u64) -> Result<Harm> {
        let mut harm = Harm {
            kind: self.kind.name(),
            file: victim.file.clone(),
            byte,
            description: self.describe(victim),
            intact: 0,
            doubtful: 0,
            lost: 0,
            casualties: HashMap::new(),
        };
        let mut positions = HashMap::<_, u64>::new();
        patient.format.parts(patient.path, &mut |part| {
            let position = positions.entry(part.stream).or_default();
            let events = *position..*position + part.events;
            *position = events.end;
            let is_cut_off = self.kind == Kind::Cut && part.file == victim.file && part.bytes.end > byte;
            let is_gone = match self.kind {
                Kind::DroppedPacket => part == *victim,
                _ => is_cut_off && (part.bytes.start >= byte || !part.keeps_first_events),
            };
            if is_gone {
                harm.lost += part.events;
            } else if part == *victim || victim.purpose == Purpose::Header {
                harm.doubtful += part.events;
            } else {
                return harm.intact += part.events;
            }
            let runs = harm.casualties.entry(part.stream).or_default();
            match runs.last_mut() {
                Some(run) if run.end == events.start => run.end = events.end,
                _ => runs.push(events),
            }
        })?;
        Ok(harm)
    }

    fn describe(&self, victim: &Part) -> String {
        let deed = match self.kind {
            Kind::Cut => "cut the file short in",
            Kind::FlippedBit => "flipped the top bit of a byte in",
            Kind::BadMagic => "zeroed the magic number of",
            Kind::BadChecksum => "inverted the checksum of",
            Kind::MissingFooter => "cut the file short before",
            Kind::DroppedPacket => "removed",
            Kind::OversizedLength => "overstated the length of",
        };
        format!(
            "{deed} the {} that spanned bytes {} to {}",
            victim.noun,
            victim.bytes.start,
            victim.bytes.end - 1
        )
    }

    fn inflict(&self, path: &Path, target: Range<u64>) -> io::Result<()> {
        let mut file = File::options().read(true).write(true).open(path)?;
        let change: fn(u8) -> u8 = match self.kind {
            Kind::Cut | Kind::MissingFooter => return file.set_len(target.start),
            Kind::DroppedPacket => return close_up(file, path, target),
            Kind::FlippedBit => |byte| byte ^ 0x80,
            Kind::BadMagic => |_| 0,
            Kind::BadChecksum => |byte| !byte,
            Kind::OversizedLength => |_| OVERSIZED,
        };
        let mut bytes = vec![0; (target.end - target.start) as usize];
        file.seek(SeekFrom::Start(target.start))?;
        file.read_exact(&mut bytes)?;
        file.seek(SeekFrom::Start(target.start))?;
        file.write_all(&bytes.into_iter().map(change).collect::<Vec<_>>())
    }
}

impl Patient<'_> {
    /// The part with this index among those that `matches`.
    fn find(&self, index: u64, matches: impl Fn(&Part) -> bool) -> Result<Option<Part>> {
        let (mut seen, mut found) = (0, None);
        self.format.parts(self.path, &mut |part| {
            seen += u64::from(matches(&part));
            if found.is_none() && seen > index {
                found = Some(part);
            }
        })?;
        Ok(found)
    }
}

/// Removes `gap` from a file by moving all that follows down.
fn close_up(mut file: File, path: &Path, gap: Range<u64>) -> io::Result<()> {
    let mut rest = File::open(path)?;
    rest.seek(SeekFrom::Start(gap.end))?;
    file.seek(SeekFrom::Start(gap.start))?;
    // Not `io::copy`: it may ask the kernel, which refuses ranges that overlap.
    let mut buffer = vec![0; 1 << 16];
    let mut length = gap.start;
    while let count @ 1.. = rest.read(&mut buffer)? {
        file.write_all(&buffer[..count])?;
        length += count as u64;
    }
    file.set_len(length)
}

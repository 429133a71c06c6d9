//! The kinds of damage and their places, as `--damage KIND[@WHERE]` spells them.

use std::{fmt, ops::Range, path::PathBuf, str::FromStr};

use super::{Part, Purpose};
use crate::{
    diagnostics::{Error, Result},
    format::did_you_mean,
};

/// A way to break a stored trace, and where. It parses from `KIND[@WHERE]`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Damage {
    pub(super) kind: Kind,
    /// Which file of a folder. By default, the one with the most parts that suit.
    pub(super) file: Option<PathBuf>,
    pub(super) place: Place,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Cut,
    FlippedBit,
    BadMagic,
    BadChecksum,
    MissingFooter,
    DroppedPacket,
    OversizedLength,
}

/// In the order of [`Kind`].
const KINDS: [(&str, Kind); 7] = [
    ("cut", Kind::Cut),
    ("flipped-bit", Kind::FlippedBit),
    ("bad-magic", Kind::BadMagic),
    ("bad-checksum", Kind::BadChecksum),
    ("missing-footer", Kind::MissingFooter),
    ("dropped-packet", Kind::DroppedPacket),
    ("oversized-length", Kind::OversizedLength),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Place {
    /// The middle part with events, or else the first other one that suits.
    Anywhere,
    /// So many hundredths through the parts with events.
    Percent(u64),
    /// The part with events that has this index.
    Index(u64),
    /// The first part with this purpose.
    First(Purpose),
    Byte(u64),
}

const PLACES: [(&str, Place); 5] = [
    ("first", Place::Percent(0)),
    ("middle", Place::Percent(50)),
    ("last", Place::Percent(100)),
    ("header", Place::First(Purpose::Header)),
    ("footer", Place::First(Purpose::Footer)),
];

impl Kind {
    /// The bytes of `part` that this damage aims at, if it can be done there.
    pub(super) fn target(self, part: &Part) -> Option<Range<u64>> {
        let middle = part.bytes.start.midpoint(part.bytes.end);
        let target = match self {
            Self::Cut => Some(middle..part.bytes.end),
            Self::FlippedBit => Some(part.guarded.unwrap_or(middle)).map(|byte| byte..byte + 1),
            Self::BadMagic => part.magic.clone(),
            Self::BadChecksum => part.checksum.clone(),
            Self::OversizedLength => part.size.clone(),
            Self::MissingFooter => (part.purpose == Purpose::Footer).then(|| part.bytes.clone()),
            Self::DroppedPacket => (part.purpose == Purpose::Events).then(|| part.bytes.clone()),
        };
        target.filter(|_| !part.bytes.is_empty())
    }

    pub(super) fn name(self) -> &'static str {
        KINDS[self as usize].0
    }
}

impl FromStr for Damage {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (kind, spot) = text.split_once('@').map_or((text, None), |(kind, spot)| (kind, Some(spot)));
        let Some(&(_, kind)) = KINDS.iter().find(|(name, _)| name.eq_ignore_ascii_case(kind)) else {
            let remedy = did_you_mean(kind, KINDS.map(|(name, _)| name));
            return Err(Error::usage(format!("there is no damage `{kind}`")).remedy(remedy));
        };
        let Some(spot) = spot else { return Ok(Self { kind, file: None, place: Place::Anywhere }) };
        let (file, place) =
            spot.rsplit_once(':').map_or((None, spot), |(file, place)| (Some(file.into()), place));
        let place = parse_place(place).ok_or_else(|| {
            Error::usage(format!("`{place}` is no place for damage"))
                .remedy("give first, middle, last, header, footer, a share as 25%, an index as part3, or a byte offset")
        })?;
        Ok(Self { kind, file, place })
    }
}

fn parse_place(text: &str) -> Option<Place> {
    if let Some(percent) = text.strip_suffix('%') {
        return percent.parse().ok().filter(|&percent| percent <= 100).map(Place::Percent);
    }
    if let Some(index) = text.strip_prefix("part") {
        return index.parse().ok().map(Place::Index);
    }
    let named = PLACES.iter().find(|(name, _)| name.eq_ignore_ascii_case(text));
    named.map(|&(_, place)| place).or_else(|| text.parse().ok().map(Place::Byte))
}

impl fmt::Display for Damage {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = match (self.place, PLACES.iter().find(|(_, place)| *place == self.place)) {
            (_, Some((name, _))) => (*name).to_owned(),
            (Place::Percent(percent), _) => format!("{percent}%"),
            (Place::Index(index), _) => format!("part{index}"),
            (Place::Byte(offset), _) => offset.to_string(),
            (Place::Anywhere | Place::First(_), _) => return out.write_str(self.kind.name()),
        };
        let file = self.file.as_ref().map(|file| format!("{}:", file.display()));
        write!(out, "{}@{}{place}", self.kind.name(), file.unwrap_or_default())
    }
}

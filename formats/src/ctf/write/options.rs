//! The `-O` options of the CTF sinks.

use tracebridge_core::{Error, OptionInfo, Options, Result, did_you_mean};

use crate::ctf::{
    draft::packet::{Checksum, Compression},
    metadata::tree::{ByteOrder, Dialect, Role},
};

/// What `tracebridge formats` lists for `dialect`.
pub(crate) fn options(dialect: Dialect) -> &'static [OptionInfo] {
    if dialect == Dialect::Draft { DRAFT_OPTIONS } else { OPTIONS }
}

/// The options that the 2010 proposal has room for, and two of its own.
const DRAFT_OPTIONS: &[OptionInfo] = &[
    HEADER,
    BYTE_ORDER,
    PACKET_SIZE,
    ALIGNMENT,
    EXTENDED_HEADERS,
    OptionInfo::new("compression", "none|gzip|bzip2", "compress each packet's content; none by default"),
    OptionInfo::new("checksum", "none|md5|sha1", "sum each packet's content; none by default"),
];

const OPTIONS: &[OptionInfo] = &[
    HEADER,
    BYTE_ORDER,
    PACKET_SIZE,
    OptionInfo::new("metadata", "text|packetized", "the form of the metadata file; text if it is new"),
    OptionInfo::new("index", "true|false", "write LTTng's index/ files; false by default"),
    ALIGNMENT,
    EXTENDED_HEADERS,
    OptionInfo::new(
        "omit",
        "FIELD,...",
        "leave out packet fields: all, or some of magic, uuid, stream-id, instance-id, times, content-size, \
         packet-size, sequence, discarded",
    ),
];

const HEADER: OptionInfo = OptionInfo::new(
    "header",
    "type1|type2|auto",
    "event headers: 5 bits of id and 27 of time, or 16 and 32; auto takes type1 if it knows of no id over 30",
);
const BYTE_ORDER: OptionInfo =
    OptionInfo::new("byte-order", "le|be", "the byte order of every field; le for a trace that is not CTF");
const PACKET_SIZE: OptionInfo =
    OptionInfo::new("packet-size", "SIZE", "cut and pad packets to this size, from 256 bytes to 64M");
const ALIGNMENT: OptionInfo = OptionInfo::new(
    "alignment",
    "byte|natural|packed",
    "start each number on a byte, on a multiple of its size, or on any bit; byte for a trace that is not CTF",
);
const EXTENDED_HEADERS: OptionInfo = OptionInfo::new(
    "extended-headers",
    "needed|always",
    "when an event header takes its form with a full id and time; needed by default",
);

const OPTIONAL_FIELDS: [(&str, &[Role]); 10] = [
    ("magic", &[Role::PacketMagic]),
    ("uuid", &[Role::MetadataUuid]),
    ("stream-id", &[Role::StreamClassId]),
    ("instance-id", &[Role::StreamId]),
    ("times", &[Role::ClockTimestamp, Role::PacketEndTimestamp]),
    ("content-size", &[Role::PacketContentLength]),
    ("packet-size", &[Role::PacketTotalLength]),
    ("sequence", &[Role::PacketSequenceNumber]),
    ("discarded", &[Role::DiscardedEvents]),
    ("all", &Role::ALL),
];

/// The event header that the user asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Header {
    Type1,
    Type2,
    Auto,
}

/// Where numbers start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Alignment {
    Byte,
    Natural,
    Packed,
}

/// The options, parsed. One that is not set keeps what a CTF trace has.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Settings {
    pub(super) header: Option<Header>,
    pub(super) byte_order: Option<ByteOrder>,
    /// In bytes.
    pub(super) packet_size: Option<u64>,
    pub(super) packetized: Option<bool>,
    pub(super) index: bool,
    pub(super) alignment: Option<Alignment>,
    pub(super) always_extended: bool,
    /// The roles that no field of a packet's header or context has.
    pub(super) omitted: Vec<Role>,
    pub(super) compression: Compression,
    pub(super) checksum: Checksum,
}

impl Settings {
    pub(super) fn parse(options: &Options) -> Result<Self> {
        use {Alignment::*, ByteOrder::*, Header::*};
        let packet_size = options.size("packet-size")?;
        if let Some(size) = packet_size.filter(|size| !(256..=64 << 20).contains(size)) {
            return Err(Error::usage(format!("option `packet-size` is {size}, but takes 256 to 64M")));
        }
        let orders = [("le", Little), ("be", Big), ("little", Little), ("big", Big)];
        let extended = options.choice("extended-headers", &[("needed", false), ("always", true)])?;
        Ok(Self {
            header: options.choice("header", &[("type1", Type1), ("type2", Type2), ("auto", Auto)])?,
            byte_order: options.choice("byte-order", &orders)?,
            packet_size,
            packetized: options.choice("metadata", &[("text", false), ("packetized", true)])?,
            index: options.flag("index")?.unwrap_or(false),
            alignment: options
                .choice("alignment", &[("byte", Byte), ("natural", Natural), ("packed", Packed)])?,
            always_extended: extended.unwrap_or(false),
            compression: options.choice("compression", &Compression::ALL)?.unwrap_or_default(),
            checksum: options.choice("checksum", &Checksum::ALL)?.unwrap_or_default(),
            omitted: omitted_roles(options.text("omit").unwrap_or_default())?,
        })
    }

    /// Whether a CTF trace is written as it was read.
    pub(super) fn keeps_layout(&self) -> bool {
        *self
            == Self {
                index: self.index,
                compression: self.compression,
                checksum: self.checksum,
                ..Self::default()
            }
    }

    /// Whether events take other bits than they did, or lie in other packets.
    pub(super) fn moves_events(&self) -> bool {
        self.header.is_some()
            || self.always_extended
            || self.alignment.is_some()
            || self.packet_size.is_some()
    }
}

fn omitted_roles(list: &str) -> Result<Vec<Role>> {
    let mut omitted = Vec::new();
    for name in list.split(',').map(str::trim).filter(|name| !name.is_empty()) {
        let (_, roles) = OPTIONAL_FIELDS.iter().find(|(known, _)| *known == name).ok_or_else(|| {
            Error::usage(format!("option `omit` cannot hold `{name}`"))
                .remedy(did_you_mean(name, OPTIONAL_FIELDS.map(|(known, _)| known)))
        })?;
        omitted.extend(*roles);
    }
    Ok(omitted)
}

//! What a CTF trace has beyond the model: enough to write the same folders, files and packets.
//!
//! Only [`Metadata`] depends on the dialect or the byte order. Users can edit hints, so a sink
//! checks every index and path in them. Specified in `spec/ctf.md`.

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tracebridge_core::{
    HintOwner, Result,
    model::{Bytes, Hints},
};

use super::metadata::{
    HeadForm, MetadataText,
    tree::{ByteOrder, Dialect},
};

/// The key of every hint, whatever the dialect.
const KEY: &str = "ctf";

/// Where [`PacketHint::size`] is in a mark's hints, as a JSON pointer.
pub(crate) const PACKET_SIZE_PATH: &str = "/ctf/size";

/// A value that is kept in [`Hints`].
pub(crate) trait Hint: Serialize + DeserializeOwned {
    fn to_hints(&self) -> Hints {
        Hints::of(KEY, self)
    }

    fn from_hints(hints: &Hints) -> Result<Option<Self>> {
        hints.get(KEY)
    }
}

impl Hint for TraceHint {}
impl Hint for StreamHint {}
impl Hint for ClassHint {}
impl Hint for PacketHint {}

/// The hint of a trace.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct TraceHint {
    /// The distinct metadata files. The first has the most classes, and describes every piece.
    pub(crate) metadata: Vec<Metadata>,
    /// The trace's folders in path order: one, or its rotation chunks or snapshots.
    pub(crate) pieces: Vec<Piece>,
    /// In place of those two: why no metadata describes the trace since it was edited.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) misfit: Option<String>,
}

/// A `metadata` file.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Metadata {
    pub(crate) dialect: Dialect,
    /// Without packet heads or a byte order mark.
    pub(crate) text: String,
    /// The heads of its packets, unless it is plain text.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) packets: Option<MetadataPackets>,
}

impl Metadata {
    pub(crate) fn of(MetadataText { dialect, text, packets, .. }: MetadataText) -> Self {
        let packets =
            packets.map(|it| MetadataPackets { byte_order: it.byte_order, uuid: it.uuid, head: it.head });
        Self { dialect, text, packets }
    }
}

/// What the heads of metadata packets say.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct MetadataPackets {
    pub(crate) byte_order: ByteOrder,
    pub(crate) uuid: [u8; 16],
    /// If it is not the dialect's usual one. The `~` keeps it out of digests, which are older than it.
    #[serde(rename = "~head", default, skip_serializing_if = "is_default")]
    pub(crate) head: Option<HeadForm>,
}

/// One folder of a trace.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Piece {
    /// Its path below the input, with `/` between the parts; empty for the input itself.
    pub(crate) folder: Bytes,
    /// An index into [`TraceHint::metadata`].
    pub(crate) metadata: usize,
    /// The names of its files of size 0.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) empty_files: Vec<Bytes>,
}

/// The hint of a stream. The streams of a trace are in the order of class, instance and path.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct StreamHint {
    /// The id of its stream class.
    pub(crate) class: u64,
    /// Its instance id, if packet headers have one.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) instance: Option<u64>,
    /// Its files, in path order.
    pub(crate) files: Vec<StreamFile>,
}

/// One file of a stream.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct StreamFile {
    /// An index into [`TraceHint::pieces`].
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) piece: usize,
    /// Its name in that folder.
    pub(crate) name: Bytes,
}

/// The hint of an event class.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct ClassHint {
    /// The id of its stream class.
    pub(crate) stream_class: u64,
    /// Its id there.
    pub(crate) id: u64,
}

/// The hint of the `Boundary` mark that starts a packet.
///
/// The mark's `time` and `end` are the packet's, each if it has such a field. They are full clock
/// values, of which a narrow field holds the low bits. Loss marks come right before it, and say
/// nothing that its counters don't.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct PacketHint {
    /// An index into [`StreamHint::files`].
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) file: usize,
    /// Further files that hold the same packet, as overlapping snapshots do.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) copies: Vec<usize>,
    /// In bytes, with its padding.
    pub(crate) size: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) sequence: Option<u64>,
    /// The running total of discarded events.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) discarded: Option<u64>,
    /// The values of the packet header but for its framing, laid out as in a batch.
    #[serde(skip_serializing_if = "is_default", with = "as_hex")]
    pub(crate) header: Vec<u8>,
    /// The same for the packet context: the `Packet` scope of each of its events.
    #[serde(skip_serializing_if = "is_default", with = "as_hex")]
    pub(crate) context: Vec<u8>,
}

/// The ids that `hints` give.
pub(crate) fn explain(owner: HintOwner, hints: &Hints) -> Vec<(&'static str, serde_json::Value)> {
    let ids = match owner {
        HintOwner::Trace => None,
        HintOwner::Stream => (StreamHint::from_hints(hints).ok().flatten())
            .map(|hint| [("id", hint.instance), ("stream class", Some(hint.class))]),
        HintOwner::Class => (ClassHint::from_hints(hints).ok().flatten())
            .map(|hint| [("id", Some(hint.id)), ("stream class", Some(hint.stream_class))]),
    };
    ids.into_iter().flatten().filter_map(|(name, id)| Some((name, id?.into()))).collect()
}

mod as_hex {
    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    pub(super) fn serialize<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&hex::encode(bytes))
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
        hex::decode(String::deserialize(deserializer)?).map_err(D::Error::custom)
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

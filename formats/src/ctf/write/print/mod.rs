//! From a type tree to a `metadata` file.

pub(super) mod draft;
mod draft_tree;
mod json;
#[cfg(test)]
mod tests;
mod tsdl;
mod tsdl_fields;

use crate::ctf::{
    draft::{entries, layout::session},
    hints::{Metadata, MetadataPackets},
    metadata::{
        HeadForm,
        tree::{ByteOrder, Dialect, TraceClass},
    },
};

const PACKET_MAGIC: u32 = 0x75D1_1D57;
/// The size of a metadata packet, as LTTng has it.
const PACKET_BYTES: usize = 4096;

/// The metadata of `trace` in its dialect, unless that cannot describe it.
pub(super) fn describe(trace: &TraceClass, in_packets: bool) -> Option<Metadata> {
    let text = match trace.dialect {
        Dialect::V1 => tsdl::print(trace)?.0,
        Dialect::V2 => json::print(trace),
        Dialect::Draft => draft_tree::print(trace)?,
    };
    let byte_order = trace.byte_order.unwrap_or_default();
    let uuid = match trace.dialect {
        Dialect::Draft => entries::uuid_of(session(trace)),
        _ => trace.uuid.unwrap_or_default(),
    };
    let packets = in_packets.then_some(MetadataPackets { byte_order, uuid, head: None });
    Some(Metadata { dialect: trace.dialect, text, packets })
}

/// Whether TSDL names the selector of some variant by a path with dots, which Babeltrace cannot parse.
pub(super) fn has_dotted_selector(trace: &TraceClass) -> bool {
    trace.dialect == Dialect::V1 && tsdl::print(trace).is_some_and(|(_, found)| found.has_dotted_selector)
}

/// The bytes of the file.
///
/// They differ for each number of `earlier` files of the same text. Snapshots cut one text into packets
/// in different ways, and reading counts each way as a file of its own.
pub(super) fn file(metadata: &Metadata, earlier: usize) -> Vec<u8> {
    let Some(packets) = &metadata.packets else { return metadata.text.clone().into_bytes() };
    let room = PACKET_BYTES - packet_head(metadata.dialect, packets, 0).len();
    let mut file = Vec::new();
    let (first, rest) = metadata.text.as_bytes().split_at(earlier.min(metadata.text.len()));
    for text in first.chunks(room).chain(rest.chunks(room)) {
        file.extend(packet_head(metadata.dialect, packets, room - text.len()));
        file.extend(text);
        file.resize(file.len().next_multiple_of(PACKET_BYTES), 0);
    }
    file
}

/// The head of a metadata packet that ends with `padding` unused bytes.
fn packet_head(dialect: Dialect, packets: &MetadataPackets, padding: usize) -> Vec<u8> {
    let word = |value: u32| match packets.byte_order {
        ByteOrder::Little => value.to_le_bytes(),
        ByteOrder::Big => value.to_be_bytes(),
    };
    let bits = |bytes: usize| word(8 * bytes as u32);
    let (checksum, schemes) = ([0; 4], [0; 3]);
    let sizes = [bits(PACKET_BYTES - padding), bits(PACKET_BYTES)].concat();
    let mut head = [&word(PACKET_MAGIC)[..], &packets.uuid, &checksum, &sizes, &schemes].concat();
    let form = packets.head.filter(|form| form.fits(PACKET_BYTES)).unwrap_or(HeadForm::usual(dialect));
    head.extend(if form.major == 2 { [2, 0] } else { [1, 8] });
    if form.size > head.len() {
        // Three reserved bytes, and the size of the head.
        head.extend([0; 3]);
        head.extend(bits(form.size));
        head.resize(form.size, 0);
    }
    head
}

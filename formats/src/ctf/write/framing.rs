//! The packet headers, packet contexts and event headers that we choose ourselves.
//!
//! They are LTTng's, which every reader knows. Each takes the place of an old scope, if there is
//! one, and keeps that scope's fields that have values.

use tracebridge_core::UniqueNames;

use super::{
    options::{Alignment, Header, Settings},
    walk::{bits_mut, change_all, has_any_role, has_role},
};
use crate::ctf::{
    metadata::tree::{
        Bits, Blob, ByteOrder, FieldClass, Integer, Kind, Length, Location, Mapping, Member, Role, Scope,
        StreamClass, Struct, TraceClass, Variant, VariantOption,
    },
    model::is_framing,
};

/// The ids that a type 1 header holds without its extended form.
const TYPE_1_IDS: u64 = 31;
const SIZES: [Role; 2] = [Role::PacketContentLength, Role::PacketTotalLength];

/// Lays out fields as the options ask.
pub(super) struct Framer<'a> {
    pub(super) settings: &'a Settings,
    pub(super) order: ByteOrder,
}

impl Framer<'_> {
    /// Gives every number of `scope` the byte order and alignment that the user asked for.
    pub(super) fn restyle(&self, scope: &mut FieldClass) {
        let Settings { byte_order, alignment, .. } = self.settings;
        change_all(scope, &mut |class| {
            if let Some(bits) = bits_mut(class) {
                // Fields that share a byte need one byte order.
                if byte_order.is_some() || *alignment == Some(Alignment::Packed) {
                    bits.byte_order = self.order;
                }
                if alignment.is_some() {
                    bits.alignment = self.bits(bits.size).alignment;
                }
            }
        });
    }

    /// Whether a reader can tell where a packet ends before its file does.
    pub(super) fn states_sizes(&self) -> bool {
        !SIZES.iter().all(|role| self.settings.omitted.contains(role))
    }

    /// The bits of a new number of at least `size` bits.
    pub(super) fn bits(&self, size: u8) -> Bits {
        // Without both sizes, a reader may take a packet's last unused bits for an event.
        let whole_bytes = SIZES.iter().any(|role| self.settings.omitted.contains(role));
        let size = if whole_bytes { size.next_multiple_of(8) } else { size };
        let alignment = match self.settings.alignment {
            Some(Alignment::Packed) if !whole_bytes => 1,
            Some(Alignment::Natural) => size.next_power_of_two().max(8),
            _ => 8,
        };
        Bits::new(size, alignment.into(), self.order)
    }

    /// Replaces the packet header and the packet contexts. Fails if a field of one mixes roles with
    /// values.
    pub(super) fn frame_packets(&self, trace: &mut TraceClass, with_instances: bool) -> Option<()> {
        let id_size = if trace.streams.iter().any(|stream| stream.id > u32::MAX.into()) { 64 } else { 32 };
        let header = [
            Some((Role::PacketMagic, 32)),
            trace.uuid.map(|_| (Role::MetadataUuid, 0)),
            Some((Role::StreamClassId, id_size)),
            with_instances.then_some((Role::StreamId, 64)),
        ];
        self.replace(&mut trace.packet_header, Scope::PacketHeader, header.into_iter().flatten())?;
        for stream in &mut trace.streams {
            let times = [Role::ClockTimestamp, Role::PacketEndTimestamp];
            let roles = times.into_iter().filter(|_| stream.clock.is_some()).chain([
                Role::PacketContentLength,
                Role::PacketTotalLength,
                Role::PacketSequenceNumber,
                Role::DiscardedEvents,
            ]);
            self.replace(&mut stream.packet_context, Scope::PacketContext, roles.map(|role| (role, 64)))?;
        }
        Some(())
    }

    /// Replaces the event header. Fails if a field of it mixes roles with values.
    pub(super) fn frame_events(&self, stream: &mut StreamClass) -> Option<()> {
        let highest = stream.events.iter().map(|event| event.id).max();
        let is_type_1 = match self.settings.header.unwrap_or(Header::Auto) {
            Header::Auto => highest.is_some_and(|id| id < TYPE_1_IDS),
            header => header == Header::Type1,
        };
        let (mut id, mut time) = (self.bits(16), self.bits(32));
        if is_type_1 {
            // With no time after it, the id fills its byte.
            let id_size = if stream.clock.is_some() { 5 } else { 8 };
            (id, time) = (Bits::new(id_size, 1, self.order), Bits::new(27, 1, self.order));
        }
        let full_id = self.bits(if highest > Some(u32::MAX.into()) { 64 } else { 32 });
        let timestamp =
            |bits| stream.clock.map(|_| Member::new("timestamp", with_role(bits, Role::ClockTimestamp)));
        let full_id = Member::new("id", with_role(full_id, Role::EventClassId));
        let top = (1 << id.size) - 1;
        let forms = [
            ("compact", (0, top - 1), Vec::from_iter(timestamp(time))),
            ("extended", (top, top), [full_id].into_iter().chain(timestamp(self.bits(64))).collect()),
        ];

        let kept = values_of(&mut stream.event_header)?;
        let mut namer = UniqueNames::without(kept.iter().map(|member| member.name.as_str()));
        let mut members = selected_forms(id, forms, &mut namer);
        members.extend(kept);
        stream.event_header = Some(structure(members, 8));
        Some(())
    }

    fn replace(
        &self,
        old: &mut Option<FieldClass>,
        scope: Scope,
        fields: impl Iterator<Item = (Role, u8)>,
    ) -> Option<()> {
        let kept = values_of(old)?;
        let mut namer = UniqueNames::without(kept.iter().map(|member| member.name.as_str()));
        let mut members = Vec::new();
        for (role, size) in fields.filter(|(role, _)| !self.settings.omitted.contains(role)) {
            let class = match role {
                Role::MetadataUuid => {
                    let blob = Blob { length: Length::Static(16), media_type: None };
                    FieldClass { roles: vec![role], ..Kind::Blob(blob).into() }
                }
                _ => with_role(self.bits(size), role),
            };
            members.push(Member::new(namer.claim(role.tsdl_name(scope)?.to_owned()), class));
        }
        members.extend(kept);
        *old = (!members.is_empty()).then(|| structure(members, 8));
        Some(())
    }
}

/// Whether packets tell the streams of one class apart.
pub(super) fn has_instances(trace: &TraceClass) -> bool {
    has_role(&trace.packet_header, Role::StreamId)
}

/// A struct of `members`.
pub(super) fn structure(members: Vec<Member>, min_alignment: u64) -> FieldClass {
    Kind::Struct(Struct { members, min_alignment }).into()
}

/// An id, and a variant of the `forms` that it selects.
fn selected_forms(
    id: Bits,
    forms: [(&str, (i128, i128), Vec<Member>); 2],
    namer: &mut UniqueNames,
) -> Vec<Member> {
    let (mut integer, mut options) = (Integer::new(id, false), Vec::new());
    for (name, range, members) in forms {
        integer.mappings.push(Mapping { name: name.to_owned(), ranges: vec![range] });
        let (name, class) = (Some(name.to_owned()), structure(members, 1));
        options.push(VariantOption { name, ranges: vec![range], class, attributes: Default::default() });
    }
    let id = FieldClass { roles: vec![Role::EventClassId], ..Kind::Integer(integer).into() };
    let id = Member::new(namer.claim("id".to_owned()), id);
    let selector = Location { scope: Scope::EventHeader, path: vec![id.name.clone()] };
    vec![id, Member::new(namer.claim("v".to_owned()), Kind::Variant(Variant { selector, options }))]
}

fn with_role(bits: Bits, role: Role) -> FieldClass {
    FieldClass { roles: vec![role], ..Kind::Integer(Integer::new(bits, false)).into() }
}

/// Takes the members of `scope` that have values, unless one of them has a role inside.
fn values_of(scope: &mut Option<FieldClass>) -> Option<Vec<Member>> {
    let mut members = scope.take().map_or_else(Vec::new, |scope| scope.members().to_vec());
    members.retain(|member| !is_framing(&member.class));
    (!members.iter().any(|member| has_any_role(&member.class))).then_some(members)
}

//! The scopes that fields lie in and the roles that they play, with their names in each dialect.

/// The six top-level structs, in the order of decoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Scope {
    PacketHeader,
    PacketContext,
    EventHeader,
    CommonContext,
    SpecificContext,
    Payload,
}

impl Scope {
    /// Every scope, in order.
    pub(crate) const ALL: [Self; 6] = [
        Self::PacketHeader,
        Self::PacketContext,
        Self::EventHeader,
        Self::CommonContext,
        Self::SpecificContext,
        Self::Payload,
    ];

    /// The start of an absolute path in TSDL.
    pub(crate) fn tsdl_name(self) -> &'static str {
        match self {
            Self::PacketHeader => "trace.packet.header",
            Self::PacketContext => "stream.packet.context",
            Self::EventHeader => "stream.event.header",
            Self::CommonContext => "stream.event.context",
            Self::SpecificContext => "event.context",
            Self::Payload => "event.fields",
        }
    }

    /// The origin of a field location in CTF 2.
    pub(crate) fn json_name(self) -> &'static str {
        match self {
            Self::PacketHeader => "packet-header",
            Self::PacketContext => "packet-context",
            Self::EventHeader => "event-record-header",
            Self::CommonContext => "event-record-common-context",
            Self::SpecificContext => "event-record-specific-context",
            Self::Payload => "event-record-payload",
        }
    }
}

/// What a field means to the decoder. Where several fields have a role, the last one read counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Role {
    /// Packet header: holds 0xC1FC1FC1.
    PacketMagic,
    /// Packet header: always a static blob of 16 bytes, into which 1.8's `uuid[16]` is turned.
    MetadataUuid,
    /// Packet header.
    StreamClassId,
    /// Packet header: 1.8's `stream_instance_id`.
    StreamId,
    /// Packet context: in bits.
    PacketTotalLength,
    /// Packet context: in bits.
    PacketContentLength,
    /// Packet context (the packet's begin time) or event header: updates the stream's clock.
    ClockTimestamp,
    /// Packet context: leaves the stream's clock as it is.
    PacketEndTimestamp,
    /// Packet context: a running total.
    DiscardedEvents,
    /// Packet context.
    PacketSequenceNumber,
    /// Event header.
    EventClassId,
}

impl Role {
    /// Every role.
    pub(crate) const ALL: [Self; 11] = [
        Self::PacketMagic,
        Self::MetadataUuid,
        Self::StreamClassId,
        Self::StreamId,
        Self::PacketTotalLength,
        Self::PacketContentLength,
        Self::ClockTimestamp,
        Self::PacketEndTimestamp,
        Self::DiscardedEvents,
        Self::PacketSequenceNumber,
        Self::EventClassId,
    ];

    /// The role's name in CTF 2.
    pub(crate) fn json_name(self) -> &'static str {
        match self {
            Self::PacketMagic => "packet-magic-number",
            Self::MetadataUuid => "metadata-stream-uuid",
            Self::StreamClassId => "data-stream-class-id",
            Self::StreamId => "data-stream-id",
            Self::PacketTotalLength => "packet-total-length",
            Self::PacketContentLength => "packet-content-length",
            Self::ClockTimestamp => "default-clock-timestamp",
            Self::PacketEndTimestamp => "packet-end-default-clock-timestamp",
            Self::DiscardedEvents => "discarded-event-record-counter-snapshot",
            Self::PacketSequenceNumber => "packet-sequence-number",
            Self::EventClassId => "event-record-class-id",
        }
    }

    /// The member name that gives a field of `scope` this role in 1.8; none if the role has no
    /// place in that scope.
    pub(crate) fn tsdl_name(self, scope: Scope) -> Option<&'static str> {
        Some(match (scope, self) {
            (Scope::PacketHeader, Self::PacketMagic) => "magic",
            (Scope::PacketHeader, Self::MetadataUuid) => "uuid",
            (Scope::PacketHeader, Self::StreamClassId) => "stream_id",
            (Scope::PacketHeader, Self::StreamId) => "stream_instance_id",
            (Scope::PacketContext, Self::PacketTotalLength) => "packet_size",
            (Scope::PacketContext, Self::PacketContentLength) => "content_size",
            (Scope::PacketContext, Self::ClockTimestamp) => "timestamp_begin",
            (Scope::PacketContext, Self::PacketEndTimestamp) => "timestamp_end",
            (Scope::PacketContext, Self::DiscardedEvents) => "events_discarded",
            (Scope::PacketContext, Self::PacketSequenceNumber) => "packet_seq_num",
            (Scope::EventHeader, Self::ClockTimestamp) => "timestamp",
            (Scope::EventHeader, Self::EventClassId) => "id",
            _ => return None,
        })
    }
}

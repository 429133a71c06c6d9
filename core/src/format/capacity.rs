//! What a sink can hold, from which the planner picks the adapters before it.

/// How well a sink holds one particular trace.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fit {
    /// Its source will give back an equal trace. No origin record is stored.
    Exact,
    /// Like [`Fit::Exact`], but the user asked for other packet boundaries.
    Repacked,
    /// It takes the trace as it is, and nothing reads it back.
    View,
    /// It takes the trace as it is. Its source will give back the same streams, classes, events
    /// and marks under the same ids, but with other names, hints or kindred types: an integer for
    /// a bool, a list or array of bytes for a blob, a list for an optional. The origin record
    /// holds the schema, which must not grow after the start.
    Retyped {
        /// False if the user asked for other packet boundaries.
        keeps_boundaries: bool,
    },
    /// It needs the trace lowered to its [`Capacity`]. The origin record holds the rest.
    ///
    /// The sink then gets one trace, one clock, no marks and no hints, and every event has a time.
    /// Its source must give back the same events in the same order, with the same times, and the
    /// same bytes for the values of the `Class` and `Payload` scopes. Names are only for show: the
    /// sink may change them as its format requires.
    Lowered(Capacity),
    /// Its traces are written apart, each group into a folder of its own with a fit of its own. Only the
    /// graph decides this, where a format that is a folder would need several traces lowered to one.
    #[doc(hidden)]
    Apart {
        /// False if the user asked for other packet boundaries.
        keeps_boundaries: bool,
    },
    /// Like [`Fit::Exact`], but the user asked to add or remove an index that the trace's hints
    /// tell of, so its source will give back other hints.
    #[doc(hidden)]
    Reindexed {
        /// False if the user asked for other packet boundaries.
        keeps_boundaries: bool,
    },
}

impl Fit {
    /// The most folders of [`Fit::Apart`], each of which takes open files and buffers.
    #[doc(hidden)]
    pub const MOST_PARTS: usize = 128;
}

/// The shape of the events that a sink takes from a foreign trace.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Capacity {
    /// Whether it takes structs, arrays, lists and variants, and a `Class` scope. A list then
    /// comes right after an unsigned sibling that holds its length, and a variant right after an
    /// enumeration whose values are the indices of its options.
    ///
    /// If not, a class is only a payload of bools, integers, floats and texts.
    pub nested: bool,
    /// Whether a sink that nests takes variants. If not, each is a text of JSON.
    pub variants: bool,
    /// Whether time must never fall. It then gets a single sorted stream, and each class starts
    /// with the same `Stream` scope: one text that names the original stream.
    pub sorted: bool,
    /// Whether events can have an end, which is never before their time.
    pub ends: bool,
    /// Whether its times have to be nanoseconds, from an offset that is not negative.
    pub nanoseconds: bool,
    /// The latest time that it takes, in nanoseconds from the clock's origin.
    pub latest: Option<u64>,
    /// Whether a text may hold NUL. Texts are always valid UTF-8.
    pub nul_in_text: bool,
    /// The most fields of an event that is not nested.
    pub fields: usize,
    /// The most bytes of an event that is not nested, counting its name, and for each field its
    /// name, 11 bytes and any text. At least 1,024.
    pub event_bytes: usize,
    /// The names of the one or two words that the format's source gives each event as its `Stream` scope.
    ///
    /// If there are any, the classes that [`crate::Format::holds_class`] are not lowered. Their `Stream`
    /// scope has some of these words. They keep their hints, as do streams and the first trace.
    #[doc(hidden)]
    pub own_context: &'static [&'static str],
}

impl Default for Capacity {
    /// Flat events of any size, in any order, with raw times and no end.
    fn default() -> Self {
        Self {
            nested: false,
            variants: true,
            sorted: false,
            ends: false,
            nanoseconds: false,
            latest: None,
            nul_in_text: false,
            fields: usize::MAX,
            event_bytes: usize::MAX,
            own_context: &[],
        }
    }
}

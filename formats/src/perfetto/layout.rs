//! The numbers of the fields that we read or write, by message of Perfetto's `perfetto_trace.proto`.

pub(super) mod trace {
    pub const PACKET: u32 = 1;
}

pub(super) mod packet {
    pub const FTRACE_EVENTS: u32 = 1;
    pub const PROCESS_TREE: u32 = 2;
    pub const TRUSTED_UID: u32 = 3;
    pub const CLOCK_SNAPSHOT: u32 = 6;
    pub const TIMESTAMP: u32 = 8;
    pub const SEQUENCE_ID: u32 = 10;
    pub const TRACK_EVENT: u32 = 11;
    pub const INTERNED_DATA: u32 = 12;
    pub const SEQUENCE_FLAGS: u32 = 13;
    pub const SYNCHRONIZATION_MARKER: u32 = 36;
    pub const IS_CLEARED: u32 = 41;
    pub const FOLLOWS_LOSS: u32 = 42;
    pub const PROCESS_DESCRIPTOR: u32 = 43;
    pub const THREAD_DESCRIPTOR: u32 = 44;
    pub const SYSTEM_INFO: u32 = 45;
    pub const DEFLATED: u32 = 50;
    pub const GPU_COUNTERS: u32 = 52;
    pub const CLOCK_ID: u32 = 58;
    pub const DEFAULTS: u32 = 59;
    pub const TRACK_DESCRIPTOR: u32 = 60;
    pub const TRUSTED_PID: u32 = 79;
    pub const IS_FIRST: u32 = 87;
    pub const MACHINE_ID: u32 = 98;
    pub const ZSTD: u32 = 133;

    /// The field of `GPU_COUNTERS` that names them.
    pub const GPU_DESCRIPTOR: u32 = 1;

    /// Values of `SEQUENCE_FLAGS`.
    pub const STATE_CLEARED: u64 = 1;
    pub const NEEDS_STATE: u64 = 2;
}

pub(super) mod event {
    pub const TIME_DELTA_US: u32 = 1;
    pub const THREAD_TIME_DELTA_US: u32 = 2;
    pub const CATEGORY_IIDS: u32 = 3;
    pub const ANNOTATIONS: u32 = 4;
    pub const LEGACY: u32 = 6;
    pub const INSTRUCTIONS_DELTA: u32 = 8;
    pub const TYPE: u32 = 9;
    pub const NAME_IID: u32 = 10;
    pub const TRACK_UUID: u32 = 11;
    pub const EXTRA_VALUES: u32 = 12;
    pub const TIME_US: u32 = 16;
    pub const THREAD_TIME_US: u32 = 17;
    pub const INSTRUCTIONS: u32 = 20;
    pub const CATEGORIES: u32 = 22;
    pub const NAME: u32 = 23;
    pub const COUNTER_VALUE: u32 = 30;
    pub const EXTRA_TRACKS: u32 = 31;
    pub const OLD_FLOW_IDS: u32 = 36;
    pub const OLD_TERMINATING_FLOW_IDS: u32 = 42;
    pub const DOUBLE_COUNTER_VALUE: u32 = 44;
    pub const EXTRA_DOUBLE_TRACKS: u32 = 45;
    pub const EXTRA_DOUBLE_VALUES: u32 = 46;
    pub const FLOW_IDS: u32 = 47;
    pub const TERMINATING_FLOW_IDS: u32 = 48;

    /// Values of `TYPE`.
    pub const BEGIN: u64 = 1;
    pub const END: u64 = 2;
    pub const INSTANT: u64 = 3;
    pub const COUNTER: u64 = 4;
}

pub(super) mod legacy {
    pub const NAME_IID: u32 = 1;
    pub const PHASE: u32 = 2;
    pub const DURATION_US: u32 = 3;
    pub const UNSCOPED_ID: u32 = 6;
    pub const ID_SCOPE: u32 = 7;
    pub const LOCAL_ID: u32 = 10;
    pub const GLOBAL_ID: u32 = 11;
    pub const BINDS_TO_ENCLOSING: u32 = 12;
    pub const FLOW_DIRECTION: u32 = 13;
    pub const PID: u32 = 18;
    pub const TID: u32 = 19;

    /// The value of `FLOW_DIRECTION` for a flow that ends. Higher ones go on.
    pub const FLOW_IN: u8 = 1;
}

pub(super) mod snapshot {
    pub const CLOCKS: u32 = 1;
    pub const TRACE_CLOCK: u32 = 2;

    /// The fields of `CLOCKS`.
    pub const ID: u32 = 1;
    pub const TIME: u32 = 2;
    pub const IS_INCREMENTAL: u32 = 3;
    pub const UNIT: u32 = 4;

    /// Values of `ID`.
    pub const REALTIME: u64 = 1;
    pub const BOOTTIME: u64 = 6;
    pub const OF_SEQUENCE: std::ops::Range<u64> = 64..128;
}

/// The older form of an annotation's value.
pub(super) mod nested {
    pub const TYPE: u32 = 1;
    pub const KEYS: u32 = 2;
    pub const MEMBERS: u32 = 3;
    pub const ELEMENTS: u32 = 4;
    pub const SIGNED: u32 = 5;
    pub const DOUBLE: u32 = 6;
    pub const BOOL: u32 = 7;
    pub const STRING: u32 = 8;

    /// Values of `TYPE`.
    pub const MAP: u64 = 1;
    pub const ARRAY: u64 = 2;
}

pub(super) mod annotation {
    pub const NAME_IID: u32 = 1;
    pub const BOOL: u32 = 2;
    pub const UNSIGNED: u32 = 3;
    pub const SIGNED: u32 = 4;
    pub const DOUBLE: u32 = 5;
    pub const STRING: u32 = 6;
    pub const POINTER: u32 = 7;
    pub const NESTED: u32 = 8;
    pub const JSON: u32 = 9;
    pub const NAME: u32 = 10;
    pub const MEMBERS: u32 = 11;
    pub const ELEMENTS: u32 = 12;
    pub const STRING_IID: u32 = 17;
}

pub(super) mod interned {
    pub const CATEGORIES: u32 = 1;
    pub const EVENT_NAMES: u32 = 2;
    pub const ANNOTATION_NAMES: u32 = 3;
    pub const ANNOTATION_STRINGS: u32 = 29;

    /// The fields of an entry of any of these.
    pub const IID: u32 = 1;
    pub const TEXT: u32 = 2;
}

pub(super) mod track {
    pub const UUID: u32 = 1;
    pub const NAME: u32 = 2;
    pub const PROCESS: u32 = 3;
    pub const THREAD: u32 = 4;
    pub const PARENT_UUID: u32 = 5;
    pub const COUNTER: u32 = 8;
    pub const STATIC_NAME: u32 = 10;
    pub const ATRACE_NAME: u32 = 13;

    /// The fields of `COUNTER`.
    pub const COUNTER_TYPE: u32 = 1;
    pub const MULTIPLIER: u32 = 4;
    pub const IS_INCREMENTAL: u32 = 5;

    /// The fields of `PROCESS` and `THREAD`.
    pub const PID: u32 = 1;
    pub const TID: u32 = 2;
    pub const THREAD_NAME: u32 = 5;
    pub const PROCESS_NAME: u32 = 6;
    /// Those of `THREAD` from which the deltas of legacy events count: time, thread time and instructions.
    pub const REFERENCES: [u32; 3] = [6, 7, 8];
}

pub(super) mod system {
    pub const UTSNAME: u32 = 1;

    /// The fields of `UTSNAME`.
    pub const SYSNAME: u32 = 1;
    pub const RELEASE: u32 = 3;
}

pub(super) mod ftrace {
    pub const CPU: u32 = 1;
    pub const EVENT: u32 = 2;
    pub const LOST_EVENTS: u32 = 3;
    pub const COMPACT: u32 = 4;
    pub const CLOCK: u32 = 5;
    pub const CLOCK_TIME: u32 = 6;
    pub const BOOT_TIME: u32 = 7;
    /// Where the CPU's last bundle ended, in two spellings.
    pub const OLD_PREVIOUS_END: u32 = 9;
    pub const PREVIOUS_END: u32 = 10;

    /// The fields of `EVENT`.
    pub const TIMESTAMP: u32 = 1;
    pub const PID: u32 = 2;
    pub const PRINT: u32 = 3;
    pub const SWITCH: u32 = 4;
    pub const FLAGS: u32 = 5;
    pub const CPU_FREQUENCY: u32 = 11;
    pub const WAKING: u32 = 20;
    pub const NEW_TASK: u32 = 235;
    pub const RENAME: u32 = 236;
    pub const PROCESS_FREE: u32 = 240;

    /// The field of `PRINT` with its text.
    pub const PRINT_TEXT: u32 = 2;

    /// The fields of `RENAME`.
    pub const RENAME_PID: u32 = 1;
    pub const RENAME_NEW_NAME: u32 = 3;

    /// The fields of `NEW_TASK`.
    pub const NEW_TASK_PID: u32 = 1;
    pub const NEW_TASK_NAME: u32 = 2;
    pub const NEW_TASK_FLAGS: u32 = 3;

    /// The name, number and priority of a task, in `SWITCH`, `WAKING` and `PROCESS_FREE`.
    pub const TASK: [u32; 3] = [1, 2, 3];
    pub const SWITCH_STATE: u32 = 4;
    pub const SWITCH_NEXT_TASK: [u32; 3] = [5, 6, 7];
    pub const WAKING_TARGET_CPU: u32 = 5;
}

/// The columns of `CompactSched`.
pub(super) mod compact {
    pub const SWITCH_TIMES: u32 = 1;
    pub const SWITCH_STATES: u32 = 2;
    pub const SWITCH_PIDS: u32 = 3;
    pub const SWITCH_PRIORITIES: u32 = 4;
    pub const NAMES: u32 = 5;
    pub const SWITCH_NAMES: u32 = 6;
    pub const WAKING_TIMES: u32 = 7;
    pub const WAKING_PIDS: u32 = 8;
    pub const WAKING_CPUS: u32 = 9;
    pub const WAKING_PRIORITIES: u32 = 10;
    pub const WAKING_NAMES: u32 = 11;
    pub const WAKING_FLAGS: u32 = 12;

    /// One more than the highest.
    pub const COUNT: usize = 13;
}

//! The numbers of the fields that we write, by message of Perfetto's `perfetto_trace.proto`.

pub(super) mod trace {
    pub const PACKET: u32 = 1;
}

pub(super) mod packet {
    pub const FTRACE_EVENTS: u32 = 1;
    pub const TIMESTAMP: u32 = 8;
    pub const SEQUENCE_ID: u32 = 10;
    pub const TRACK_EVENT: u32 = 11;
    pub const INTERNED_DATA: u32 = 12;
    pub const SEQUENCE_FLAGS: u32 = 13;
    pub const SYSTEM_INFO: u32 = 45;
    pub const TRACK_DESCRIPTOR: u32 = 60;
    pub const MACHINE_ID: u32 = 98;

    /// Values of `SEQUENCE_FLAGS`.
    pub const STATE_CLEARED: u64 = 1;
    pub const NEEDS_STATE: u64 = 2;
}

pub(super) mod event {
    pub const CATEGORY_IIDS: u32 = 3;
    pub const ANNOTATIONS: u32 = 4;
    pub const TYPE: u32 = 9;
    pub const NAME_IID: u32 = 10;
    pub const TRACK_UUID: u32 = 11;
    pub const CATEGORIES: u32 = 22;
    pub const NAME: u32 = 23;
    pub const COUNTER_VALUE: u32 = 30;
    pub const DOUBLE_COUNTER_VALUE: u32 = 44;
    pub const FLOW_IDS: u32 = 47;
    pub const TERMINATING_FLOW_IDS: u32 = 48;

    /// Values of `TYPE`.
    pub const BEGIN: u64 = 1;
    pub const END: u64 = 2;
    pub const INSTANT: u64 = 3;
    pub const COUNTER: u64 = 4;
}

pub(super) mod annotation {
    pub const NAME_IID: u32 = 1;
    pub const BOOL: u32 = 2;
    pub const UNSIGNED: u32 = 3;
    pub const SIGNED: u32 = 4;
    pub const DOUBLE: u32 = 5;
    pub const STRING: u32 = 6;
    pub const POINTER: u32 = 7;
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

    /// The fields of `PROCESS` and `THREAD`.
    pub const PID: u32 = 1;
    pub const TID: u32 = 2;
    pub const THREAD_NAME: u32 = 5;
    pub const PROCESS_NAME: u32 = 6;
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

    /// The fields of `EVENT`.
    pub const TIMESTAMP: u32 = 1;
    pub const PID: u32 = 2;
    pub const SWITCH: u32 = 4;
    pub const WAKING: u32 = 20;
    pub const NEW_TASK: u32 = 235;
    pub const RENAME: u32 = 236;
    pub const PROCESS_FREE: u32 = 240;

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

//! The flat messages whose fields become fields of the model one to one, and the names of the packets that we carry.

use crate::shared::sketch::Kind::{self, *};

/// The number, name and type of each field that we read.
pub(super) type Table = &'static [(u32, &'static str, Kind)];

/// Its three kinds of name are all called as the context that events get from it, so that one edit finds them all.
pub(super) const TRACK: Table = &[
    (1, "uuid", Hex),
    (2, "track", Text),
    (5, "parent_uuid", Hex),
    (9, "disallow_merging_with_system_tracks", Bool),
    (10, "track", Text),
    (11, "child_ordering", Signed32),
    (12, "sibling_order_rank", Signed32),
    (13, "track", Text),
    (14, "description", Text),
    (15, "sibling_merge_behavior", Signed32),
    (16, "sibling_merge_key", Text),
    (17, "sibling_merge_key_int", Unsigned),
];

/// The messages inside a track's descriptor, by their field there.
pub(super) const TRACK_KINDS: [(u32, Table); 3] = [
    (4, &[(1, "pid", Signed32), (2, "tid", Signed), (3, "sort_index", Signed32), (5, "thread_name", Text)]),
    (
        3,
        &[
            (1, "pid", Signed32),
            (2, "cmdline", Text),
            (3, "sort_index", Signed32),
            (5, "process_priority", Signed32),
            (6, "process_name", Text),
            (7, "start_timestamp_ns", Signed),
            (8, "process_labels", Text),
        ],
    ),
    (
        8,
        &[
            (1, "counter_type", Signed32),
            (2, "categories", Text),
            (3, "unit", Signed32),
            (6, "unit_name", Text),
            (7, "y_axis_share_key", Text),
        ],
    ),
];

/// The entries of a process tree, by their field there.
pub(super) const TASKS: [(u32, &str, Table); 2] = [
    (
        1,
        "process",
        &[
            (1, "pid", Signed32),
            (2, "ppid", Signed32),
            (3, "cmdline", Text),
            (5, "uid", Signed32),
            (7, "process_start_from_boot", Unsigned),
            (8, "is_kthread", Bool),
            (9, "cmdline_is_comm", Bool),
        ],
    ),
    (2, "thread", &[(1, "tid", Signed32), (2, "name", Text), (3, "tgid", Signed32)]),
];

pub(super) const LEGACY: Table = &[
    (2, "phase", Signed32),
    (3, "duration_us", Signed),
    (4, "thread_duration_us", Signed),
    (6, "unscoped_id", Hex),
    (7, "id_scope", Text),
    (8, "bind_id", Hex),
    (9, "use_async_tts", Bool),
    (10, "local_id", Hex),
    (11, "global_id", Hex),
    (12, "bind_to_enclosing", Bool),
    (13, "flow_direction", Signed32),
    (14, "instant_event_scope", Signed32),
    (15, "thread_instruction_delta", Signed),
    (18, "pid_override", Signed32),
    (19, "tid_override", Signed32),
];

/// The kernel's events that we read, in the order of their fields in `FtraceEvent`.
const FTRACE: &[(u32, &str, Table)] = &[
    (3, "print", &[(1, "ip", Hex), (2, "buf", Text)]),
    (
        4,
        "sched_switch",
        &[
            (1, "prev_comm", Text),
            (2, "prev_pid", Signed32),
            (3, "prev_prio", Signed32),
            (4, "prev_state", Signed),
            (5, "next_comm", Text),
            (6, "next_pid", Signed32),
            (7, "next_prio", Signed32),
        ],
    ),
    (11, "cpu_frequency", &[(1, "state", Unsigned32), (2, "cpu_id", Unsigned32)]),
    (
        12,
        "cpu_frequency_limits",
        &[(1, "min_freq", Unsigned32), (2, "max_freq", Unsigned32), (3, "cpu_id", Unsigned32)],
    ),
    (13, "cpu_idle", &[(1, "state", Unsigned32), (2, "cpu_id", Unsigned32)]),
    (16, "clock_set_rate", &[(1, "name", Text), (2, "state", Unsigned), (3, "cpu_id", Unsigned)]),
    (
        17,
        "sched_wakeup",
        &[
            (1, "comm", Text),
            (2, "pid", Signed32),
            (3, "prio", Signed32),
            (4, "success", Signed32),
            (5, "target_cpu", Signed32),
        ],
    ),
    (18, "sched_blocked_reason", &[(1, "pid", Signed32), (2, "caller", Hex), (3, "io_wait", Unsigned32)]),
    (
        20,
        "sched_waking",
        &[
            (1, "comm", Text),
            (2, "pid", Signed32),
            (3, "prio", Signed32),
            (4, "success", Signed32),
            (5, "target_cpu", Signed32),
        ],
    ),
    (24, "softirq_entry", &[(1, "vec", Unsigned32)]),
    (25, "softirq_exit", &[(1, "vec", Unsigned32)]),
    (26, "softirq_raise", &[(1, "vec", Unsigned32)]),
    (36, "irq_handler_entry", &[(1, "irq", Signed32), (2, "name", Text), (3, "handler", Unsigned32)]),
    (37, "irq_handler_exit", &[(1, "irq", Signed32), (2, "ret", Signed32)]),
    (57, "workqueue_execute_end", &[(1, "work", Hex), (2, "function", Hex)]),
    (58, "workqueue_execute_start", &[(1, "work", Hex), (2, "function", Hex)]),
    (113, "suspend_resume", &[(1, "action", Text), (2, "val", Signed32), (3, "start", Unsigned32)]),
    (
        114,
        "sched_wakeup_new",
        &[
            (1, "comm", Text),
            (2, "pid", Signed32),
            (3, "prio", Signed32),
            (4, "success", Signed32),
            (5, "target_cpu", Signed32),
        ],
    ),
    (
        235,
        "task_newtask",
        &[(1, "pid", Signed32), (2, "comm", Text), (3, "clone_flags", Hex), (4, "oom_score_adj", Signed32)],
    ),
    (
        236,
        "task_rename",
        &[(1, "pid", Signed32), (2, "oldcomm", Text), (3, "newcomm", Text), (4, "oom_score_adj", Signed32)],
    ),
    (237, "sched_process_exec", &[(1, "filename", Text), (2, "pid", Signed32), (3, "old_pid", Signed32)]),
    (
        238,
        "sched_process_exit",
        &[(1, "comm", Text), (2, "pid", Signed32), (3, "tgid", Signed32), (4, "prio", Signed32)],
    ),
    (
        239,
        "sched_process_fork",
        &[
            (1, "parent_comm", Text),
            (2, "parent_pid", Signed32),
            (3, "child_comm", Text),
            (4, "child_pid", Signed32),
        ],
    ),
    (240, "sched_process_free", &[(1, "comm", Text), (2, "pid", Signed32), (3, "prio", Signed32)]),
    (242, "sched_process_wait", &[(1, "comm", Text), (2, "pid", Signed32), (3, "prio", Signed32)]),
    (
        313,
        "rss_stat",
        &[(1, "member", Signed32), (2, "size", Signed), (3, "curr", Unsigned32), (4, "mm_id", Unsigned32)],
    ),
    (324, "signal_deliver", &[(1, "code", Signed32), (2, "sa_flags", Unsigned), (3, "sig", Signed32)]),
    (
        325,
        "signal_generate",
        &[
            (1, "code", Signed32),
            (2, "comm", Text),
            (3, "group", Signed32),
            (4, "pid", Signed32),
            (5, "result", Signed32),
            (6, "sig", Signed32),
        ],
    ),
    (326, "oom_score_adj_update", &[(1, "comm", Text), (2, "oom_score_adj", Signed32), (3, "pid", Signed32)]),
    (329, "sys_enter", &[(1, "id", Signed), (2, "args", Words)]),
    (330, "sys_exit", &[(1, "id", Signed), (2, "ret", Signed)]),
    (332, "gpu_frequency", &[(1, "gpu_id", Unsigned32), (2, "state", Unsigned32)]),
    (
        491,
        "sched_migrate_task",
        &[
            (1, "comm", Text),
            (2, "pid", Signed32),
            (3, "prio", Signed32),
            (4, "orig_cpu", Signed32),
            (5, "dest_cpu", Signed32),
            (6, "running", Signed32),
            (7, "load", Unsigned32),
        ],
    ),
];

/// The name and the fields of the event in this field of `FtraceEvent`.
pub(super) fn ftrace_event(number: u32) -> Option<(&'static str, Table)> {
    let index = FTRACE.binary_search_by_key(&number, |event| event.0).ok()?;
    Some((FTRACE[index].1, FTRACE[index].2))
}

/// The fields of `TracePacket` that hold its content.
const PACKET_KINDS: &str = "1:ftrace_events 2:process_tree 4:inode_file_map 5:chrome_events 6:clock_snapshot 7:sys_stats \
    9:process_stats 11:track_event 12:interned_data 33:trace_config 34:ftrace_stats 35:trace_stats \
    36:synchronization_marker 37:profile_packet 38:battery 39:android_log 40:power_rails \
    43:process_descriptor 44:thread_descriptor 45:system_info 46:trigger 47:packages_list \
    48:chrome_benchmark_metadata 49:perfetto_metatrace 50:compressed_packets 51:chrome_metadata \
    52:gpu_counter_event 53:gpu_render_stage_event 54:streaming_profile_packet 57:graphics_frame_event \
    59:trace_packet_defaults 60:track_descriptor 61:module_symbols 62:vulkan_memory_event 63:gpu_log \
    64:deobfuscation_mapping 65:vulkan_api_event 66:perf_sample 67:cpu_info 68:smaps_packet 69:service_event \
    70:initial_display_state 71:gpu_mem_total_event 72:extension_descriptor 73:memory_tracker_snapshot \
    74:streaming_allocation 75:streaming_free 77:android_energy_estimation_breakdown 78:ui_state \
    82:translation_table 83:android_game_intervention_list 84:statsd_atom 86:android_system_property \
    89:trace_uuid 90:track_event_range_of_interest 91:entity_state_residency 95:etw_events 99:v8_js_code \
    100:v8_internal_code 101:v8_wasm_code 102:v8_reg_exp_code 103:v8_code_move 107:remote_clock_sync \
    109:chrome_trigger 110:pixel_modem_events 111:pixel_modem_token_database 113:clone_snapshot_trigger \
    115:kernel_wakelock_data 117:generic_kernel_task_state_event 118:generic_kernel_cpu_freq_event \
    119:cpu_per_uid_data 120:generic_kernel_task_rename_event 122:generic_kernel_process_tree 123:user_list \
    124:trace_provenance 125:protovms 126:trace_attributes 127:android_aflags 128:gpu_info \
    129:generic_gpu_frequency_event 130:interrupt_info 131:art_process_metadata 132:journald_event \
    133:zstd_compressed_packets 134:concurrent_session_event 135:stack_sample 138:recovered_trace_info \
    76:frame_timeline_event 56:heap_graph 80:android_camera_frame_event 81:android_camera_session_stats \
    88:network_packet 92:network_packet_bundle";

/// The name of a field of `TracePacket` that holds its content.
pub(super) fn packet_kind(number: u32) -> Option<&'static str> {
    static NAMES: std::sync::LazyLock<std::collections::BTreeMap<u32, &str>> =
        std::sync::LazyLock::new(|| {
            let pairs = PACKET_KINDS.split(' ').filter_map(|pair| pair.split_once(':'));
            pairs.filter_map(|(number, name)| Some((number.parse().ok()?, name))).collect()
        });
    NAMES.get(&number).copied()
}

/// Whether packets of this kind describe the whole trace, whatever their time.
pub(super) fn is_standing(kind: &str) -> bool {
    const STANDING: &str = "chrome_benchmark_metadata chrome_events chrome_metadata clock_snapshot cpu_info \
        deobfuscation_mapping extension_descriptor gpu_info interrupt_info module_symbols packages_list \
        pixel_modem_token_database remote_clock_sync system_info thread_descriptor trace_attributes trace_config \
        trace_provenance trace_uuid translation_table user_list";
    STANDING.split(' ').any(|standing| standing == kind)
}

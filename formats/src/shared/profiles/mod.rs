//! What we know of each producer, as the tables that `docs/profiles.md` describes.

/// Where two say something about one event, the earlier wins.
pub(crate) const BUILT_IN: &[&str] = &[
    include_str!("syscalls-x86_64.toml"),
    include_str!("syscalls-aarch64.toml"),
    include_str!("ftrace.toml"),
    include_str!("lttng-kernel.toml"),
    include_str!("lttng-kernel-old.toml"),
    include_str!("perf.toml"),
    include_str!("lttng-ust.toml"),
    include_str!("perf-code.toml"),
    include_str!("ros2.toml"),
    include_str!("zephyr.toml"),
    include_str!("dpdk.toml"),
    include_str!("heph.toml"),
    include_str!("contexts.toml"),
];

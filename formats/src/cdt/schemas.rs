//! The versions of the game's rows that we can write, and what each needs.
//!
//! A release of the game reads exactly one: 0.8.0 schema 5, 0.9.0 schema 10, and 0.10.0 schema 12.

use serde_json::{Value, json};

/// A value of `trace_schema_version`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum RowSchema {
    Five = 5,
    #[default]
    Seven = 7,
    Ten = 10,
    Twelve = 12,
}

impl RowSchema {
    pub const ALL: [(&str, Self); 4] =
        [("5", Self::Five), ("7", Self::Seven), ("10", Self::Ten), ("12", Self::Twelve)];

    pub fn numbered(number: i128) -> Option<Self> {
        Self::ALL.into_iter().map(|(_, schema)| schema).find(|&schema| schema as i128 == number)
    }

    /// The smallest META that the game takes. Schema 12 has no `config`, and needs a whole `tick_range`.
    pub fn meta(self, container: u32) -> Value {
        let mut meta = json!({
            "trace_format_version": container,
            "trace_schema_version": self as u32,
            "created_utc": "",
            "producer": {"impl": "tracebridge"},
            "source": {},
        });
        if self == Self::Twelve {
            meta["tick_range"] = empty_tick_range();
            return meta;
        }
        let mut channels = vec!["checkpoint", "entity_samples", "rng_stream", "sim_state", "timing_samples"];
        if self == Self::Five {
            channels.insert(2, "rng_marks");
        }
        meta["channels"] = json!(channels);
        meta["channel_versions"] = channels.iter().map(|&name| (name, 1)).collect();
        meta["tick_range"] = json!({});
        meta["config"] = json!({});
        meta
    }

    /// A row in which nothing happens, without its `tick_index`.
    pub fn neutral_row(self) -> Value {
        let gameplay = json!({
            "mode_id": 0, "quest_stage_major": 0, "quest_stage_minor": 0,
            "perk_pending_count": 0, "perk_choices_dirty": false,
            "bonus_timers": {
                "weapon_power_up_ms": 0, "reflex_boost_ms": 0, "energizer_ms": 0,
                "double_experience_ms": 0, "freeze_ms": 0,
            },
            "status": {"quest_unlock_index": 0, "quest_unlock_index_full": 0, "weapon_usage_counts": []},
        });
        let channels = json!({
            "checkpoint": {
                "tick_index": 0, "rng_state": 0, "elapsed_ms": 0, "score_xp": 0, "kills": 0,
                "creature_count": 0, "perk_pending": 0, "players": [], "bonus_timers": {},
            },
            "sim_state": {"gameplay": gameplay, "players": []},
            "entity_samples": {"creatures": [], "projectiles": [], "secondary_projectiles": [], "bonuses": []},
            "rng_stream": [],
            "timing_samples": [],
        });
        let mut row = json!({"elapsed_ms": 0, "dt_ms_i32": 0, "mode_id": 0, "channels": channels});
        self.adapt(&mut row);
        row
    }

    /// Turns a made-up row of schema 7 into one of this schema.
    pub fn adapt(self, row: &mut Value) {
        match self {
            Self::Five => to_schema_5(row),
            Self::Seven => {}
            Self::Ten | Self::Twelve => {
                take(row.pointer_mut("/channels/sim_state/gameplay"), "status");
                items(row, "/channels/rng_stream").for_each(number_caller);
            }
        }
        if self == Self::Twelve {
            take(Some(row), "phase_markers");
        }
    }
}

/// A `tick_range` that the writer fills in.
pub fn empty_tick_range() -> Value {
    json!({"start_tick": 0, "end_tick": 0, "tick_count": 0})
}

fn to_schema_5(row: &mut Value) {
    let lists = ["checkpoint/deaths", "entity_samples/projectiles", "entity_samples/secondary_projectiles"];
    for list in lists {
        for owned in items(row, &format!("/channels/{list}")) {
            if let Some(id) = take(Some(owned), "owner_id").as_ref().and_then(Value::as_i64) {
                owned["owner"] = owner(id);
            }
        }
    }
    let calls = items(row, "/channels/rng_stream").count();
    if let Some(Value::Object(channels)) = row.get_mut("channels") {
        channels.entry("rng_marks").or_insert(json!({ "calls_total": calls }));
    }
    if let Value::Object(row) = row {
        row.entry("phase_markers").or_insert(json!([]));
    }
}

/// Later schemas number the creatures from 0 up and the players from -1 down. -100 is the local player.
fn owner(id: i64) -> Value {
    const PLAYER: u8 = 1;
    const CREATURE: u8 = 2;
    match id {
        -100 => json!({"kind": PLAYER, "index": 0, "local_host": true}),
        ..0 => json!({"kind": PLAYER, "index": -1 - id, "local_host": false}),
        _ => json!({"kind": CREATURE, "index": id, "local_host": false}),
    }
}

/// From schema 10 on, a call of the random generator gives its caller's address as a number.
fn number_caller(call: &mut Value) {
    take(Some(call), "branch_id");
    if let Some(text) = take(Some(call), "caller_static") {
        let digits = text.as_str().map(|text| text.trim_start_matches("0x"));
        call["caller"] = json!(digits.and_then(|digits| u64::from_str_radix(digits, 16).ok()));
    }
}

fn take(record: Option<&mut Value>, key: &str) -> Option<Value> {
    record?.as_object_mut()?.shift_remove(key)
}

fn items<'a>(row: &'a mut Value, pointer: &str) -> impl Iterator<Item = &'a mut Value> {
    row.pointer_mut(pointer).and_then(Value::as_array_mut).into_iter().flatten()
}

//! The channels of schema 7, and what the game's reader makes of them before it compares.
//!
//! It puts keys in their declared order, fills in defaults, drops unknown keys, and takes an
//! integer for a float. Rows of other schemas keep their own keys, so that nothing goes unseen.

use self::{Absent::*, Kind::*};
use super::value::Value;

#[derive(Clone, Copy)]
enum Kind {
    Int,
    Float,
    Bool,
    Text,
    /// Free keys with integer values.
    Table,
    List(&'static Kind),
    Record(Keys),
}

/// What an absent key reads as.
#[derive(Clone, Copy)]
enum Absent {
    /// The key is required, so it stays absent.
    Never,
    /// Empty, 0 or false.
    Zero,
    Nil,
    Word(&'static str),
}

/// Runs of keys that are alike, each a list of names with spaces between.
type Keys = &'static [(&'static str, Kind, Absent)];

const POINT: Kind = Record(&[("x y", Float, Never)]);

const CHECKPOINT: Keys = &[
    ("tick_index rng_state elapsed_ms score_xp kills creature_count perk_pending", Int, Never),
    ("players", List(&Record(CHECKPOINT_PLAYER)), Never),
    ("bonus_timers", Table, Never),
    ("deaths", List(&Record(DEATH)), Zero),
    ("perk", Record(PERK), Zero),
    (
        "events",
        Record(&[("hit_count pickup_count sfx_count", Int, Zero), ("sfx_head", List(&Text), Zero)]),
        Zero,
    ),
];
const CHECKPOINT_PLAYER: Keys = &[
    ("pos", Record(&[("x y", Float, Zero)]), Never),
    ("health", Float, Never),
    ("weapon_id", Int, Never),
    ("ammo", Float, Never),
    ("experience level", Int, Never),
];
const DEATH: Keys = &[
    ("creature_index type_id", Int, Never),
    ("reward_value", Float, Never),
    ("xp_awarded owner_id", Int, Never),
];
const PERK: Keys = &[
    ("pending_count", Int, Zero),
    ("choices_dirty", Bool, Zero),
    ("choices", List(&Int), Zero),
    ("player_nonzero_counts", List(&List(&List(&Int))), Zero),
];

const SIM_STATE: Keys = &[("gameplay", Record(GAMEPLAY), Never), ("players", List(&Record(PLAYER)), Never)];
const GAMEPLAY: Keys = &[
    ("mode_id quest_stage_major quest_stage_minor perk_pending_count", Int, Never),
    ("perk_choices_dirty", Bool, Never),
    ("bonus_timers", Record(BONUS_TIMERS), Never),
    ("status", Record(STATUS), Never),
];
const BONUS_TIMERS: Keys =
    &[("weapon_power_up_ms reflex_boost_ms energizer_ms double_experience_ms freeze_ms", Int, Never)];
const STATUS: Keys =
    &[("quest_unlock_index quest_unlock_index_full", Int, Never), ("weapon_usage_counts", List(&Int), Never)];
const PLAYER: Keys = &[
    ("index", Int, Never),
    ("pos", POINT, Never),
    ("health", Float, Never),
    ("weapon", Record(WEAPON), Never),
    ("experience level", Int, Never),
];
const WEAPON: Keys = &[
    ("weapon_id", Int, Never),
    ("ammo", Float, Never),
    ("clip_size", Int, Never),
    ("reload_active", Bool, Never),
    ("reload_timer reload_timer_max shot_cooldown", Float, Never),
];

/// The keys that every entity opens with, and then its own.
macro_rules! entities {
    ($($keys:expr),+ $(,)?) => {
        List(&Record(&[
            ("uid generation", Int, Never),
            ("pool_kind", Text, Never),
            ("index", Int, Never),
            ("active", Bool, Never),
            $($keys),+
        ]))
    };
}

const ENTITY_SAMPLES: Keys = &[
    ("creatures", CREATURES, Never),
    ("projectiles", PROJECTILES, Never),
    ("secondary_projectiles", SECONDARY_PROJECTILES, Never),
    ("bonuses", BONUSES, Never),
];
const CREATURES: Kind = entities![
    ("type_id", Int, Never),
    ("hp", Float, Never),
    ("pos", POINT, Never),
    ("flags ai_mode link_index", Int, Never),
    ("heading target_heading orbit_angle orbit_radius lifecycle_stage", Float, Never),
];
const PROJECTILES: Kind = entities![
    ("type_id", Int, Never),
    ("angle", Float, Never),
    ("pos vel", POINT, Never),
    ("life_timer speed_scale damage_pool hit_radius travel_budget", Float, Never),
    ("owner_id", Int, Never),
];
const SECONDARY_PROJECTILES: Kind = entities![
    ("type_id", Int, Never),
    ("angle", Float, Never),
    ("pos vel", POINT, Never),
    ("speed trail_timer", Float, Never),
    ("owner_id target_id", Int, Never),
];
const BONUSES: Kind = entities![
    ("bonus_id", Int, Never),
    ("picked", Bool, Never),
    ("time_left time_max", Float, Never),
    ("pos", POINT, Never),
    ("amount", Int, Never),
];

/// The keys of a call to the random generator that are compared.
pub const RNG_CALL_KEYS: &str = "tick_call_index value_15 state_before_u32 state_after_u32";
const RNG_CALL: Keys = &[(RNG_CALL_KEYS, Int, Never), ("caller_static branch_id", Text, Nil)];

const TIMING_SAMPLE: Keys = &[
    ("tick_index", Int, Never),
    ("gameplay_frame", Int, Nil),
    ("phase", Text, Zero),
    ("write_kind", Text, Word("snapshot")),
    ("frame_dt_f32", Float, Nil),
    ("frame_dt_ms_i32", Int, Nil),
    ("frame_dt_ms_f32", Float, Nil),
    ("time_scale_active_entry time_scale_active_current", Bool, Nil),
    ("time_scale_factor bonus_reflex_boost_timer", Float, Nil),
    ("mode_fn", Text, Nil),
    ("player_index", Int, Nil),
];

const CHANNELS: Keys = &[
    ("checkpoint", Record(CHECKPOINT), Never),
    ("sim_state", Record(SIM_STATE), Never),
    ("entity_samples", Record(ENTITY_SAMPLES), Never),
    ("rng_stream", List(&Record(RNG_CALL)), Zero),
    ("timing_samples", List(&Record(TIMING_SAMPLE)), Zero),
];

/// The `channels` of a row as they are compared.
pub fn normalise(channels: &Value, is_schema_7: bool) -> Value {
    Record(CHANNELS).normalise(channels, is_schema_7)
}

/// Whether the game reads a row that lacks the key at `path`, which is below `channels`.
pub fn is_optional_channel_key(path: &str) -> bool {
    let mut kind = Record(CHANNELS);
    let mut absent = Never;
    for name in path.split('.') {
        while let List(item) = kind {
            kind = *item;
        }
        let Record(keys) = kind else { return matches!(kind, Table) };
        let Some(key) = each(keys).find(|(key, ..)| *key == name) else { return false };
        (_, kind, absent) = key;
    }
    !matches!(absent, Never)
}

impl Kind {
    fn normalise(self, value: &Value, is_schema_7: bool) -> Value {
        match (self, value) {
            (Float, &Value::Integer(number)) => Value::Float(number as f64),
            (Table, Value::Record(entries)) => Value::Table(entries.clone()),
            (List(kind), Value::List(items)) => {
                Value::List(items.iter().map(|item| kind.normalise(item, is_schema_7)).collect())
            }
            (Record(keys), Value::Record(entries)) if is_schema_7 => declared_entries(keys, entries),
            (Record(keys), Value::Record(entries)) => own_entries(keys, entries),
            _ => value.clone(),
        }
    }

    fn zero(self) -> Value {
        match self {
            Int => Value::Integer(0),
            Float => Value::Float(0.0),
            Bool => Value::Bool(false),
            Text => "".into(),
            Table => Value::Table(Vec::new()),
            List(_) => Value::List(Vec::new()),
            Record(keys) => declared_entries(keys, &[]),
        }
    }
}

fn each(keys: Keys) -> impl Iterator<Item = (&'static str, Kind, Absent)> {
    keys.iter().flat_map(|&(names, kind, absent)| names.split(' ').map(move |name| (name, kind, absent)))
}

fn declared_entries(keys: Keys, entries: &[(String, Value)]) -> Value {
    let entry = |(name, kind, absent): (&str, Kind, Absent)| {
        let value = match (entries.iter().rfind(|(key, _)| key == name), absent) {
            (Some((_, value)), _) => kind.normalise(value, true),
            (None, Never) => return None,
            (None, Zero) => kind.zero(),
            (None, Nil) => Value::Nil,
            (None, Word(word)) => word.into(),
        };
        Some((name.to_owned(), value))
    };
    Value::Record(each(keys).filter_map(entry).collect())
}

fn own_entries(keys: Keys, entries: &[(String, Value)]) -> Value {
    let entry = |(key, value): &(String, Value)| {
        let kind = each(keys).find(|(name, ..)| name == key).map(|(_, kind, _)| kind);
        (key.clone(), kind.map_or_else(|| value.clone(), |kind| kind.normalise(value, false)))
    };
    Value::Record(entries.iter().map(entry).collect())
}

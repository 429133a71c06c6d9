use serde_json::{Value as Json, json};

use super::{pretty::pretty, value::Value, *};
use crate::cdt::tests::{File, meta_of, pack, sample};

fn diff(expected: &File, actual: &File) -> Result<TickReport> {
    diff_by_tick(&mut *expected.open().unwrap(), &mut *actual.open().unwrap())
}

/// A file of one row for each tick and its channels.
fn file(meta: &Json, rows: &[(i32, Json)]) -> File {
    let row =
        |(tick, channels): &(i32, Json)| (*tick, pack(&json!({"tick_index": tick, "channels": channels})));
    File::build(meta, &[rows.iter().map(row).collect()])
}

fn report(schema: u32, expected: &[(i32, Json)], actual: &[(i32, Json)]) -> Json {
    let meta = meta_of(schema);
    json!(diff(&file(&meta, expected), &file(&meta, actual)).unwrap())
}

/// The detail of the first channel in which two rows differ.
fn detail(schema: u32, expected: Json, actual: Json) -> Json {
    report(schema, &[(0, expected)], &[(0, actual)])["mismatch"]["detail"]["mismatches"][0]["detail"].clone()
}

#[test]
fn the_report_is_that_of_the_game_to_the_letter() {
    let [base, other] =
        ["s7_diverge_base.cdt", "s7_diverge_all_channels.cdt"].map(|name| File::new(&sample(name)));
    let report = diff(&base, &other).unwrap();
    let wanted = String::from_utf8(sample("s7_diverge_all_channels.diff.json")).unwrap();
    assert_eq!(serde_json::to_string_pretty(&report).unwrap(), wanted);
    let text = report.to_string();
    let start = "the traces diverge at tick 150 (151 checked)\ncheckpoint\n  kills: expected 0, found 1\n";
    assert!(!report.is_equal() && text.starts_with(start), "{text}");
    assert_eq!(diff(&base, &base).unwrap().to_string(), "the traces agree at every tick (300 checked)");
}

#[test]
fn ticks_are_the_union_of_both_sides_and_the_last_repeat_counts() {
    let row = |tick, kills: u8| (tick, json!({"checkpoint": {"kills": kills}}));
    let same = report(7, &[row(1, 9), row(1, 0), row(4, 0)], &[row(1, 0), row(4, 7), row(4, 0)]);
    assert_eq!((&same["status"], &same["checked_count"]), (&json!("ok"), &json!(2)));
    for other in [&[row(1, 0), row(5, 0)][..], &[row(1, 0)]] {
        let wanted = json!({"kind": "missing_tick", "tick_index": 4, "detail": null});
        assert_eq!(report(7, other, &[row(1, 0), row(4, 0)])["mismatch"], wanted);
    }
    let falling = file(&meta_of(7), &[row(2, 0), row(1, 0)]);
    assert_eq!(diff(&falling, &falling).unwrap_err().finding().code, "time-falls");
}

#[test]
fn a_channel_that_meta_does_not_list_is_missing() {
    let mut meta = meta_of(7);
    meta["channels"] = json!(["checkpoint", "sim_state"]);
    let report = diff(&file(&meta_of(7), &[(0, json!({}))]), &file(&meta, &[(0, json!({}))])).unwrap();
    let detail = json!({"channel": "entity_samples", "expected_has": true, "actual_has": false});
    assert_eq!(
        json!(report)["mismatch"],
        json!({"kind": "missing_channel", "tick_index": -1, "detail": detail})
    );
}

#[test]
fn schema_7_ignores_what_the_game_ignores() {
    let call = |caller| json!([{"tick_call_index": 1, "value_15": 2, "caller_static": caller}]);
    let cases = [
        (json!({"checkpoint": {}}), json!({"checkpoint": {"deaths": [], "perk": {"choices": []}, "new": 1}})),
        (
            json!({"sim_state": {"players": [{"health": 1}]}}),
            json!({"sim_state": {"players": [{"health": 1.0}]}}),
        ),
        (
            json!({"timing_samples": [{}]}),
            json!({"timing_samples": [{"write_kind": "snapshot", "mode_fn": null}]}),
        ),
        (json!({"rng_stream": call("a")}), json!({"rng_stream": call("b")})),
        (
            json!({"checkpoint": {"bonus_timers": {"a": 1, "b": 2}}}),
            json!({"checkpoint": {"bonus_timers": {"b": 2, "a": 1}}}),
        ),
    ];
    for (expected, actual) in cases {
        assert_eq!(detail(7, expected.clone(), actual), Json::Null, "{expected}");
    }
}

#[test]
fn other_schemas_compare_their_own_keys() {
    let found = detail(12, json!({"checkpoint": {"typo": null}}), json!({"checkpoint": {"typo": 1.5}}));
    let wanted =
        json!([{"path": "typo", "kind": "type_mismatch", "expected": "NoneType", "actual": "float"}]);
    assert_eq!(found["payload"]["mismatches"], wanted);
}

#[test]
fn entities_are_matched_by_uid() {
    let pool = |uids: &[u8]| json!({"entity_samples": {"bonuses": uids.iter().map(|uid| json!({"uid": uid})).collect::<Json>()}});
    assert_eq!(detail(7, pool(&[1, 2]), pool(&[2, 1])), Json::Null);
    let wanted = json!({
        "bonuses_count": {"expected": 2, "actual": 3},
        "bonuses_duplicate_uids": {"expected": [], "actual": [2]},
        "bonuses_uids": {"missing": [1], "extra": [5]},
    });
    assert_eq!(detail(7, pool(&[1, 2]), pool(&[2, 5, 2])), wanted);
}

#[test]
fn nan_differs_from_itself() {
    let specials = File::new(&sample("s7_float_specials.cdt"));
    let report = diff(&specials, &specials).unwrap().to_string();
    assert!(report.contains("expected \"NaN\", found \"NaN\""), "{report}");
}

#[test]
fn pretty_spells_as_python_does() {
    let floats = [1e16, 1e15, 1.5e-5, 0.0001, -0.0, 1e300, f64::NAN].map(Value::Float);
    let wanted = ["1e+16", "1000000000000000.0", "1.5e-05", "0.0001", "-0.0", "1e+300", "NaN"];
    assert_eq!(floats.map(|float| pretty(&float)), wanted);
    let record = Value::record([("b", "é\n😀\x7f".into()), ("a", Value::List(vec![]))]);
    assert_eq!(pretty(&record), "{\n  \"a\": [],\n  \"b\": \"\\u00e9\\n\\ud83d\\ude00\\u007f\"\n}");
}

#[test]
fn from_schema_10_on_the_caller_counts() {
    let calls = |caller: Json| json!({"rng_stream": [{"value_15": 2, "caller": caller}]});
    for schema in [10, 12] {
        let found = detail(schema, calls(json!(0x0042_81a2)), calls(Json::Null));
        assert_eq!(found["expected_first_mismatch"]["caller_hex"], "0x004281a2");
        assert_eq!(
            found["actual_first_mismatch"],
            json!({"value_15": 2, "caller": null, "caller_hex": null})
        );
    }
    let [one, other] = [1, 2].map(|caller| file(&meta_of(12), &[(0, calls(json!(caller)))]));
    assert!(diff(&one, &other).unwrap().to_string().ends_with("\n  [0].caller: expected 1, found 2"));
    assert_eq!(detail(5, calls(json!(1)), calls(json!(2))), Json::Null);
}

#[test]
fn ignored_fields_hide_only_their_own_differences() {
    let row = |number: u8| {
        let channels = json!({"checkpoint": {"kills": number}, "rng_stream": [{"caller": number}]});
        file(&meta_of(12), &[(0, channels)])
    };
    let cases: [(&[&str], &[&str]); _] = [
        (&["caller"], &["checkpoint"]),
        (&["checkpoint.kills"], &["rng_stream"]),
        (&["sim_state.kills"], &["checkpoint", "rng_stream"]),
        (&["channels.rng_stream", "kills"], &[]),
    ];
    for (ignored, wanted) in cases {
        let mut comparison = Comparison::default();
        comparison.ignore_fields = ignored.iter().map(|&name| name.to_owned()).collect();
        let (one, other) = (row(1), row(2));
        let report = diff_by_tick_with(&mut *one.open().unwrap(), &mut *other.open().unwrap(), &comparison);
        let report = json!(report.unwrap());
        let mismatches = report["mismatch"]["detail"]["mismatches"].as_array().into_iter().flatten();
        let channels: Vec<_> = mismatches.map(|mismatch| mismatch["channel"].as_str().unwrap()).collect();
        assert_eq!(channels, wanted, "{ignored:?}");
    }
}

//! Recipes with the events that they must give, written out as JSON.

use super::{Lookalike, Recipe, Spec};
use crate::{
    data::{Batch, Entry},
    graph::Recording,
    json::{self, Style},
    model::MarkKind,
};

fn parse(body: &str) -> Recipe {
    format!("version = 1\n{body}").parse().unwrap()
}

fn whole(recipe: &Recipe) -> Batch {
    Recording::of(&mut recipe.source().unwrap()).unwrap().batch().clone()
}

/// Each entry as `stream time[-end] class values...`.
fn lines(recipe: &Recipe) -> Vec<String> {
    let batch = whole(recipe);
    let schema = batch.schema();
    let line = |entry: Entry<'_>| match entry {
        Entry::Mark(mark) => format!("{:?} {}", mark.kind, mark.count.unwrap_or(0)),
        Entry::Event(event) => {
            let (head, mut values, mut shown) = (event.head, event.cursor(), Vec::new());
            for (_, field) in schema[head.class].fields() {
                shown.push(b' ');
                json::put_value(&mut shown, &field.ty, &mut values, Style::Readable);
            }
            assert_eq!(values.rest(), b"");
            let time = head.time.map_or("?".to_owned(), |time| time.to_string());
            let end = head.end.map_or(String::new(), |end| format!("-{end}"));
            let shown = String::from_utf8(shown).unwrap();
            format!("{} {time}{end} {}{shown}", schema[head.stream].name, schema[head.class].name)
        }
    };
    batch.entries().map(line).collect()
}

fn drawn(field: &str, count: u64) -> Vec<String> {
    let recipe = parse(&format!("classes = [{{ name = 'e', fields.v = {field} }}]")).draw(count);
    lines(&recipe).iter().map(|line| line.split_once(" e ").unwrap().1.to_owned()).collect()
}

#[test]
fn fields_follow_their_rules() {
    let cases = [
        ("{ type = 'u8', counter = 254 }", "254 255 0 1"),
        ("{ type = 'i8', counter = 1, step = -2, range = [-2, 2] }", "1 -1 2 0"),
        ("{ type = 'u64', value = 18446744073709551615 }", &"18446744073709551615 ".repeat(4)),
        ("{ type = 'u32', from = 'time', scale = 2, offset = 1 }", "1 2001 4001 6001"),
        ("{ type = 'f32', from = 'index', scale = 0.5 }", "0.0 0.5 1.0 1.5"),
        ("{ type = 'f16', cycle = [2049, 65519, 65520, 1e-9] }", "2048.0 65504.0 \"Infinity\" 0.0"),
        ("{ type = 'u8', labels = { a = 4, b = [7, 9] }, cycle = ['b', 'a', 0] }", "7 4 0 7"),
        ("{ type = 'i8', edges = true }", "0 127 -128 1"),
        ("{ type = 'u1[]', edges = true }", "[] [0] [1,0,1] []"),
        ("{ type = 'text', pattern = '/f{}.c', counter = 9 }", r#""/f9.c" "/f10.c" "/f11.c" "/f12.c""#),
        ("{ type = 'bool', choice = [true, false], weights = [0, 1] }", "false false false false"),
        ("{ type = 'u8?', cycle = [1, { none = true }] }", "1 null 1 null"),
        ("{ type = 'array', length = 2, of = { type = 'u8', from = 'element' } }", "[0,1] [0,1] [0,1] [0,1]"),
        (
            "{ type = 'struct', fields = { n = { type = 'u1', counter = 0 }, a = { type = 'u1[]', length = 'previous', edges = true } } }",
            r#"{"n":0,"a":[]} {"n":1,"a":[0]} {"n":0,"a":[]} {"n":1,"a":[1]}"#,
        ),
        ("{ type = 'dynamic', of = { type = 'i8', counter = -1 } }", "-1 0 1 2"),
        (
            "{ type = 'dynamic', cycle = [{ a = [1.5] }, { none = true }] }",
            r#"{"a":[1.5]} null {"a":[1.5]} null"#,
        ),
    ];
    for (field, wanted) in cases {
        assert_eq!(drawn(field, 4).join(" "), wanted.trim_end(), "{field}");
    }
}

#[test]
fn distributions_have_their_mean_and_spread() {
    let cases = [
        ("{ type = 'i16', range = [-10, 30], step = 10 }", 10.0, 14.1),
        ("{ type = 'f64', normal = [100, 15] }", 100.0, 15.0),
        ("{ type = 'u32', exponential = 40 }", 40.0, 40.0),
        ("{ type = 'u8', choice = [0, 100], weights = [9, 1] }", 10.0, 30.0),
    ];
    for (field, mean, deviation) in cases {
        let values: Vec<f64> = drawn(field, 10_000).iter().map(|value| value.parse().unwrap()).collect();
        let average = |of: &dyn Fn(&f64) -> f64| values.iter().map(of).sum::<f64>() / values.len() as f64;
        let found = [average(&|value| *value), average(&|value| (value - mean).powi(2)).sqrt()];
        assert!((found[0] - mean).abs() < deviation / 20.0, "{field}: {found:?}");
        assert!((found[1] - deviation).abs() < deviation / 20.0, "{field}: {found:?}");
    }
}

#[test]
fn listed_events_come_first_and_drawn_ones_go_on_from_them() {
    let recipe = parse(
        "streams = [{ name = 'a', gap = 10 }, { name = 'b', clock = false, mix = [] }]
         context.stream.n = { type = 'u8', from = 'sequence' }
         classes = [{ name = 'e', fields = [['v', 'text'], ['v', { type = 'u8', counter = 5 }]] }]
         events = [
           { time = 7, end = 9, fields = [['v', 'x'], ['v', 1]] },
           { mark = 'lost-events', count = 3 },
           { stream = 'b', fields.v = { hex = '79' }, context.n = 77 },
         ]
         draw.events = 1",
    );
    let found = lines(&recipe);
    assert_eq!(found[..3], ["a 7-9 e 0 \"x\" 1", "LostEvents 3", "b ? e 77 \"y\" 5"]);
    assert!(found[3].starts_with("a 19 e 4 \"") && found[3].ends_with("\" 6"), "{}", found[3]);
}

#[test]
fn spans_hold_their_children_and_share_kept_values() {
    let recipe = |order: &str| {
        parse(&format!(
            "context.stream.id = {{ type = 'u8', counter = 1, keep = true }}
             classes = [
               {{ name = 'outer', duration = 30, children = 'inner', fanout = 2, then = 'done' }},
               {{ name = 'inner', duration = 5, weight = 0 }},
               {{ name = 'done', weight = 0 }},
             ]
             draw = {{ events = 5, gap = 100, order = '{order}' }}"
        ))
    };
    let [outer, first, second] = ["main 0-40 outer 1", "main 10-15 inner 1", "main 25-30 inner 1"];
    assert_eq!(lines(&recipe("start")), [outer, first, second, "main 140 done 1", "main 240-280 outer 2"]);
    assert_eq!(lines(&recipe("end")), [first, second, outer, "main 140 done 1", "main 250-255 inner 2"]);
}

#[test]
fn streams_merge_by_nanoseconds() {
    let recipe = parse(
        "clocks = [{ name = 'ms', frequency = 1000 }, { name = 's', frequency = 1 }]
         streams = [{ name = 'fast', gap = 600 }, { name = 'slow', clock = 's', start = 1, gap = 1 }]
         classes = [{ name = 'e' }]",
    );
    assert_eq!(lines(&recipe.draw(5)), ["fast 0 e", "fast 600 e", "slow 1 e", "fast 1200 e", "fast 1800 e"]);
}

#[test]
fn no_two_groups_have_the_same_number() {
    let recipe = parse(
        "streams = [{ name = 's{}', count = 2, gap = 1 }]
         context.stream.group = { type = 'u8', from = 'group' }
         classes = [{ name = 'a', then = 'b' }, { name = 'b', weight = 0, then = 'a', then_chance = 0 }]",
    );
    assert_eq!(
        lines(&recipe.draw(6)),
        ["s0 0 a 0", "s1 0 a 1", "s0 1 b 0", "s1 1 b 1", "s0 2 a 2", "s1 2 a 3"]
    );
}

#[test]
fn bursts_and_losses_change_the_pace() {
    let recipe = parse(
        "classes = [{ name = 'e' }]
         draw = { events = 5, gap = 100, burst = { chance = 1, events = 2, gap = 1 }, loss = { chance = 1, events = 9 } }",
    );
    let batch = whole(&recipe);
    assert_eq!(batch.events().flat_map(|event| event.head.time).collect::<Vec<_>>(), [0, 100, 101, 102, 202]);
    let (before, mark) = &batch.marks()[0];
    assert_eq!((*before, mark.kind, mark.time, mark.end), (1, MarkKind::LostEvents, Some(0), Some(100)));
}

#[test]
fn classes_that_follow_in_a_circle_still_stream() {
    let recipe =
        parse("classes = [{ name = 'e', then = 'e', duration = 9, children = 'e', fanout = 99999999 }]");
    assert_eq!(whole(&recipe.draw(10_000)).len(), 10_000);
}

#[test]
fn a_field_keeps_its_values_when_others_change() {
    let values = |class: Spec, seed| {
        let lines = lines(&Recipe::new().class(class.field("v", "u32")).draw(3).seed(seed));
        lines.iter().map(|line| line.rsplit(' ').next().unwrap().to_owned()).collect::<Vec<_>>()
    };
    assert_eq!(values(Spec::named("e"), 1), values(Spec::named("e").field("w", "text[]"), 1));
    assert_ne!(values(Spec::named("e"), 1), values(Spec::named("e"), 2));
}

#[test]
fn a_built_recipe_prints_as_toml_that_gives_the_same_events() {
    let class =
        Spec::named("a \"b\"\n").field("x y", "f32").field("x y", Spec::of("blob").set("length", [0, 9]));
    let recipe = Recipe::new().seed(u64::MAX).stream(Spec::named("s{}").set("count", 2)).class(class).draw(9);
    assert_eq!(lines(&recipe.to_string().parse().unwrap()), lines(&recipe));
}

#[test]
fn mistakes_say_where_and_what_to_do() {
    let class = |field: &str| format!("version = 1\n[[classes]]\nname = 'é'\nfields.'é' = {field}");
    let cases = [
        ("seed = 1".to_owned(), "line 1, column 1: the recipe has no version; start it with `version = 1`"),
        (
            "version = 2\nnew = 1".to_owned(),
            "line 1, column 11: the recipe's version is 2, but only 1 is known",
        ),
        (
            "version = 1\nsed = 1".to_owned(),
            "line 2, column 1: a recipe has no key `sed`; did you mean `seed`?",
        ),
        ("version = 1\nseed = ".to_owned(), "line 2, column 8: this is not TOML"),
        (
            "version =\u{a0}1".to_owned(),
            "line 1, column 10: this is not TOML: string values must be quoted, expected literal string; replace or quote the character U+00A0",
        ),
        ("version = 1\ndraw.events = 1".to_owned(), "line 2, column 1: there is nothing to choose from"),
        (class("'txt'"), "line 4, column 14: there is no type `txt`; did you mean `text`?"),
        (class("{ typ = 'u8' }"), "line 4, column 16: a field has no key `typ`; did you mean `type`?"),
        (class("{ type = 'u8', rnge = [1, 2] }"), "line 4, column 29: a field of type u8 has no key `rnge`"),
        (
            class("{ type = 'u8', value = 256 }"),
            "line 4, column 37: expected a whole number from 0 to 255, found 256",
        ),
        (class("{ type = 'u8', range = [2, 1] }"), "line 4, column 37: the range [2, 1] runs backwards"),
        (
            class("{ type = 'u8', value = 1, counter = 1 }"),
            "line 4, column 50: `value` and `counter` exclude",
        ),
        (class("{ type = 'u8', scale = 2 }"), "line 4, column 37: `scale` only goes with `from`"),
        (class("'u8[99999][99999]'"), "line 4, column 14: with the field `é`, an event could take over"),
        (class("'t'\n[types]\nt = 't[]'"), "line 6, column 5: types nest over 64 deep"),
        (class("'u8'\n[[events]]\nfields.e = 1"), "line 6, column 8: there is no field `e`"),
    ];
    for (text, wanted) in cases {
        let error = text.parse::<Recipe>().and_then(|recipe| recipe.source().map(drop)).unwrap_err();
        assert!(error.to_string().starts_with(wanted), "{text}\n{error}");
    }
}

#[test]
fn recipes_saved_on_windows_are_read() {
    let text = "\u{feff}version = 1\r\nabout = 'größe'\r\n";
    for bytes in [text.as_bytes().to_vec(), text.encode_utf16().flat_map(u16::to_le_bytes).collect()] {
        assert_eq!(Recipe::from_bytes(&bytes).unwrap().about(), Some("größe"));
    }
    let error = Recipe::from_bytes(b"version = 1\n# gr\xf6\xdfe").unwrap_err();
    assert_eq!(error.to_string(), "line 2, column 5: the byte 0xf6 is not UTF-8; save the recipe as UTF-8");
}

#[test]
fn a_lookalike_has_the_schema_and_mix_but_no_values() {
    let private = whole(&parse(
        "trace.environment.hostname = 'secret'
         streams = [{ name = 'a', mix = { e = 3, twin = 1 } }, { name = 'idle', mix = [] }]
         context.packet.cpu = 'u8'
         draw.events = 2000
         [[classes]]
         name = 'e'
         level = 'info'
         template = '{} {}'
         fields = [['v', { type = 'text', value = 'secret' }], ['v', { type = 'u64', from = 'time' }]]
         [[classes]]
         name = 'e'
         id = 'twin'
         duration = 5
         fields.k = { type = 'i4', base = 16, labels = { a = -1, b = [[0, 1], [3, 3]] } }
         fields.s = { type = 'variant', options = { x = 'f16[2][]', y = { type = 'struct', fields.z = 'blob?' } } }",
    ));
    let mut lookalike = Lookalike::default();
    lookalike.add(&private);
    let text = lookalike.finish(private.schema()).to_string();
    assert!(!text.contains("secret") && text.contains("from = \"time\""), "{text}");

    let public = whole(&text.parse().unwrap());
    assert_eq!(public.schema().classes(), private.schema().classes());
    assert_eq!(public.schema().streams(), private.schema().streams());
    let spans = public.events().filter(|event| event.head.end.is_some()).count();
    assert!(public.len() == 2000 && (430..570).contains(&spans), "{spans}");
}

//! Seeded random traces with everything that is awkward to store.

use std::sync::Arc;

use proptest::{
    prelude::*,
    test_runner::{Config, RngAlgorithm, TestRng, TestRunner},
};
use tracebridge::{
    Batch, Head, Recording,
    model::*,
    values::{PutValues, widen},
};

/// Runs `test` on `cases` seeds, the same ones every time unless `PROPTEST_CASES` asks for more.
pub fn for_seeds(cases: u32, test: impl Fn(&mut Dice)) {
    let cases = std::env::var("PROPTEST_CASES").map_or(cases, |cases| cases.parse().unwrap());
    let config = Config { cases, failure_persistence: None, max_shrink_iters: 0, ..Config::default() };
    let mut runner = TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::XorShift));
    let outcome = runner.run(&any::<u64>(), |seed| {
        test(&mut Dice(seed));
        Ok(())
    });
    outcome.unwrap();
}

/// SplitMix64: values depend on types drawn before them, which is clumsy with strategies.
pub struct Dice(pub u64);

const NAMES: [&str; 16] = [
    "a",
    "a",
    "a_2",
    "",
    "_a",
    "struct",
    "time",
    "stream",
    "duration",
    "a_length",
    "a.b",
    "ü{x}\"\\\n\0",
    "9",
    "id",
    "$hex",
    "kind",
];

impl Dice {
    pub fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    pub fn below(&mut self, bound: usize) -> usize {
        (self.next() % bound as u64) as usize
    }

    pub fn one_in(&mut self, chances: usize) -> bool {
        self.below(chances) == 0
    }

    pub fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())].clone()
    }

    fn fields(&mut self, least: usize, depth: usize) -> Vec<Field> {
        (0..least + self.below(4)).map(|_| Field::new(self.pick(&NAMES), self.ty(depth))).collect()
    }

    fn ty(&mut self, depth: usize) -> Type {
        match self.below(if depth == 0 { 7 } else { 12 }) {
            0 => Type::Bool,
            1 | 2 => {
                let mut integer = Integer::new(self.pick(&[1, 7, 8, 16, 27, 32, 63, 64]), self.one_in(2));
                integer.base = self.pick(&[Base::Decimal, Base::Hex, Base::Binary]);
                let labels = vec![
                    Label::new(self.pick(&NAMES), vec![(0, 0)]),
                    Label::new(self.pick(&NAMES), vec![(0, 0)]),
                ];
                integer.meaning = self.pick(&[
                    Meaning::Number,
                    Meaning::Enumeration(labels.clone()),
                    Meaning::Bits(labels),
                ]);
                Type::Integer(integer)
            }
            3 => Type::Float(self.pick(&[32, 64])),
            4 => Type::Text,
            5 => Type::Blob,
            6 => Type::Dynamic,
            7 => Type::Struct(self.fields(0, depth - 1)),
            8 => Type::Array(Box::new(self.ty(depth - 1)), self.pick(&[0, 1, 3, 9])),
            9 => Type::list(self.ty(depth - 1)),
            10 => Type::Variant(self.fields(1, depth - 1)),
            _ => Type::Optional(Box::new(self.ty(depth - 1))),
        }
    }

    fn bytes(&mut self) -> Vec<u8> {
        let piece =
            self.pick::<&[u8]>(&[b"", b"plain", "é€😀".as_bytes(), b"\0", b"\xff\xc3", b"\\x41{}\"\n"]);
        piece.repeat(if self.one_in(200) { 14_000 } else { 1 })
    }

    fn value(&mut self, ty: &Type, out: &mut Vec<u8>) {
        let random = self.next();
        match ty {
            Type::Bool => out.put_word(random & 1),
            Type::Integer(integer) => {
                let (bits, unused) =
                    (self.pick(&[0, 1 << 63, u64::MAX >> 1, u64::MAX, random]), 64 - integer.bits);
                out.put_word(if integer.signed { (bits as i64 >> unused) as u64 } else { bits >> unused });
            }
            Type::Float(32) => {
                out.put_word(widen(self.pick(&[0x8000_0000, 0x7f80_0001, 0xff80_0000, random as u32])))
            }
            Type::Float(_) => {
                out.put_word(self.pick(&[1 << 63, 0xfff0_0000_0000_0123, 0x7ff8 << 48, 1, random]))
            }
            Type::Text | Type::Blob => out.put_bytes(&self.bytes()),
            Type::Dynamic => out.put_bytes(self.pick::<&[u8]>(&[
                b"\xc0",
                b"\xcd\x00\x01",
                b"\x93\xca\x3f\x80\x00\x00\xc4\x01\xff\xd4\x05\x07",
                b"\x83\xa1k\x01\xa1k\xa1\xff\x02\x90",
                b"\x81\xa4$hex\xa200",
            ])),
            Type::Struct(fields) => fields.iter().for_each(|field| self.value(&field.ty, out)),
            Type::Array(element, count) => (0..*count).for_each(|_| self.value(element, out)),
            Type::List(element) | Type::Optional(element) => {
                let count = if let Type::List(_) = ty { self.pick(&[0, 1, 2, 9]) } else { random & 1 };
                out.put_word(count);
                (0..count).for_each(|_| self.value(element, out));
            }
            Type::Variant(options) => {
                let chosen = self.below(options.len());
                out.put_word(chosen as u64);
                self.value(&options[chosen].ty, out);
            }
        }
    }

    fn class(&mut self) -> Class {
        let mut class = Class::new(self.pick(&NAMES), self.fields(0, 3));
        if self.one_in(8) {
            class.scopes[0]
                .fields
                .push(Field::new("deep", (0..40).fold(Type::Text, |ty, _| Type::Array(Box::new(ty), 1))));
        } else if self.one_in(8) {
            class.scopes[0]
                .fields
                .extend((0..300).map(|number| Field::new(format!("wide{number}"), Type::signed(8))));
        }
        for role in [Role::Class, Role::Stream, Role::Packet, Role::Hidden] {
            if self.one_in(4) {
                class.scopes.insert(0, Scope::new(role, self.fields(0, 1)));
            }
        }
        class.level = self.pick(&[None, Some(Level::Warning), Some(Level::DebugLine)]);
        class.hints = Hints::of("elsewhere", &self.next());
        class
    }

    fn schema(&mut self) -> Schema {
        let (mut schema, mut trace) = (Schema::default(), Trace::default());
        trace.environment.push((self.pick(&NAMES).to_owned(), EnvValue::Text(self.pick(&NAMES).to_owned())));
        schema.add_trace(trace);
        for _ in 0..1 + self.below(2) {
            let mut clock = Clock::new(
                self.pick(&NAMES),
                self.pick(&[None, Some(1), Some(60), Some(1_000_000_000), Some(3_200_000_000)]),
            );
            (clock.offset_seconds, clock.unix_epoch) =
                (self.pick(&[0, -5, 1_700_000_000, i64::MAX]), self.one_in(2));
            let clock = schema.add_clock(clock);
            (0..1 + self.below(2))
                .for_each(|_| _ = schema.add_stream(Stream::new(self.pick(&NAMES), Some(clock))));
        }
        schema.add_stream(Stream::new("without a clock", None));
        (0..1 + self.below(4)).for_each(|_| _ = schema.add_class(self.class()));
        schema
    }

    fn time(&mut self) -> Option<u64> {
        let (small, any) = (self.next() % 1000, self.next());
        self.pick(&[None, Some(0), Some(u64::MAX), Some(any), Some(small), Some(small), Some(small)])
    }

    pub fn trace(&mut self) -> Recording {
        let (schema, mut batch) = (Arc::new(self.schema()), Batch::default());
        for _ in 0..self.pick(&[0, 1, 12, 12, 40]) {
            let stream = StreamId(self.below(schema.streams().len()) as u32);
            if self.one_in(6) {
                let kind =
                    self.pick(&[MarkKind::Boundary, MarkKind::LostEvents, MarkKind::Gap, MarkKind::Note]);
                let mut mark = Mark::new(kind, self.pick(&[None, Some(stream)]));
                (mark.time, mark.count, mark.hints) =
                    (self.time(), self.time(), Hints::of("elsewhere", &"hint"));
                batch.push_mark(mark);
            }
            let class = ClassId(self.below(schema.classes().len()) as u32);
            schema[class].fields().for_each(|(_, field)| self.value(&field.ty, batch.values_mut()));
            let end = if self.one_in(3) { self.time() } else { None };
            batch.commit(Head::new(class, stream, self.time()).until(end));
        }
        batch.set_schema(&schema);
        Recording::new(batch)
    }
}

//! Draws the values that are one word: integers, floats and bools, and so gaps and lengths too.

use super::{
    edges, literal,
    random::{LONGEST_EXPONENTIAL, Picker, Random},
    spec::{Data, Spec},
};
use crate::{
    data::values::Cursor,
    diagnostics::Result,
    model::{Meaning, Type},
};

/// The keys that choose among given values, whatever their type.
pub(super) const PICKS: [&str; 4] = ["value", "choice", "cycle", "by_stream"];
const LAWS: [&str; 5] = ["counter", "normal", "exponential", "walk", "from"];
/// The keys that work out a number.
pub(super) const NUMBER_KEYS: [&str; 9] =
    ["range", "counter", "step", "normal", "exponential", "walk", "from", "scale", "offset"];

/// What is known of the event whose values are being drawn.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Facts {
    pub(super) time: u64,
    pub(super) duration: u64,
    pub(super) index: u64,
    pub(super) sequence: u64,
    pub(super) stream: u64,
    pub(super) group: u64,
    pub(super) depth: u64,
    pub(super) element: u64,
}

type Fact = fn(&Facts) -> u64;

const FACTS: [(&str, Fact); 8] = [
    ("time", |facts| facts.time),
    ("duration", |facts| facts.duration),
    ("index", |facts| facts.index),
    ("sequence", |facts| facts.sequence),
    ("stream", |facts| facts.stream),
    ("group", |facts| facts.group),
    ("depth", |facts| facts.depth),
    ("element", |facts| facts.element),
];

/// A series of words.
#[derive(Clone, Debug)]
pub(super) enum Numbers {
    Constant(u64),
    Pick(Vec<u64>, Picker),
    Chance(f64, Random),
    /// `low` plus up to `steps` times `step`, in two's complement.
    Even {
        low: u64,
        steps: u64,
        step: u64,
        random: Random,
    },
    Counter {
        next: i128,
        step: i128,
        bounds: Bounds,
    },
    Copy {
        fact: Fact,
        scale: i128,
        offset: i128,
        bounds: Bounds,
    },
    Real(Real, Random, Target),
}

/// The inclusive range of an integer.
#[derive(Clone, Copy, Debug)]
pub(super) struct Bounds(i128, i128);

impl Bounds {
    #[inline]
    fn wrap(self, number: i128) -> i128 {
        let Self(low, high) = self;
        if (low..=high).contains(&number) { number } else { low + (number - low).rem_euclid(high - low + 1) }
    }
}

/// A law that is worked out in doubles.
#[derive(Clone, Debug)]
pub(super) enum Real {
    Even { low: f64, high: f64 },
    Counter { start: f64, step: f64, count: f64 },
    Normal { mean: f64, deviation: f64 },
    Exponential { mean: f64 },
    Walk { at: f64, stride: f64, low: f64, high: f64 },
    Copy { fact: Fact, scale: f64, offset: f64 },
}

/// What a double is turned into.
#[derive(Clone, Copy, Debug)]
pub(super) enum Target {
    Integer(Bounds),
    Float { bits: u8, low: f64, high: f64 },
}

impl Numbers {
    #[inline]
    pub(super) fn next(&mut self, facts: &Facts) -> u64 {
        match self {
            Self::Constant(word) => *word,
            Self::Pick(words, picker) => words[picker.pick(facts.stream)],
            Self::Chance(chance, random) => u64::from(random.unit() < *chance),
            Self::Even { low, steps, step, random } => {
                low.wrapping_add(random.up_to(*steps).wrapping_mul(*step))
            }
            Self::Counter { next, step, bounds } => {
                std::mem::replace(next, bounds.wrap(*next + *step)) as u64
            }
            Self::Copy { fact, scale, offset, bounds } => {
                bounds.wrap(i128::from(fact(facts)) * *scale + *offset) as u64
            }
            Self::Real(law, random, target) => target.word(law.next(random, facts)),
        }
    }

    /// No unsigned word of this series is higher.
    pub(super) fn highest(&self) -> u64 {
        match self {
            Self::Constant(word) => *word,
            Self::Pick(words, _) => words.iter().copied().max().unwrap_or(0),
            Self::Chance(..) => 1,
            Self::Even { low, steps, step, .. } => low.wrapping_add(steps.wrapping_mul(*step)),
            Self::Counter { bounds, .. } | Self::Copy { bounds, .. } => bounds.1 as u64,
            Self::Real(Real::Normal { mean, deviation }, _, target) => target.word(mean + 6.0 * deviation),
            Self::Real(Real::Exponential { mean }, _, target) => target.word(mean * LONGEST_EXPONENTIAL),
            Self::Real(_, _, target) => target.word(f64::MAX),
        }
    }

    pub(super) fn between(low: u64, high: u64, random: Random) -> Self {
        Self::Even { low, steps: high - low, step: 1, random }
    }

    pub(super) fn cycle(words: Vec<u64>) -> Self {
        let picker = Picker::Cycle(0, words.len());
        Self::Pick(words, picker)
    }

    pub(super) fn exponential(mean: f64, random: Random) -> Self {
        Self::Real(Real::Exponential { mean }, random, Target::Integer(Bounds(0, u64::MAX.into())))
    }

    /// A gap, a length or a count: a number, `[low, high]`, or a table like that of a `u64` field.
    pub(super) fn amount(spec: &Spec, random: Random) -> Result<Self> {
        let ty = Type::unsigned(64);
        match &spec.data {
            Data::List(_) => Self::new(&Spec::table().set("range", spec.clone()), &ty, false, random),
            Data::Table(_) => {
                spec.check_keys("an amount", &[&PICKS[..], &NUMBER_KEYS, &["weights"]].concat())?;
                Self::new(spec, &ty, false, random)
            }
            _ => spec.unsigned().map(Self::Constant),
        }
    }

    /// The series that `table` describes for `ty`, which is a word.
    pub(super) fn new(table: &Spec, ty: &Type, at_edges: bool, random: Random) -> Result<Self> {
        if let Some((values, picker)) = picks(table, ty, random)? {
            let words: Vec<_> = values.iter().map(|value| Cursor::new(value).word()).collect();
            return Ok(if let [word] = words[..] { Self::Constant(word) } else { Self::Pick(words, picker) });
        }
        let law = table.one_of(&LAWS)?;
        check_companions(table, ty, law.map(|(key, _)| key))?;
        let is_plain = law.is_none() && table.get("range").is_none() && table.get("chance").is_none();
        if at_edges && is_plain {
            return Ok(Self::cycle(edges::words(ty)));
        }
        match ty {
            Type::Integer(integer) => match &integer.meaning {
                Meaning::Enumeration(labels) if is_plain && !labels.is_empty() => {
                    let firsts = labels.iter().flat_map(|label| label.ranges.first());
                    let words: Vec<_> = firsts.map(|&(low, _)| low as u64).collect();
                    Ok(Self::Pick(words.clone(), Picker::from_weights(table, words.len(), random)?))
                }
                _ => Self::integers(table, law, literal::range_of(integer), random),
            },
            Type::Float(bits) => Self::floats(table, law, *bits, random),
            _ => Ok(Self::Chance(table.read("chance", Spec::chance)?.unwrap_or(0.5), random)),
        }
    }

    fn integers(
        table: &Spec,
        law: Option<(&str, &Spec)>,
        whole: (i128, i128),
        random: Random,
    ) -> Result<Self> {
        let range = table.read("range", |range| ordered(range, |end| end.integer(whole.0, whole.1)))?;
        let (low, high) = range.unwrap_or(whole);
        let bounds = Bounds(low, high);
        let whole_number = |key, default| {
            Ok::<_, crate::diagnostics::Error>(table.read(key, Spec::signed)?.map_or(default, i128::from))
        };
        let is_float = |key| matches!(table.get(key), Some(Spec { data: Data::Float(_), .. }));
        Ok(match law {
            None => {
                let step = table.read("step", |step| step.integer(1, u64::MAX.into()))?.unwrap_or(1);
                Self::Even { low: low as u64, steps: ((high - low) / step) as u64, step: step as u64, random }
            }
            Some(("counter", start)) => {
                Self::Counter { next: start.integer(low, high)?, step: whole_number("step", 1)?, bounds }
            }
            Some(("from", fact)) if !is_float("scale") && !is_float("offset") => {
                let scale = table.read("scale", |scale| scale.integer(-1 << 60, 1 << 60))?.unwrap_or(1);
                Self::Copy {
                    fact: fact.word("fact", &FACTS)?,
                    scale,
                    offset: whole_number("offset", 0)?,
                    bounds,
                }
            }
            Some(_) => {
                Self::Real(Real::new(table, law, low as f64, high as f64)?, random, Target::Integer(bounds))
            }
        })
    }

    fn floats(table: &Spec, law: Option<(&str, &Spec)>, bits: u8, random: Random) -> Result<Self> {
        let unbounded = if law.is_none() { 1000.0 } else { f64::MAX };
        let range = table.read("range", |range| ordered(range, Spec::finite))?;
        let (low, high) = range.unwrap_or((-unbounded, unbounded));
        Ok(Self::Real(Real::new(table, law, low, high)?, random, Target::Float { bits, low, high }))
    }
}

impl Real {
    fn new(table: &Spec, law: Option<(&str, &Spec)>, low: f64, high: f64) -> Result<Self> {
        let number = |key, default| table.read(key, Spec::finite).map(|number| number.unwrap_or(default));
        Ok(match law {
            None => Self::Even { low, high },
            Some(("counter", start)) => {
                Self::Counter { start: start.finite()?, step: number("step", 1.0)?, count: 0.0 }
            }
            Some(("normal", pair)) => {
                let (mean, deviation) = pair.two("[mean, deviation]")?;
                Self::Normal { mean: mean.finite()?, deviation: deviation.not_negative()? }
            }
            Some(("exponential", mean)) => Self::Exponential { mean: mean.not_negative()? },
            Some(("walk", stride)) => {
                table.need("range")?;
                Self::Walk { at: low / 2.0 + high / 2.0, stride: stride.not_negative()?, low, high }
            }
            Some((_, fact)) => Self::Copy {
                fact: fact.word("fact", &FACTS)?,
                scale: number("scale", 1.0)?,
                offset: number("offset", 0.0)?,
            },
        })
    }

    #[inline]
    fn next(&mut self, random: &mut Random, facts: &Facts) -> f64 {
        match self {
            Self::Even { low, high } => {
                let share = random.unit();
                *low * (1.0 - share) + *high * share
            }
            Self::Counter { start, step, count } => *start + *step * std::mem::replace(count, *count + 1.0),
            Self::Normal { mean, deviation } => *mean + *deviation * random.normal(),
            Self::Exponential { mean } => *mean * random.exponential(),
            Self::Walk { at, stride, low, high } => {
                *at = (*at + *stride * (2.0 * random.unit() - 1.0)).clamp(*low, *high);
                *at
            }
            Self::Copy { fact, scale, offset } => fact(facts) as f64 * *scale + *offset,
        }
    }
}

impl Target {
    #[inline]
    fn word(self, number: f64) -> u64 {
        match self {
            Self::Integer(Bounds(low, high)) => {
                let away = number + 0.5f64.copysign(number);
                // The conversion to 64 bits is one instruction; the wide one is a library call.
                let rounded = if away.abs() < 9e18 { i128::from(away as i64) } else { away as i128 };
                rounded.clamp(low, high) as u64
            }
            Self::Float { bits, low, high } => literal::float_word(number.clamp(low, high), bits),
        }
    }
}

/// The values that `table` gives to choose from, as they lie in a batch, and how to choose.
pub(super) fn picks(table: &Spec, ty: &Type, random: Random) -> Result<Option<(Vec<Vec<u8>>, Picker)>> {
    let Some((key, given)) = table.one_of(&PICKS)? else { return Ok(None) };
    let weights = (key != "choice").then_some("weights");
    for rival in NUMBER_KEYS.into_iter().chain(["chance", "pattern"]).chain(weights) {
        table.one_of(&[key, rival])?;
    }
    let given = if key == "value" { std::slice::from_ref(given) } else { given.list()? };
    let picker = match key {
        _ if given.is_empty() => return Err(table.need(key)?.expected("at least one value")),
        "choice" => Picker::from_weights(table, given.len(), random)?,
        "by_stream" => Picker::ByStream(given.len()),
        _ => Picker::Cycle(0, given.len()),
    };
    Ok(Some((given.iter().map(|value| literal::bytes(value, ty)).collect::<Result<_>>()?, picker)))
}

/// Refuses the keys that would have no effect beside `law`.
fn check_companions(table: &Spec, ty: &Type, law: Option<&str>) -> Result<()> {
    let is_even = law.is_none() && matches!(ty, Type::Integer(_));
    let has_labels =
        matches!(ty, Type::Integer(integer) if matches!(integer.meaning, Meaning::Enumeration(_)));
    let companions = [
        ("step", is_even || law == Some("counter"), "`counter`, or an integer's `range`"),
        ("scale", law == Some("from"), "`from`"),
        ("offset", law == Some("from"), "`from`"),
        ("weights", is_even && has_labels && table.get("range").is_none(), "`choice` or `labels`"),
    ];
    match companions
        .iter()
        .find_map(|&(key, fits, with)| Some((key, table.get(key).filter(|_| !fits)?, with)))
    {
        Some((key, value, with)) => Err(value.error(format!("`{key}` only goes with {with}"))),
        None => Ok(()),
    }
}

/// Reads `[low, high]`.
pub(super) fn ordered<T: PartialOrd>(range: &Spec, read: impl Fn(&Spec) -> Result<T>) -> Result<(T, T)> {
    let (low, high) = range.two("[low, high]")?;
    let (low, high) = (read(low)?, read(high)?);
    if low > high {
        return Err(range
            .error(format!("the range {range} runs backwards"))
            .remedy("put the lower end first"));
    }
    Ok((low, high))
}

//! Compiles the fields of a class into a flat list of fixed texts and values, and runs it.
//!
//! Names, braces, quotes and colours between two values merge into one text.

use tracebridge_core::{
    LabelIndex,
    digits::{put_general, put_hex_bytes, put_signed, put_unsigned, put_unsigned_after, put_upper_hex},
    json::{self, Style},
    model::{Base, Class, Field, Integer, Label, Meaning, Role, Type},
    short::{Fragment, ShortText},
    values::Cursor,
};

use super::{
    escape::{PLAIN, bare, put_escaped, quoted},
    settings::{Palette, Settings},
};

#[derive(Clone, Debug)]
pub(super) struct Plan {
    /// Each value, with the text before it.
    steps: Vec<(Fragment, Value)>,
    end: Fragment,
}

#[derive(Clone, Debug)]
#[repr(u8)]
enum Value {
    Unsigned,
    Signed,
    /// Shown through this mask.
    Hex(u64),
    /// This many digits of this many bits each, without leading zeros if `trimmed`.
    Digits {
        count: u8,
        bits: u8,
        trimmed: bool,
    },
    Bool,
    Float,
    Text,
    Blob,
    Dynamic,
    /// The labels of the next word, which stays unread.
    Labels(Box<Labels>),
    /// A word in hexadecimal, then `after`, then the labels of its bits.
    Flags {
        after: &'static str,
        flags: Vec<(u64, Fragment)>,
    },
    /// A list if there is no count.
    Elements {
        count: Option<u64>,
        indexed: bool,
        element: Box<Plan>,
        /// What comes before each element, and after the last.
        gaps: Box<[Fragment; 2]>,
    },
    /// A word chooses one of these: the options of a variant, or absent and present.
    Choice(Vec<Plan>),
    Hidden(Vec<Field>),
}

#[derive(Clone, Debug)]
struct Labels {
    index: LabelIndex,
    texts: Vec<Fragment>,
    unknown: Fragment,
    /// If a value without a label is shown by its bits: for each bit, the labels of just that value.
    of_bits: Vec<Vec<usize>>,
}

impl Plan {
    /// The plan for all scopes of `class`, and the end of the line.
    pub fn of(class: &Class, settings: &Settings) -> Self {
        let (mut builder, mut separator) = (Builder::new(settings, false), "");
        builder.depth = settings.indent.then_some(0);
        for scope in &class.scopes {
            let (caption, named) = match scope.role {
                Role::Hidden => {
                    builder.value(Value::Hidden(scope.fields.clone()));
                    continue;
                }
                Role::Packet => ("stream.packet.context", settings.names.context),
                Role::Stream => ("stream.event.context", settings.names.context),
                Role::Class => ("event.context", settings.names.context),
                Role::Payload => ("event.fields", settings.names.payload),
            };
            builder.text += std::mem::replace(&mut separator, ", ");
            if settings.names.scope {
                builder.text += &settings.palette.caption(caption);
            }
            builder.named = named;
            builder.fields(&scope.fields);
        }
        builder.finish("\n")
    }

    /// Appends the values at `cursor`, and returns those after them.
    pub fn put<'a>(&self, out: &mut Vec<u8>, mut cursor: Cursor<'a>) -> Cursor<'a> {
        for (before, value) in &self.steps {
            // The most common values go in one step with the text before them.
            match value {
                Value::Unsigned => put_unsigned_after(out, before, cursor.word()),
                Value::Signed if { cursor }.word() as i64 >= 0 => {
                    put_unsigned_after(out, before, cursor.word())
                }
                Value::Text if let Some(text) = cursor.short_text(PLAIN) => {
                    before.put_before::<{ ShortText::LONGEST }>(out, |room| text.copy_to(room));
                }
                _ => {
                    before.put(out);
                    cursor = value.put(out, cursor);
                }
            }
        }
        self.end.put(out);
        cursor
    }

    fn put_each(
        &self,
        out: &mut Vec<u8>,
        count: u64,
        indexed: bool,
        gaps: &[Fragment; 2],
        cursor: &mut Cursor<'_>,
    ) {
        for index in 0..count {
            if index > 0 {
                out.push(b',');
            }
            gaps[0].put(out);
            if indexed {
                out.push(b'[');
                put_unsigned(out, index);
                out.extend_from_slice(b"] = ");
            }
            *cursor = self.put(out, *cursor);
        }
        if count == 0 { out.push(b' ') } else { gaps[1].put(out) }
    }
}

impl Value {
    /// Takes and returns the cursor by value, so that the caller's can stay in registers.
    #[inline(never)]
    fn put<'a>(&self, out: &mut Vec<u8>, mut cursor: Cursor<'a>) -> Cursor<'a> {
        match self {
            Self::Unsigned => put_unsigned(out, cursor.word()),
            Self::Signed => put_signed(out, cursor.word() as i64),
            Self::Hex(mask) => put_upper_hex(out, cursor.word() & mask),
            Self::Digits { count, bits, trimmed } => put_digits(out, cursor.word(), *count, *bits, *trimmed),
            Self::Bool => out.extend_from_slice(if cursor.word() == 0 { b"false" } else { b"true" }),
            Self::Float => put_general(out, f64::from_bits(cursor.word())),
            Self::Text => put_escaped(out, cursor.bytes()),
            Self::Blob => put_blob(out, cursor.bytes()),
            Self::Dynamic => json::put_value(out, &Type::Dynamic, &mut cursor, Style::Readable),
            Self::Labels(labels) => labels.put(out, { cursor }.word()),
            Self::Flags { after, flags } => put_flags(out, cursor.word(), after, flags),
            Self::Elements { count, indexed, element, gaps } => {
                element.put_each(out, count.unwrap_or_else(|| cursor.word()), *indexed, gaps, &mut cursor);
            }
            Self::Choice(options) => {
                if let Some(option) = options.get(cursor.word() as usize) {
                    return option.put(out, cursor);
                }
            }
            Self::Hidden(fields) => _ = cursor.skip_fields(fields),
        }
        cursor
    }
}

impl Labels {
    fn put(&self, out: &mut Vec<u8>, word: u64) {
        if self.put_all(out, self.index.positions(word)) {
            return;
        }
        let bits = (0..64).filter(|bit| word >> bit & 1 != 0);
        let has_label = |bit: usize| self.of_bits.get(bit).is_some_and(|labels| !labels.is_empty());
        if word == 0 || !bits.clone().all(has_label) {
            return self.unknown.put(out);
        }
        for (count, bit) in bits.enumerate() {
            out.extend_from_slice(if count == 0 { b"" } else { b" | " });
            self.put_all(out, self.of_bits[bit].iter().copied());
        }
    }

    /// Appends the labels at `positions`. Returns false if there is none.
    #[inline]
    fn put_all(&self, out: &mut Vec<u8>, positions: impl Iterator<Item = usize>) -> bool {
        let mut texts = positions.map(|position| &self.texts[position]);
        match (texts.next(), texts.next()) {
            (Some(first), Some(second)) => put_set(out, b"{ ", [first, second].into_iter().chain(texts)),
            (Some(only), None) => only.put(out),
            (None, _) => return false,
        }
        true
    }
}

fn put_flags(out: &mut Vec<u8>, word: u64, after: &str, flags: &[(u64, Fragment)]) {
    put_upper_hex(out, word);
    out.extend_from_slice(after.as_bytes());
    put_set(out, b" { ", flags.iter().filter(|(mask, _)| word & mask != 0).map(|(_, text)| text));
}

/// Appends texts in braces, or nothing if there are none.
fn put_set<'a>(out: &mut Vec<u8>, open: &[u8], mut texts: impl Iterator<Item = &'a Fragment>) {
    let Some(first) = texts.next() else { return };
    out.extend_from_slice(open);
    first.put(out);
    for text in texts {
        out.extend_from_slice(b", ");
        text.put(out);
    }
    out.extend_from_slice(b" }");
}

fn put_digits(out: &mut Vec<u8>, word: u64, count: u8, bits: u8, trimmed: bool) {
    let digit = |place: u8| b'0' + (word.unbounded_shr((place * bits).into()) & low_bits(bits)) as u8;
    out.extend((0..count).rev().skip_while(|&place| trimmed && place > 0 && digit(place) == b'0').map(digit));
}

fn put_blob(out: &mut Vec<u8>, bytes: &[u8]) {
    for &byte in bytes {
        put_hex_bytes(out, &[byte]);
        out.push(b' ');
    }
}

/// Whether a value has no members or elements.
fn is_flat(ty: &Type) -> bool {
    match ty {
        Type::Optional(inner) => is_flat(inner),
        Type::Struct(_) | Type::Array(..) | Type::List(_) | Type::Variant(_) => false,
        _ => true,
    }
}

fn low_bits(count: u8) -> u64 {
    !u64::MAX.unbounded_shl(count.into())
}

struct Builder<'a> {
    settings: &'a Settings,
    palette: &'a Palette,
    /// Whether members have their names shown, and elements their indices.
    named: bool,
    /// How many levels the current line is indented, if events are spread over lines.
    depth: Option<usize>,
    steps: Vec<(Fragment, Value)>,
    /// The text since the last value.
    text: String,
}

impl<'a> Builder<'a> {
    fn new(settings: &'a Settings, named: bool) -> Self {
        Self {
            settings,
            palette: &settings.palette,
            named,
            depth: None,
            steps: Vec::new(),
            text: String::new(),
        }
    }

    fn finish(self, end: &str) -> Plan {
        Plan { steps: self.steps, end: Fragment::new(self.text + end) }
    }

    fn value(&mut self, value: Value) {
        self.steps.push((Fragment::new(std::mem::take(&mut self.text)), value));
    }

    fn between(&mut self, before: &str, value: Value, after: &str) {
        self.text += before;
        self.value(value);
        self.text += after;
    }

    fn strong(&mut self, before: &str, value: Value, after: &str) {
        self.text += self.palette.strong;
        self.between(before, value, after);
        self.text += self.palette.reset;
    }

    /// A plan of its own for a value that may be there any number of times.
    fn inner(&self, before: &str, ty: &Type, after: &str) -> Plan {
        let mut builder = Self::new(self.settings, self.named);
        builder.depth = self.depth;
        builder.text += before;
        builder.any(ty);
        builder.finish(after)
    }

    /// Goes one level deeper if a container `is_spread`. Returns the gaps before each member and after the last.
    fn enter(&mut self, is_spread: bool) -> [String; 2] {
        let Some(depth) = self.depth.filter(|_| is_spread) else { return [" ", " "].map(String::from) };
        self.depth = Some(depth + 1);
        [depth + 1, depth].map(|depth| format!("\n{}", "  ".repeat(depth)))
    }

    fn fields(&mut self, fields: &[Field]) {
        // A pair such as `x` and `y` reads best on one line.
        let is_small = fields.len() <= 2 && fields.iter().all(|field| is_flat(&field.ty));
        let outer_depth = self.depth;
        let [before_member, before_end] = self.enter(!is_small);
        self.text += "{";
        for (index, field) in fields.iter().enumerate() {
            self.text += if index == 0 { "" } else { "," };
            self.text += &before_member;
            if self.named {
                self.text += &(self.palette.paint(self.palette.field, &bare(&field.name)) + " = ");
            }
            self.any(&field.ty);
        }
        self.text += &(before_end + "}");
        self.depth = outer_depth;
    }

    fn any(&mut self, ty: &Type) {
        match ty {
            Type::Bool => self.strong("", Value::Bool, ""),
            Type::Integer(integer) => self.integer(integer),
            Type::Float(_) => self.strong("", Value::Float, ""),
            Type::Text => self.strong("\"", Value::Text, "\""),
            Type::Blob => self.between("{ ", Value::Blob, "}"),
            Type::Dynamic => self.strong("", Value::Dynamic, ""),
            Type::Struct(fields) => self.fields(fields),
            Type::Array(element, count) => self.elements(element, Some(*count)),
            Type::List(element) => self.elements(element, None),
            Type::Variant(options) => {
                let options = options.iter().map(|option| self.inner("", &option.ty, "")).collect();
                self.between("{ ", Value::Choice(options), " }");
            }
            Type::Optional(inner) => {
                let absent = Self::new(self.settings, false).finish("<none>");
                self.value(Value::Choice(vec![absent, self.inner("{ ", inner, " }")]));
            }
        }
    }

    fn elements(&mut self, element: &Type, count: Option<u64>) {
        let outer_depth = self.depth;
        let gaps = Box::new(self.enter(!is_flat(element)).map(Fragment::new));
        let indexed = self.named && (self.depth.is_none() || !is_flat(element));
        let element = Box::new(self.inner("", element, ""));
        self.depth = outer_depth;
        self.between("[", Value::Elements { count, indexed, element, gaps }, "]");
    }

    fn integer(&mut self, integer: &Integer) {
        let palette = self.palette;
        let text = |label: &Label| Fragment::new(palette.paint(palette.strong, &quoted(&label.name)));
        match &integer.meaning {
            Meaning::Enumeration(labels) => {
                let of_bit = |bit: u32| {
                    let is_just_it = |label: &Label| label.ranges.contains(&(1 << bit, 1 << bit));
                    (0..labels.len()).filter(|&position| is_just_it(&labels[position])).collect()
                };
                let labels = Labels {
                    of_bits: (0..64).filter(|_| self.settings.enum_flags).map(of_bit).collect(),
                    index: LabelIndex::new(integer),
                    texts: labels.iter().map(text).collect(),
                    unknown: Fragment::new(palette.paint(palette.unknown, "<unknown>")),
                };
                self.between("( ", Value::Labels(Box::new(labels)), " : container = ");
                self.number(integer);
                self.text += " )";
            }
            Meaning::Bits(labels) => {
                let mut sorted: Vec<_> = labels.iter().collect();
                sorted.sort_by_key(|label| &label.name);
                let mask =
                    |label: &Label| (0..64).filter(|&bit| label.covers(bit)).map(|bit| 1u64 << bit).sum();
                let flags = sorted.into_iter().map(|label| (mask(label), text(label))).collect();
                self.text += palette.strong;
                self.between("0x", Value::Flags { after: palette.reset, flags }, "");
            }
            _ => self.number(integer),
        }
    }

    /// Other bases than ten show two's complement, over the width rounded up to whole digits.
    fn number(&mut self, integer: &Integer) {
        let width = integer.bits.clamp(1, 64);
        let (prefix, value) = match integer.base {
            Base::Decimal if integer.signed => ("", Value::Signed),
            Base::Decimal => ("", Value::Unsigned),
            Base::Hex => ("0x", Value::Hex(low_bits(width.next_multiple_of(4)))),
            Base::Octal => ("0", Value::Digits { count: width.div_ceil(3), bits: 3, trimmed: true }),
            Base::Binary => ("0b", Value::Digits { count: width, bits: 1, trimmed: false }),
        };
        self.strong(prefix, value, "");
    }
}

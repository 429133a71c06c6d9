//! Parses the 2010 language by recursive descent.
//!
//! The proposal's examples are loose with `;` and `,`, and neither is ever needed to tell two
//! things apart, so both are optional.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use tracebridge_core::Result;

use super::types::{Base, Field, Type};
use crate::ctf::{
    draft::layout::HeaderType,
    metadata::{
        attribute::Attribute,
        document::Document,
        lexer::{Token, Tokens},
        tree::Mapping,
    },
};

/// All that a text declares.
#[derive(Default)]
pub(super) struct Declarations<'a> {
    pub(super) types: FxHashMap<&'a str, Rc<Type>>,
    pub(super) sections: Vec<Section>,
    pub(super) events: Vec<Event>,
    pub(super) has_trace: bool,
    /// Nanoseconds from the clock's origin to the time 0.
    pub(super) clock_offset: u64,
    pub(super) clock_is_absolute: bool,
}

/// A `section` block.
#[derive(Default)]
pub(super) struct Section {
    pub(super) at: usize,
    pub(super) name: Option<String>,
    pub(super) header: Option<HeaderType>,
    pub(super) context: Option<Rc<Type>>,
    pub(super) has_event_size: bool,
}

/// An `event` block.
#[derive(Default)]
pub(super) struct Event {
    pub(super) at: usize,
    pub(super) name: Option<String>,
    pub(super) id: Option<u64>,
    pub(super) section: Option<String>,
    pub(super) fields: Option<Rc<Type>>,
}

pub(super) fn parse<'a>(document: &'a Document<'a>) -> Result<Declarations<'a>> {
    let mut parser = Parser { tokens: Tokens::new(document)?, found: Declarations::default(), depth: 0 };
    while parser.tokens.next != Token::End {
        let at = parser.tokens.at;
        if let Err(error) = parser.top_level() {
            document.salvage(at, error)?;
            break;
        }
    }
    Ok(parser.found)
}

struct Parser<'a> {
    tokens: Tokens<'a>,
    found: Declarations<'a>,
    /// How many types are open.
    depth: usize,
}

impl<'a> Parser<'a> {
    fn top_level(&mut self) -> Result<()> {
        let at = self.tokens.at;
        let parse = match self.tokens.next {
            Token::Word("trace") => Self::trace,
            Token::Word("section") => Self::section,
            Token::Word("event") => Self::event,
            Token::Word("type") => |parser: &mut Self, at| parser.named_type(at, false),
            Token::Word("abstract_type") => |parser: &mut Self, at| parser.named_type(at, true),
            Token::Mark(b';') => return self.tokens.advance(),
            _ => return Err(self.tokens.expected("`trace`, `section`, `event`, `type` or `abstract_type`")),
        };
        self.tokens.advance()?;
        parse(self, at)
    }

    /// Parses `{ item, item }`.
    fn list(&mut self, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        self.tokens.mark(b'{')?;
        while !self.tokens.take_mark(b'}')? {
            item(self)?;
            self.separator()?;
        }
        Ok(())
    }

    fn separator(&mut self) -> Result<()> {
        if matches!(self.tokens.next, Token::Mark(b',' | b';')) { self.tokens.advance() } else { Ok(()) }
    }

    /// Parses `{ name = ...; name { ... } }`. `value` gets each name, and parses what follows it.
    fn block(&mut self, mut value: impl FnMut(&mut Self, usize, &'a str) -> Result<()>) -> Result<()> {
        self.list(|parser| {
            parser.tokens.take_mark(b'.')?;
            let (at, name) = (parser.tokens.at, parser.tokens.word("an attribute or `}`")?);
            if parser.tokens.next != Token::Mark(b'{') {
                parser.tokens.mark(b'=')?;
            }
            value(parser, at, name)
        })
    }

    fn attribute(&mut self, at: usize, name: &'a str) -> Result<Attribute<'a>> {
        Attribute::read(&mut self.tokens, at, name)
    }

    fn trace(&mut self, _at: usize) -> Result<()> {
        self.block(|parser, at, name| {
            let attribute = parser.attribute(at, name)?;
            match name {
                "major" | "minor" => _ = attribute.unsigned()?,
                "clock_offset" => parser.found.clock_offset = attribute.unsigned()?,
                "clock_absolute" => parser.found.clock_is_absolute = attribute.boolean()?,
                _ => attribute.ignore("trace"),
            }
            Ok(())
        })?;
        self.found.has_trace = true;
        Ok(())
    }

    fn section(&mut self, at: usize) -> Result<()> {
        let mut section = Section { at, ..Section::default() };
        self.block(|parser, at, name| {
            match name {
                "name" => section.name = Some(parser.tokens.name("a name")?),
                "event" => parser.block(|parser, at, name| parser.framing(&mut section, at, name))?,
                _ => parser.attribute(at, name)?.ignore("section"),
            }
            Ok(())
        })?;
        self.found.sections.push(section);
        Ok(())
    }

    /// Parses an entry of the `event` block within a section.
    fn framing(&mut self, section: &mut Section, at: usize, name: &'a str) -> Result<()> {
        match name {
            "header_type" => {
                let types = [("type1", HeaderType::One), ("type2", HeaderType::Two)];
                section.header = Some(self.attribute(at, name)?.choice(&types)?);
            }
            "context" if self.tokens.next != Token::Mark(b'{') => section.context = Some(self.fields()?),
            "context" => self.block(|parser, at, name| {
                match name {
                    "event_size" => section.has_event_size = parser.attribute(at, name)?.boolean()?,
                    "fields" => section.context = Some(parser.fields()?),
                    _ => parser.attribute(at, name)?.ignore("context"),
                }
                Ok(())
            })?,
            _ => self.attribute(at, name)?.ignore("a section's events"),
        }
        Ok(())
    }

    fn event(&mut self, at: usize) -> Result<()> {
        let mut event = Event { at, ..Event::default() };
        self.block(|parser, at, name| {
            match name {
                "name" => event.name = Some(parser.tokens.name("a name")?),
                "id" => event.id = Some(parser.attribute(at, name)?.unsigned()?),
                "section" => event.section = Some(parser.tokens.name("a section's name")?),
                "fields" => event.fields = Some(parser.fields()?),
                _ => parser.attribute(at, name)?.ignore("event"),
            }
            Ok(())
        })?;
        self.found.events.push(event);
        Ok(())
    }

    /// Parses the fields of an event or a context: a type, or just a list of members.
    fn fields(&mut self) -> Result<Rc<Type>> {
        if self.tokens.next != Token::Mark(b'{') {
            return self.concrete_type();
        }
        let (at, fields) = (self.tokens.at, Some(self.members()?));
        self.complete(Type { at, base: Some(Base::Struct), fields, ..Type::default() })
    }

    fn named_type(&mut self, at: usize, is_abstract: bool) -> Result<()> {
        let name = self.tokens.word("the type's name")?;
        // The proposal declares its built-in types too, and without a parent.
        let built_in = Type::built_in(name, at).filter(|_| is_abstract);
        let ty = self.type_body(at, is_abstract, built_in)?;
        match self.found.types.insert(name, ty) {
            Some(_) => {
                Err(self.tokens.document.error(at, format_args!("the type `{name}` is declared already")))
            }
            None => Ok(()),
        }
    }

    /// Parses the name of a type, or `type { ... }`.
    fn any_type(&mut self) -> Result<Rc<Type>> {
        let (at, name) = (self.tokens.at, self.tokens.word("a type")?);
        if name == "type" && self.tokens.next == Token::Mark(b'{') {
            return self.type_body(at, false, None);
        }
        let found = self.found.types.get(name).cloned().or_else(|| Type::built_in(name, at).map(Rc::new));
        found.ok_or_else(|| {
            self.tokens.document.error(at, format_args!("no type `{name}` is declared before this"))
        })
    }

    fn concrete_type(&mut self) -> Result<Rc<Type>> {
        let (at, ty) = (self.tokens.at, self.any_type()?);
        if ty.is_abstract {
            return Err(self
                .tokens
                .document
                .error(at, "a field needs a concrete type, and this one is abstract"));
        }
        Ok(ty)
    }

    /// Parses the attributes of a type. `built_in` is the type that it declares anew, if any.
    fn type_body(&mut self, at: usize, is_abstract: bool, built_in: Option<Type>) -> Result<Rc<Type>> {
        self.tokens.document.check_depth(at, self.depth)?;
        let (mut ty, mut parent) = (Type { at, is_abstract, ..Type::default() }, None);
        self.depth += 1;
        self.block(|parser, at, name| {
            match name {
                "parent" => parent = Some(parser.any_type()?),
                "fields" => ty.fields = Some(parser.members()?),
                "map" => ty.labels = Some(parser.labels()?),
                "elem_type" => ty.element = Some(parser.concrete_type()?),
                "length_type" => ty.length_type = Some(parser.concrete_type()?),
                _ => set(&mut ty, &parser.attribute(at, name)?)?,
            }
            Ok(())
        })?;
        self.depth -= 1;
        let mut ty = match parent {
            Some(parent) => ty.inheriting(&parent),
            None => ty,
        };
        // `integer` is left to what its children imply, since they may go on to be reals or structs.
        if let Some(built_in) = built_in.filter(|built_in| built_in.base != Some(Base::Integer)) {
            ty.base = built_in.base;
            ty.is_abstract = built_in.is_abstract;
        }
        self.complete(ty)
    }

    fn complete(&self, mut ty: Type) -> Result<Rc<Type>> {
        ty.base = ty.base.or(ty.implied_base());
        let ty = ty.measured();
        self.tokens.document.check_depth(ty.at, ty.depth).map(|()| Rc::new(ty))
    }

    /// Parses `{ { first, second }, ... }`.
    fn pairs<A, B>(
        &mut self,
        first: fn(&mut Self) -> Result<A>,
        second: fn(&mut Self) -> Result<B>,
    ) -> Result<Vec<(A, B)>> {
        let mut pairs = Vec::new();
        self.list(|parser| {
            parser.tokens.mark(b'{')?;
            let first = first(parser)?;
            parser.separator()?;
            pairs.push((first, second(parser)?));
            parser.separator()?;
            parser.tokens.mark(b'}')
        })?;
        Ok(pairs)
    }

    fn members(&mut self) -> Result<Rc<[Field]>> {
        let pairs = self.pairs(Self::concrete_type, |parser| parser.tokens.name("the field's name"))?;
        Ok(pairs.into_iter().map(|(ty, name)| Field { name, ty }).collect())
    }

    fn labels(&mut self) -> Result<Rc<[Mapping]>> {
        let pairs = self.pairs(|parser| parser.tokens.integer(), |parser| parser.tokens.name("a label"))?;
        Ok(Mapping::gather(pairs.into_iter().map(|(value, name)| (name, (value, value))).collect()).into())
    }
}

fn set(ty: &mut Type, attribute: &Attribute) -> Result<()> {
    match attribute.name {
        "size" => ty.size = Some(attribute.positive()?),
        "align" => ty.alignment = Some(attribute.power_of_two()?),
        "signed" => ty.signed = Some(attribute.boolean()?),
        "byte_order" => ty.byte_order = Some(attribute.byte_order()?),
        "unit_size" => ty.unit_size = Some(attribute.power_of_two()?),
        "exp_dig" => ty.exponent = Some(attribute.positive()?),
        "mant_dig" => ty.mantissa = Some(attribute.positive()?),
        "length" => ty.length = Some(attribute.unsigned()?),
        "encoding" => attribute.choice(&[("UTF8", ()), ("ASCII", ())])?,
        _ => attribute.ignore("a type"),
    }
    Ok(())
}

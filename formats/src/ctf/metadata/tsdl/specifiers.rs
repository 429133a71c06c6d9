//! Parses TSDL's built-in type specifiers: numbers, strings, enumerations, structs and variants.

use tracebridge_core::Result;

use super::{
    declarations::Parser,
    syntax::{IntegerType, Layout, Type, TypeId},
};
use crate::ctf::metadata::{
    attribute::{Attribute, dotted},
    lexer::Token,
    tree::Mapping,
};

impl<'a> Parser<'a> {
    /// Parses a specifier that starts with a keyword, if one is next.
    pub(super) fn built_in(&mut self) -> Result<Option<TypeId>> {
        let parse = match self.tokens.next {
            Token::Word("integer") => Self::integer,
            Token::Word("floating_point") => Self::float,
            Token::Word("string") => Self::string,
            Token::Word("enum") => Self::enumeration,
            Token::Word("struct") => Self::structure,
            Token::Word("variant") => Self::variant,
            _ => return Ok(None),
        };
        let at = self.tokens.at;
        self.tokens.advance()?;
        parse(self, at).map(Some)
    }

    /// Parses `{ name = value; ... }`.
    fn attributes(&mut self, mut apply: impl FnMut(&Attribute<'a>) -> Result<()>) -> Result<()> {
        self.tokens.mark(b'{')?;
        while !self.tokens.take_mark(b'}')? {
            let (at, name) = (self.tokens.at, dotted(&mut self.tokens, "an attribute or `}`")?);
            self.tokens.mark(b'=')?;
            let attribute = Attribute::read(&mut self.tokens, at, name)?;
            self.tokens.mark(b';')?;
            apply(&attribute)?;
        }
        Ok(())
    }

    /// LTTng spells out the same few integer types for every field, so each is parsed only once.
    fn integer(&mut self, at: usize) -> Result<TypeId> {
        let text = self.tokens.text_to_brace();
        if let Some((text, &known)) = text.and_then(|text| self.integers.get_key_value(text)) {
            return self.tokens.skip(text).map(|()| known);
        }
        let ty = self.new_integer(at)?;
        // In a comment or a string, the first `}` need not be the closing one.
        self.integers.extend(text.filter(|text| !text.contains(['/', '"', '\''])).map(|text| (text, ty)));
        Ok(ty)
    }

    fn new_integer(&mut self, at: usize) -> Result<TypeId> {
        let layout = Layout { at, ..Layout::default() };
        let mut integer = IntegerType { base: 10, layout, ..IntegerType::default() };
        self.attributes(|attribute| {
            match attribute.name {
                "size" => integer.size = attribute.positive()?,
                "signed" => integer.signed = attribute.boolean()?,
                "base" => integer.base = attribute.base()?,
                "encoding" => integer.is_text = attribute.is_text_encoding()?,
                "map" => {
                    let name =
                        attribute.text()?.strip_prefix("clock.").and_then(|it| it.strip_suffix(".value"));
                    integer.clock = Some(name.ok_or_else(|| attribute.must_be("clock.NAME.value"))?.into());
                }
                _ => integer.layout.apply(attribute, "an integer")?,
            }
            Ok(())
        })?;
        if integer.size == 0 {
            return Err(self.tokens.document.error(at, "an integer needs a `size`"));
        }
        self.add(Type::Integer(integer))
    }

    fn float(&mut self, at: usize) -> Result<TypeId> {
        let (mut exponent, mut mantissa, mut layout) = (0, 0, Layout { at, ..Layout::default() });
        self.attributes(|attribute| {
            match attribute.name {
                "exp_dig" => exponent = attribute.positive()?,
                "mant_dig" => mantissa = attribute.positive()?,
                _ => layout.apply(attribute, "a real")?,
            }
            Ok(())
        })?;
        if exponent == 0 || mantissa == 0 {
            return Err(self.tokens.document.error(at, "a real needs `exp_dig` and `mant_dig`"));
        }
        self.add(Type::Float { exponent, mantissa, layout })
    }

    fn string(&mut self, _at: usize) -> Result<TypeId> {
        if self.tokens.next == Token::Mark(b'{') {
            self.attributes(|attribute| {
                match attribute.name {
                    "encoding" => _ = attribute.is_text_encoding()?,
                    _ => attribute.ignore("a string"),
                }
                Ok(())
            })?;
        }
        self.add(Type::String)
    }

    fn enumeration(&mut self, at: usize) -> Result<TypeId> {
        let name = self.tokens.take_word()?;
        let container = match self.tokens.next {
            Token::Mark(b':') => {
                self.tokens.advance()?;
                // Checked first, because `enum : enum : ...` would recurse without opening a scope.
                if matches!(self.tokens.next, Token::Word("enum" | "const")) {
                    return Err(self.tokens.expected("an integer type"));
                }
                self.whole_type()?
            }
            Token::Mark(b'{') => self.look_up(at, "int")?,
            _ => return self.tagged(at, "enum", name),
        };
        let Type::Integer(container) = &self.types[container] else {
            return Err(self.tokens.document.error(at, "an enumeration must be based on an integer"));
        };
        let ty = Type::Enum(container.clone(), self.enumerators()?);
        self.declare_tagged(at, "enum", name, ty)
    }

    fn enumerators(&mut self) -> Result<Vec<Mapping>> {
        self.tokens.mark(b'{')?;
        let (mut labels, mut next) = (Vec::new(), 0);
        loop {
            let (at, name) = (self.tokens.at, self.tokens.name("a label")?);
            let low = if self.tokens.take_mark(b'=')? { self.tokens.integer()? } else { next };
            let high = if self.tokens.take(Token::Ellipsis)? { self.tokens.integer()? } else { low };
            if low > high {
                return Err(self.tokens.document.error(at, "a range must not end before it starts"));
            }
            labels.push((name, (low, high)));
            next = high + 1;
            if !self.tokens.take_mark(b',')? || self.tokens.next == Token::Mark(b'}') {
                return self.tokens.mark(b'}').map(|()| Mapping::gather(labels));
            }
        }
    }

    fn structure(&mut self, at: usize) -> Result<TypeId> {
        let name = self.tokens.take_word()?;
        if self.tokens.next != Token::Mark(b'{') {
            return self.tagged(at, "struct", name);
        }
        let (body, mut alignment) = (self.body(true)?, 1);
        let align_at = self.tokens.at;
        if self.tokens.take(Token::Word("align"))? {
            self.tokens.mark(b'(')?;
            alignment = Attribute::read(&mut self.tokens, align_at, "align")?.power_of_two()?;
            self.tokens.mark(b')')?;
        }
        self.declare_tagged(at, "struct", name, Type::Struct { body, alignment })
    }

    fn variant(&mut self, at: usize) -> Result<TypeId> {
        let (name, mut tag) = (self.tokens.take_word()?, None);
        if self.tokens.take_mark(b'<')? {
            tag = Some(self.reference("the name of the field that chooses the option")?);
            self.tokens.mark(b'>')?;
        }
        if self.tokens.next == Token::Mark(b'{') {
            let body = self.body(false)?;
            return self.declare_tagged(at, "variant", name, Type::Variant { body, tag });
        }
        let declared = self.tagged(at, "variant", name)?;
        match &self.types[declared] {
            Type::Variant { body, .. } if tag.is_some() => {
                self.add(Type::Variant { body: body.clone(), tag })
            }
            _ => Ok(declared),
        }
    }

    /// The type that was declared as `keyword name { ... }`.
    fn tagged(&self, at: usize, keyword: &str, name: Option<&str>) -> Result<TypeId> {
        let name = name.ok_or_else(|| self.tokens.expected("a name or `{`"))?;
        self.look_up(at, &format!("{keyword} {name}"))
    }

    fn declare_tagged(
        &mut self,
        at: usize,
        keyword: &str,
        name: Option<&str>,
        ty: Type<'a>,
    ) -> Result<TypeId> {
        let id = self.add(ty)?;
        if let Some(name) = name {
            self.define(at, format!("{keyword} {name}").into(), id)?;
        }
        Ok(id)
    }
}

impl Layout {
    fn apply(&mut self, attribute: &Attribute, owner: &str) -> Result<()> {
        match attribute.name {
            "align" => self.alignment = Some(attribute.power_of_two()?),
            "byte_order" => self.byte_order = attribute.byte_order()?,
            _ => attribute.ignore(owner),
        }
        Ok(())
    }
}

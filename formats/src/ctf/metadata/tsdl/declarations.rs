//! Parses TSDL's blocks and declarations by recursive descent, and keeps its lexical scopes.
//!
//! Type specifiers (`integer { ... }`, `struct { ... }`) are in [`super::specifiers`].

use std::borrow::Cow;

use rustc_hash::{FxHashMap, FxHashSet};
use tracebridge_core::{Error, Result};

use super::syntax::{
    Assignment, Block, Body, Extent, Field, IntegerType, Layout, Reference, Type, TypeId, Types, find_field,
    unescaped,
};
use crate::ctf::metadata::{
    attribute::{Attribute, dotted},
    document::Document,
    lexer::{Token, Tokens},
    validate::first_repeat,
};

/// The blocks of a document, and the types that they use.
pub(super) fn parse<'a>(document: &'a Document<'a>) -> Result<(Vec<Block<'a>>, Types<'a>)> {
    let tokens = Tokens::new(document)?;
    let mut parser = Parser {
        tokens,
        types: Types::default(),
        integers: FxHashMap::default(),
        scopes: vec![Lexical::default()],
    };
    let mut blocks = Vec::new();
    while parser.tokens.next != Token::End {
        let at = parser.tokens.at;
        if let Err(error) = parser.top_level(&mut blocks) {
            document.salvage(at, error)?;
            break;
        }
    }
    Ok((blocks, parser.types))
}

pub(super) struct Parser<'a> {
    pub(super) tokens: Tokens<'a>,
    pub(super) types: Types<'a>,
    /// The integer types so far, by the text of their attributes.
    pub(super) integers: FxHashMap<&'a str, TypeId>,
    /// From the outermost to the innermost; never empty.
    scopes: Vec<Lexical<'a>>,
}

/// What is declared between one pair of braces, or outside all.
#[derive(Default)]
struct Lexical<'a> {
    /// Tagged types are kept under names such as `struct point`.
    names: FxHashMap<Cow<'a, str>, TypeId>,
    fields: Vec<Field<'a>>,
    /// Where it opens, if it is a struct's: only members can be lengths and tags.
    struct_at: Option<usize>,
}

/// The start of a declaration.
enum Specifier<'a> {
    Type(TypeId),
    /// An alias's name, which stars may still extend, and where it is.
    Words(usize, Vec<&'a str>),
}

impl<'a> Parser<'a> {
    fn top_level(&mut self, blocks: &mut Vec<Block<'a>>) -> Result<()> {
        match self.tokens.next {
            Token::Word(keyword @ ("trace" | "env" | "clock" | "stream" | "event" | "callsite")) => {
                blocks.push(self.block(keyword)?);
            }
            Token::Mark(b';') => {}
            _ => {
                if !self.type_declaration()? {
                    return Err(self.tokens.expected("a block or the declaration of a type"));
                }
            }
        }
        self.tokens.mark(b';')
    }

    fn block(&mut self, keyword: &'a str) -> Result<Block<'a>> {
        let mut block = Block { at: self.tokens.at, keyword, attributes: Vec::new(), scopes: Vec::new() };
        self.tokens.advance()?;
        self.tokens.mark(b'{')?;
        self.scopes.push(Lexical::default());
        while !self.tokens.take_mark(b'}')? {
            // Nothing in `env` has a type, so its entries are free to be called `struct`.
            if keyword == "env" || !self.type_declaration()? {
                self.entry(&mut block)?;
            }
            self.tokens.mark(b';')?;
        }
        self.scopes.pop();
        Ok(block)
    }

    fn entry(&mut self, block: &mut Block<'a>) -> Result<()> {
        let at = self.tokens.at;
        let name = dotted(&mut self.tokens, "an attribute or `}`")?;
        if self.tokens.take(Token::TypeAssign)? {
            block.scopes.push(Assignment { at, name, ty: self.whole_type()? });
        } else {
            self.tokens.mark(b'=')?;
            block.attributes.push(Attribute::read(&mut self.tokens, at, name)?);
        }
        Ok(())
    }

    /// Parses a declaration that names types and no field, if one is next.
    fn type_declaration(&mut self) -> Result<bool> {
        match self.tokens.next {
            Token::Word("typealias") => self.typealias()?,
            Token::Word("typedef") => self.typedef()?,
            Token::Word("struct" | "variant" | "enum") => {
                // C lets several specifiers share a declaration, which hides a missing `;`.
                while matches!(self.tokens.next, Token::Word("struct" | "variant" | "enum")) {
                    self.specifier()?;
                }
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn typealias(&mut self) -> Result<()> {
        self.tokens.advance()?;
        let ty = self.whole_type()?;
        let ty = self.dimensions(ty)?;
        if !self.tokens.take(Token::TypeAssign)? {
            return Err(self.tokens.expected("`:=`"));
        }
        loop {
            let (at, mut words) = (self.tokens.at, self.words()?);
            if let Some(keyword) = words.iter().find(|word| is_keyword(word) && !is_c_type(word)) {
                return Err(self.keyword_as_name(at, keyword));
            }
            self.stars(&mut words)?;
            self.define(at, joined(&words), ty)?;
            if !self.tokens.take_mark(b',')? {
                return Ok(());
            }
        }
    }

    fn typedef(&mut self) -> Result<()> {
        self.tokens.advance()?;
        self.declarators(|parser, field| parser.define(field.at, field.written.into(), field.ty))
    }

    /// Parses the braces of a struct or a variant.
    pub(super) fn body(&mut self, is_struct: bool) -> Result<Body<'a>> {
        let at = self.tokens.at;
        self.tokens.document.check_depth(at, self.scopes.len().saturating_sub(2))?;
        self.tokens.mark(b'{')?;
        self.scopes.push(Lexical { struct_at: is_struct.then_some(at), ..Lexical::default() });
        while !self.tokens.take_mark(b'}')? {
            match self.tokens.next {
                Token::Word("typealias") => self.typealias()?,
                Token::Word("typedef") => self.typedef()?,
                _ => self.declarators(|parser, field| {
                    parser.innermost().fields.push(field);
                    Ok(())
                })?,
            }
            self.tokens.mark(b';')?;
        }
        let mut fields = self.scopes.pop().unwrap_or_default().fields;
        self.settle_names(&mut fields)?;
        Ok(Body { at, fields: fields.into() })
    }

    /// Refuses repeated names, and gives back its underscore to a name that would clash without it.
    fn settle_names(&self, fields: &mut [Field<'a>]) -> Result<()> {
        if first_repeat(fields.iter().map(|field| field.shown)).is_none() {
            return Ok(());
        }
        let mut order: Vec<_> = fields.iter_mut().collect();
        order.sort_by_key(|field| field.written.len());
        let (mut written, mut shown) = (FxHashSet::default(), FxHashSet::default());
        for field in order {
            if !written.insert(field.written) {
                let cause = format!("there is a field called `{}` already", field.written);
                return Err(self.tokens.document.error(field.at, cause));
            }
            if !shown.insert(field.shown) {
                field.shown = field.written;
                shown.insert(field.written);
            }
        }
        Ok(())
    }

    /// Parses `TYPE a, b[2], c:3` and hands each name to `declare`.
    fn declarators(&mut self, declare: impl Fn(&mut Self, Field<'a>) -> Result<()>) -> Result<()> {
        let declares_tag = matches!(self.tokens.next, Token::Word("struct" | "variant" | "enum"));
        let mut specifier = self.specifier()?;
        if declares_tag && self.tokens.next == Token::Mark(b';') {
            return Ok(());
        }
        // In `unsigned long count` the last word is the name, and it has been read already.
        let mut name = match (&mut specifier, self.tokens.next) {
            (_, Token::Mark(b'*' | b'(')) | (Specifier::Type(_), _) => None,
            (Specifier::Words(_, words), _) if words.len() == 1 => None,
            (Specifier::Words(_, words), _) => words.pop(),
        };
        loop {
            let ty = self.resolve(&specifier)?;
            let field = self.declarator(name.take(), ty)?;
            declare(self, field)?;
            if !self.tokens.take_mark(b',')? {
                return Ok(());
            }
        }
    }

    fn declarator(&mut self, name: Option<&'a str>, ty: TypeId) -> Result<Field<'a>> {
        let mut parentheses = 0;
        while name.is_none() && self.tokens.take_mark(b'(')? {
            parentheses += 1;
        }
        let written = name.map_or_else(|| self.tokens.word("a name"), Ok)?;
        let at = self.tokens.offset_of(written);
        if is_keyword(written) {
            return Err(self.keyword_as_name(at, written));
        }
        let mut lengths = self.lengths()?;
        for _ in 0..parentheses {
            self.tokens.mark(b')')?;
            lengths.append(&mut self.lengths()?);
        }
        let ty = self.arrays(ty, lengths)?;
        let mut field = Field { at, written, shown: unescaped(written), ty, unit: None };
        if self.tokens.take_mark(b':')? {
            self.bit_field(&mut field)?;
        }
        Ok(field)
    }

    /// Narrows `field` to the width that follows its colon.
    fn bit_field(&mut self, field: &mut Field) -> Result<()> {
        let width = u64::try_from(self.tokens.integer()?).unwrap_or(0);
        let unit = match &self.types[field.ty] {
            Type::Integer(unit) if unit.size.is_power_of_two() && (1..=unit.size).contains(&width) => unit,
            _ => {
                return Err(self.tokens.document.error(field.at, "a bit field must fit in its integer type"));
            }
        };
        let layout = Layout { alignment: Some(1), ..unit.layout };
        field.unit = Some(unit.size);
        field.ty = self.add(Type::Integer(IntegerType { size: width, layout, ..unit.clone() }))?;
        Ok(())
    }

    fn dimensions(&mut self, element: TypeId) -> Result<TypeId> {
        let lengths = self.lengths()?;
        self.arrays(element, lengths)
    }

    fn lengths(&mut self) -> Result<Vec<Extent<'a>>> {
        let mut lengths = Vec::new();
        while self.tokens.take_mark(b'[')? {
            lengths.push(match self.tokens.next {
                Token::Number(length) => self.tokens.advance().map(|()| Extent::Fixed(length))?,
                _ => Extent::Named(self.reference("a length, or the name of a field that holds it")?),
            });
            self.tokens.mark(b']')?;
        }
        Ok(lengths)
    }

    /// Wraps `element` in an array for each length, of which the first is the outermost.
    fn arrays(&mut self, element: TypeId, lengths: Vec<Extent<'a>>) -> Result<TypeId> {
        lengths
            .into_iter()
            .rev()
            .try_fold(element, |element, length| self.add(Type::Array { element, length }))
    }

    /// Parses the path to a length or a tag, and binds it if its start is in sight.
    pub(super) fn reference(&mut self, what: &str) -> Result<Reference<'a>> {
        let (at, written) = (self.tokens.at, dotted(&mut self.tokens, what)?);
        let path = match written.contains(char::is_whitespace) {
            true => Cow::Owned(written.split_whitespace().collect()),
            false => Cow::Borrowed(written),
        };
        let first = path.split('.').next().unwrap_or_default();
        if is_keyword(first) {
            let is_absolute =
                first.len() < path.len() && matches!(first, "trace" | "stream" | "event" | "env");
            return if is_absolute {
                Ok(Reference { at, path, bound: None })
            } else {
                Err(self.keyword_as_name(at, first))
            };
        }
        let in_scope = |scope: &Lexical| Some((scope.struct_at?, find_field(&scope.fields, first)?));
        let bound = self.scopes.iter().rev().find_map(in_scope);
        Ok(Reference { at, path, bound })
    }

    /// Parses a type that no name follows.
    pub(super) fn whole_type(&mut self) -> Result<TypeId> {
        let specifier = self.specifier()?;
        self.resolve(&specifier)
    }

    fn specifier(&mut self) -> Result<Specifier<'a>> {
        while self.tokens.take(Token::Word("const"))? {}
        let Some(ty) = self.built_in()? else { return Ok(Specifier::Words(self.tokens.at, self.words()?)) };
        while self.tokens.take(Token::Word("const"))? {}
        Ok(Specifier::Type(ty))
    }

    /// The type that `specifier` stands for, together with the stars that follow.
    fn resolve(&mut self, specifier: &Specifier<'a>) -> Result<TypeId> {
        match specifier {
            Specifier::Type(ty) => Ok(*ty),
            Specifier::Words(at, words) if self.tokens.next == Token::Mark(b'*') => {
                let mut words = words.clone();
                self.stars(&mut words)?;
                self.look_up(*at, &joined(&words))
            }
            Specifier::Words(at, words) => self.look_up(*at, &joined(words)),
        }
    }

    /// Reads one word or more. `const` changes nothing in a trace, so it is left out.
    fn words(&mut self) -> Result<Vec<&'a str>> {
        let mut words = Vec::new();
        while let Some(word) = self.tokens.take_word()? {
            words.extend((word != "const").then_some(word));
        }
        if words.is_empty() || self.tokens.next == Token::End {
            return Err(self.tokens.expected(if words.is_empty() { "a type" } else { "`;`" }));
        }
        Ok(words)
    }

    fn stars(&mut self, words: &mut Vec<&'a str>) -> Result<()> {
        while self.tokens.take_mark(b'*')? {
            words.push("*");
            self.tokens.take(Token::Word("const"))?;
        }
        Ok(())
    }

    pub(super) fn add(&mut self, ty: Type<'a>) -> Result<TypeId> {
        let id = self.types.add(ty);
        self.tokens.document.check_depth(self.tokens.at, self.types.size(id).depth).map(|()| id)
    }

    pub(super) fn define(&mut self, at: usize, name: Cow<'a, str>, ty: TypeId) -> Result<()> {
        if self.innermost().names.contains_key(&name) {
            return Err(self
                .tokens
                .document
                .error(at, format_args!("the type `{name}` is declared already")));
        }
        self.innermost().names.insert(name, ty);
        Ok(())
    }

    pub(super) fn look_up(&self, at: usize, name: &str) -> Result<TypeId> {
        let found = self.scopes.iter().rev().find_map(|scope| scope.names.get(name).copied());
        found.ok_or_else(|| match self.tokens.next {
            Token::End => self.tokens.expected("`;`"),
            _ => self.tokens.document.error(at, format_args!("no type `{name}` is declared before this")),
        })
    }

    fn innermost(&mut self) -> &mut Lexical<'a> {
        let last = self.scopes.len() - 1;
        &mut self.scopes[last]
    }

    fn keyword_as_name(&self, at: usize, keyword: &str) -> Error {
        let error = self.tokens.document.error(at, format_args!("the keyword `{keyword}` can't be a name"));
        error.remedy(format!("write `_{keyword}`"))
    }
}

fn joined<'a>(words: &[&'a str]) -> Cow<'a, str> {
    if let [word] = words { Cow::Borrowed(word) } else { Cow::Owned(words.join(" ")) }
}

/// Whether `word` is one of the keywords that `typealias` may give a meaning.
#[rustfmt::skip]
fn is_c_type(word: &str) -> bool {
    matches!(word, "char" | "double" | "float" | "int" | "long" | "short" | "signed" | "unsigned" | "void"
        | "_Bool" | "_Complex" | "_Imaginary")
}

#[rustfmt::skip]
fn is_keyword(word: &str) -> bool {
    is_c_type(word) || matches!(word, "align" | "callsite" | "clock" | "const" | "enum" | "env" | "event"
        | "floating_point" | "integer" | "stream" | "string" | "struct" | "trace" | "typealias" | "typedef"
        | "variant")
}

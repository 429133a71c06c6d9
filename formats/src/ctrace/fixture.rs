//! What made-up traces need: the ids that no file gave, and the parts of a file to damage.

use std::{
    borrow::Cow,
    fs::File,
    io::{Read, Seek, SeekFrom},
    path::Path,
};

use serde_json::json;
use tracebridge_core::{
    Error, Part, Purpose, Result, WriteContext, codes,
    model::{Class, Hints, Schema, Stream, Trace},
};

use super::{
    NAME,
    layout::{BlockHeader, Header, MAGIC, VERSION_1_0},
    mapping,
};

/// Where a block's header has its stored size.
const STORED_SIZE_AT: u64 = 24;

/// `schema`, with the hints that a file would give it wherever a made-up trace has none.
pub fn with_hints<'a>(schema: &'a Schema, context: &WriteContext) -> Cow<'a, Schema> {
    let ([trace], true) = (schema.traces(), context.made_up) else { return Cow::Borrowed(schema) };
    let numbered = |id: usize| Hints::of(NAME, &json!({ "id": id }));
    let (mut hinted, mut trace) = (Schema::default(), Trace::clone(trace));
    if trace.hints.is_empty() {
        trace.hints = Hints::of(NAME, &json!({}));
    }
    hinted.add_trace(trace);
    schema.clocks().iter().for_each(|clock| _ = hinted.add_clock(clock.clone()));
    for (id, stream) in (1..).zip(schema.streams()) {
        let mut stream = Stream::clone(stream);
        if stream.hints.is_empty() {
            stream.hints = numbered(id);
        }
        hinted.add_stream(stream);
    }
    for (id, class) in (1..).zip(schema.classes()) {
        let mut class = Class::clone(class);
        if class.hints.is_empty() && class != mapping::undecoded_class() {
            class.hints = numbered(id);
        }
        hinted.add_class(class);
    }
    Cow::Owned(hinted)
}

/// What keeps a made-up trace from having the shape of Chronon's own.
pub fn misfit(schema: &Schema) -> String {
    if !matches!(schema.clocks(), [clock] if **clock == mapping::clock()) {
        return "it needs one clock, named `cycles`, without a frequency or an offset".to_owned();
    }
    let of_class = |class: &Class| {
        let format = mapping::format_of(class, Default::default());
        let fault = match class.payload().iter().find(|field| mapping::arg_type_of(&field.ty).is_none()) {
            Some(field) => format!("has the field `{}`, of a type that no argument has", field.name),
            None if class.template.as_deref() != Some(class.name.as_bytes()) => {
                "lacks `template = true`".to_owned()
            }
            None => {
                let own = mapping::class(&format?, None);
                match class.payload().iter().zip(own.payload()).find(|(field, own)| field != own) {
                    Some((field, own)) if field.name != own.name => {
                        format!("has the field `{}`, which has to be called `{}`", field.name, own.name)
                    }
                    Some((field, _)) => {
                        format!("has the field `{}`, of a type that no argument has", field.name)
                    }
                    None if class.scopes != own.scopes => {
                        "needs a `stream` context of only `category`, a u32 in base 16".to_owned()
                    }
                    None => return None,
                }
            }
        };
        Some(format!("the class `{}` {fault}", class.name))
    };
    let rest =
        "only a name, hints, and the levels debug, info, warning and error can describe it and its classes";
    schema.classes().iter().find_map(|class| of_class(class)).unwrap_or(rest.to_owned())
}

pub fn parts(path: &Path, visit: &mut dyn FnMut(Part)) -> Result<()> {
    let mut file = File::open(path)?;
    let size = file.metadata()?.len();
    let header = read_at(&mut file, 0, Header::SIZE, Header::parse)?;
    let mut start = Part::new(Purpose::Header, "header", 0..Header::SIZE as u64);
    (start.magic, start.guarded) = (start.field(0, MAGIC.len() as u64), Some(0));
    visit(start);
    let mut offset = Header::SIZE as u64 + header.schema_size;
    visit(Part::new(Purpose::Header, "schema", Header::SIZE as u64..offset));

    let end = if header.footer_offset == 0 { size } else { header.footer_offset };
    while offset < end {
        let block = read_at(&mut file, offset, BlockHeader::SIZE, BlockHeader::parse)?;
        visit(block_part(&block, offset, header.version != VERSION_1_0));
        offset += block.span();
    }
    visit(Part::new(Purpose::Footer, "footer", end..size));
    Ok(())
}

fn block_part(block: &BlockHeader, offset: u64, has_event_sizes: bool) -> Part {
    let mut part = Part::new(Purpose::Events, "block", offset..offset + block.span());
    (part.events, part.keeps_first_events) = (block.events.into(), block.is_raw());
    part.size = part.field(STORED_SIZE_AT, 4);
    // A block has no checksum. It starts with zstd's magic, or with its first event's size.
    part.magic = part.field(BlockHeader::SIZE as u64, 4).filter(|_| !block.is_raw());
    part.guarded = Some(offset + BlockHeader::SIZE as u64 + 1).filter(|_| has_event_sizes || !block.is_raw());
    part
}

fn read_at<T>(file: &mut File, offset: u64, length: usize, parse: fn(&[u8]) -> Option<T>) -> Result<T> {
    let mut bytes = vec![0; length];
    file.seek(SeekFrom::Start(offset))?;
    file.read_exact(&mut bytes)?;
    parse(&bytes).ok_or_else(|| Error::invalid(codes::BAD_MAGIC, "this is no .ctrace file").at_byte(offset))
}

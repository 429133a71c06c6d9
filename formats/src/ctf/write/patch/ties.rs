//! What a type tree needs of its fields: lengths and selectors keep their values, and texts their room.

use tracebridge_core::{Need, Room, Ties};

use crate::ctf::{
    metadata::tree::{Dialect, Encoding, FieldClass, Kind, Length, Scope, Text},
    write::walk::dependency,
};

/// The ties of the fields in `scopes`.
pub(super) fn of<'a>(
    scopes: impl IntoIterator<Item = (Scope, &'a Option<FieldClass>)>,
    dialect: Dialect,
) -> Ties {
    let mut ties = Ties::default();
    for (scope, class) in scopes {
        class.iter().for_each(|class| gather(class, root_of(scope), dialect, &mut ties));
    }
    ties
}

fn root_of(scope: Scope) -> &'static str {
    if scope == Scope::Payload { "fields" } else { "context" }
}

fn gather(class: &FieldClass, path: &str, dialect: Dialect, ties: &mut Ties) {
    if let Some(location) = dependency(class) {
        let field = format!("{}.{}", root_of(location.scope), location.path.join("."));
        ties.needs.push(Need { field, by: Some(path.to_owned()) });
    }
    match &class.kind {
        Kind::String(text) => ties.rooms.push((path.to_owned(), room(text, dialect))),
        Kind::Struct(structure) => {
            for member in &structure.members {
                gather(&member.class, &format!("{path}.{}", member.name), dialect, ties);
            }
        }
        Kind::Array(array) => gather(&array.element, path, dialect, ties),
        Kind::Optional(optional) => gather(&optional.content, path, dialect, ties),
        Kind::Variant(variant) => {
            variant.options.iter().for_each(|it| gather(&it.class, path, dialect, ties))
        }
        _ => {}
    }
}

fn room(text: &Text, dialect: Dialect) -> Room {
    let unit = match text.encoding {
        Encoding::Utf8 => 1,
        Encoding::Utf16(_) => 2,
        Encoding::Utf32(_) => 4,
    };
    match text.length {
        Some(Length::Static(bytes)) => Room::Characters(bytes / unit),
        Some(Length::Dynamic(_)) => Room::AsBefore,
        // An event of the 2010 proposal may state its own size.
        None if dialect == Dialect::Draft => Room::AsBefore,
        None => Room::Any,
    }
}

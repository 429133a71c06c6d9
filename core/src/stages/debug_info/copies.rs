//! Which of the added fields repeat others, so that an edit hides them together.
//!
//! It goes by names and not by what a class states, since the fields may come from an earlier run, through any format.

use crate::{
    model::{Class, Role},
    stages::patterns::Patterns,
};

/// The context that is added, unless the user names another.
pub(super) const LOCATION: &str = "debug_info";

const COPIES: [&str; 2] = ["context.function", "context.debug_info.stack"];
/// A copy shows the binary where it knows no function.
const ORIGINALS: [&str; 2] = ["context.debug_info.func", "context.debug_info.bin"];

/// Whether the field at `path` of `class` repeats one that is `hidden`.
pub(in crate::stages) fn repeats_hidden(class: &Class, path: &str, hidden: &mut Patterns) -> bool {
    COPIES.contains(&path)
        && class.fields().any(|(role, field)| role != Role::Payload && field.name == LOCATION)
        && ORIGINALS.iter().any(|original| hidden.covers(original))
}

//! Takes out of a type tree and a trace's hint every text that is not a name of the model.

use tracebridge_core::{Editor, model::Trace};

use crate::ctf::{
    hints::{StreamHint, TraceHint},
    metadata::tree::{Attributes, ClockOrigin, Dialect, Identity, Kind, TraceClass},
    model,
    write::{
        uuid,
        walk::{change_all, scopes_mut},
    },
};

/// The namespace by which Babeltrace knows the traces of LTTng in CTF 2.
const LTTNG: &str = "lttng.org,2009";

/// `trace` is what the model has left.
pub(super) fn tree(tree: &mut TraceClass, trace: &Trace, editor: &mut dyn Editor) {
    let own_uid = tree.identity.uid.as_ref().and(trace.uid.clone());
    tree.uuid = tree.uuid.map(|old| match trace.uid.as_ref().filter(|_| own_uid.is_none()) {
        Some(uid) => uuid::standing_for(uid),
        None => uuid::standing_for(&editor.id(&model::uuid_text(old))),
    });
    let namespace = tree.identity.namespace.take().filter(|namespace| namespace == LTTNG);
    tree.identity = Identity { namespace, name: trace.name.clone(), uid: own_uid };
    tree.attributes = Attributes::default();
    tree.preamble_attributes = Attributes::default();
    for (known, clock) in model::clocks(tree).into_iter().zip(&mut tree.clocks) {
        let uid = known.origin.or(clock.identity.uid.take()).map(|uid| editor.id(&uid));
        clock.id = if clock.id == known.name { clock.id.clone() } else { editor.id(&clock.id) };
        clock.identity = Identity { namespace: None, name: Some(known.name), uid };
        if let ClockOrigin::Named(_) = clock.origin {
            clock.origin = ClockOrigin::Unknown;
        }
        clock.description = None;
        clock.attributes = Attributes::default();
    }
    for stream in &mut tree.streams {
        let name = (tree.dialect == Dialect::Draft).then(|| section_name(stream.id));
        stream.identity = Identity { name, ..Identity::default() };
        stream.attributes = Attributes::default();
        for event in &mut stream.events {
            event.identity = Identity { name: event.identity.name.take(), ..Identity::default() };
            event.attributes = Attributes::default();
        }
    }
    for scope in scopes_mut(tree) {
        change_all(scope, &mut |class| {
            class.attributes = Attributes::default();
            match &mut class.kind {
                Kind::Blob(blob) => blob.media_type = None,
                Kind::Struct(it) => {
                    it.members.iter_mut().for_each(|it| it.attributes = Attributes::default())
                }
                Kind::Variant(it) => {
                    it.options.iter_mut().for_each(|it| it.attributes = Attributes::default())
                }
                _ => {}
            }
        });
    }
}

/// Names the trace's folders after `folder`, in their old order.
pub(super) fn folders(hint: &mut TraceHint, trace: &Trace, folder: &str) {
    let count = hint.pieces.len();
    for (number, piece) in (1..).zip(&mut hint.pieces) {
        let name =
            if count == 1 { trace.path.clone() } else { format!("{folder}-{}", padded(number, count)) };
        piece.folder = name.as_str().into();
    }
}

/// Names the files of the stream that is `number` of `count`, in their old order.
pub(super) fn files(hint: &mut StreamHint, dialect: Dialect, number: usize, count: usize) {
    let kind = if dialect == Dialect::Draft { section_name(hint.class) } else { "stream".to_owned() };
    let stem = format!("{kind}_{}", padded(number, count));
    let shares_folder = hint.files.windows(2).any(|pair| pair[0].piece == pair[1].piece);
    let files = hint.files.len();
    for (index, file) in hint.files.iter_mut().enumerate() {
        let name = if shares_folder { format!("{stem}_{}", padded(index, files)) } else { stem.clone() };
        file.name = name.as_str().into();
    }
}

/// In the 2010 proposal, a file is named after its section.
fn section_name(id: u64) -> String {
    format!("section{id}")
}

/// `number` with as many digits as `most` has, so that the names sort as the numbers do.
fn padded(number: usize, most: usize) -> String {
    format!("{number:0digits$}", digits = most.to_string().len())
}

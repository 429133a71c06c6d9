//! The entries that wait for their exits.

use rustc_hash::FxHashMap;

use super::{pairing::Order, tasks::Host};
use crate::{
    data::Head,
    model::{StreamId, TraceId},
    stages::nesting::Pile,
};

/// Entries that can be open in one thread. A further one stays an event of its own.
const DEEPEST: usize = 8192;
/// With more entries open, or more bytes of them, the older half is given up.
const MOST_OPEN: usize = 1 << 17;
const MOST_BYTES: usize = 32 << 20;

/// Within what spans nest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Owner {
    Thread(Host, u64),
    Cpu(Host, u64),
    Stream(StreamId),
    Pile(Pile),
}

/// An owner, the track within it if there is one, and the number of a rule that has a stack of its own, or 0.
type Stack = (Owner, Option<u64>, u32);

/// Within what a key or an address means one thing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Namespace {
    Process(Host, u64),
    Trace(TraceId),
}

/// What an entry and its exit have in common.
#[derive(Clone, Copy, Debug)]
pub(super) struct CallId {
    pub(super) owner: Stack,
    pub(super) namespace: Namespace,
    pub(super) pair: u32,
    pub(super) order: Order,
    pub(super) key: Option<u64>,
}

/// An entry.
#[derive(Debug)]
pub(super) struct Call {
    /// With its class from before this stage.
    pub(super) head: Head,
    pub(super) nanos: i128,
    /// With the contexts that were added.
    pub(super) values: Vec<u8>,
    /// The number of its span's name.
    pub(super) name: u32,
    pub(super) id: CallId,
}

/// What became of an exit.
pub(super) enum Closed {
    Call(Call),
    /// Its thread has had no entry yet: it was in the call when the trace began, or was born in it.
    Early,
    Lone,
}

/// Each call is kept with its number among all entries.
#[derive(Default)]
pub(super) struct Calls {
    stacks: FxHashMap<Stack, Vec<(u64, Call)>>,
    keyed: FxHashMap<(Namespace, u32, Option<u64>), (u64, Call)>,
    /// The numbers of the rules whose own stacks have been used.
    own_stacks: Vec<u32>,
    entries: u64,
    open: usize,
    bytes: usize,
    /// The calls whose exits will not come, each after those inside it.
    pub(super) unfinished: Vec<Call>,
}

impl Calls {
    /// Gives `call` back if it lies too deep.
    pub(super) fn open(&mut self, call: Call) -> Option<Call> {
        if self.open >= MOST_OPEN || self.bytes >= MOST_BYTES || self.stacks.len() >= 2 * MOST_OPEN {
            self.give_up(self.open.div_ceil(2));
        }
        let (id, size) = (call.id, call.values.len());
        let replaced = if id.order == Order::Any {
            self.keyed.insert((id.namespace, id.pair, id.key), (self.entries, call))
        } else {
            if id.owner.2 != 0 && !self.own_stacks.contains(&id.owner.2) {
                self.own_stacks.push(id.owner.2);
            }
            let stack = self.stacks.entry(id.owner).or_default();
            if stack.len() == DEEPEST {
                return Some(call);
            }
            let replaced = stack.pop_if(|(_, last)| [last.id.order, id.order] == [Order::Single; 2]);
            stack.push((self.entries, call));
            replaced
        };
        self.entries += 1;
        self.open += 1;
        self.bytes += size;
        self.abandon(replaced);
        None
    }

    /// Finds the entry of an exit at `nanos`.
    pub(super) fn close(&mut self, id: CallId, nanos: i128) -> Closed {
        let call = if id.order == Order::Any {
            let key = (id.namespace, id.pair, id.key);
            let is_in_order = self.keyed.get(&key).is_some_and(|(_, call)| call.nanos <= nanos);
            is_in_order.then(|| self.keyed.remove(&key)).flatten()
        } else if let Owner::Pile(pile) = id.owner.0 {
            self.take_from(pile, id.key, nanos)
        } else {
            let Some(stack) = self.stacks.get_mut(&id.owner) else { return Closed::Early };
            let matches = |(_, call): &(u64, Call)| {
                call.id.pair == id.pair && id.key.is_none_or(|_| call.id.key == id.key)
            };
            let Some(depth) = stack.iter().rposition(matches).filter(|&depth| stack[depth].1.nanos <= nanos)
            else {
                return Closed::Lone;
            };
            let inner = stack.split_off(depth + 1);
            let call = stack.pop();
            self.abandon(inner.into_iter().rev());
            call
        };
        let Some((_, call)) = call else { return Closed::Lone };
        self.open -= 1;
        self.bytes -= call.values.len();
        Closed::Call(call)
    }

    /// Takes the entry that an exit called `name` closes out of its pile. The others there stay open.
    fn take_from(&mut self, pile: Pile, name: Option<u64>, nanos: i128) -> Option<(u64, Call)> {
        let owner = (Owner::Pile(pile), None, 0);
        let stack = self.stacks.get_mut(&owner)?;
        let depth = pile.find(name, stack.iter().map(|(_, call)| call.id.key))?;
        let call = (stack[depth].1.nanos <= nanos).then(|| stack.remove(depth));
        if stack.is_empty() && matches!(pile, Pile::Key(..)) {
            self.stacks.remove(&owner);
        }
        call
    }

    /// Gives up the calls of a thread that ends.
    pub(super) fn end_thread(&mut self, owner: Owner) {
        for number in [0].into_iter().chain(self.own_stacks.clone()) {
            let stack = self.stacks.remove(&(owner, None, number)).unwrap_or_default();
            self.abandon(stack.into_iter().rev());
        }
    }

    pub(super) fn give_up_all(&mut self) {
        self.give_up(self.open);
    }

    /// Gives up the `count` oldest.
    fn give_up(&mut self, count: usize) {
        let all = self.stacks.values().flatten().chain(self.keyed.values());
        let mut numbers: Vec<_> = all.map(|&(number, _)| number).collect();
        numbers.sort_unstable();
        let first_kept = numbers.get(count).copied().unwrap_or(u64::MAX);
        let mut old: Vec<_> =
            self.keyed.extract_if(|_, (number, _)| *number < first_kept).map(|(_, call)| call).collect();
        self.stacks.retain(|_, stack| {
            old.extend(stack.extract_if(.., |(number, _)| *number < first_kept));
            !stack.is_empty()
        });
        old.sort_unstable_by_key(|&(number, _)| std::cmp::Reverse(number));
        self.abandon(old);
    }

    fn abandon(&mut self, calls: impl IntoIterator<Item = (u64, Call)>) {
        for (_, call) in calls {
            self.open -= 1;
            self.bytes -= call.values.len();
            self.unfinished.push(call);
        }
    }
}

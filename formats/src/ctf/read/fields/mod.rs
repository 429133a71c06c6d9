//! Decodes fields from bytes in memory. It knows nothing of files or packets.
//!
//! [`compile`] turns field classes into a flat [`plan::Plan`] once, and a [`Decoder`] runs plans.

mod bits;
mod compile;
mod counter;
mod decode;
mod group;
mod header;
mod lead;
mod orders;
mod plan;
mod quick;
mod text;

pub(super) use bits::{SLACK, WideView};
pub(super) use compile::{Slots, compile};
pub(super) use counter::{Counter, Reading};
pub(super) use decode::{Decoded, Decoder, Fault, Registers};
pub(super) use header::HeaderPlan;
pub(super) use lead::{Lead, QuickContext};
pub(super) use plan::Plan;
pub(super) use quick::{LONGEST, Progress, QuickBody, QuickHeader, Room};

//! The trace formats of tracebridge, each behind a cargo feature of its name.
//!
//! No format uses another: they meet only in the model of [`tracebridge_core`].

use tracebridge_core::Registry;

#[cfg(feature = "cdt")]
pub mod cdt;
#[cfg(feature = "chrome")]
pub mod chrome;
#[cfg(feature = "csv")]
pub mod csv;
#[cfg(feature = "ctf")]
pub mod ctf;
#[cfg(feature = "ctrace")]
pub mod ctrace;
#[cfg(feature = "dmesg")]
pub mod dmesg;
#[cfg(feature = "ftrace")]
pub mod ftrace;
#[cfg(feature = "heph")]
pub mod heph;
#[cfg(feature = "jsonl")]
pub mod jsonl;
#[cfg(feature = "log")]
pub mod log;
#[cfg(feature = "parquet")]
pub mod parquet;
#[cfg(feature = "perf")]
pub mod perf;
#[cfg(feature = "perfetto")]
pub mod perfetto;
mod shared;
#[cfg(feature = "text")]
pub mod text;
#[cfg(feature = "tracedat")]
pub mod tracedat;

#[doc(hidden)]
pub use shared::sequence::CounterGaps;

/// Every format that was compiled in.
pub fn registry() -> Registry {
    let mut registry = Registry::default();
    shared::profiles::BUILT_IN.iter().for_each(|profile| registry.add_profile(profile));
    #[cfg(feature = "ctf")]
    registry.add(ctf::Ctf);
    #[cfg(feature = "ctf")]
    registry.add(ctf::Ctf2);
    #[cfg(feature = "ctf")]
    registry.add(ctf::CtfDraft);
    #[cfg(feature = "ctrace")]
    registry.add(ctrace::Ctrace);
    #[cfg(feature = "cdt")]
    registry.add(cdt::Cdt);
    #[cfg(feature = "heph")]
    registry.add(heph::Heph);
    // Before JSON Lines, whose first line a whole Chrome trace may be.
    #[cfg(feature = "chrome")]
    registry.add(chrome::Chrome);
    #[cfg(feature = "jsonl")]
    registry.add(jsonl::Jsonl);
    #[cfg(feature = "perfetto")]
    registry.add(perfetto::Perfetto);
    #[cfg(feature = "parquet")]
    registry.add(parquet::Parquet);
    #[cfg(feature = "tracedat")]
    registry.add(tracedat::TraceDat);
    #[cfg(feature = "perf")]
    registry.add(perf::Perf);
    #[cfg(feature = "ftrace")]
    registry.add(ftrace::Ftrace);
    #[cfg(feature = "dmesg")]
    registry.add(dmesg::Dmesg);
    #[cfg(feature = "csv")]
    registry.add(csv::Csv);
    #[cfg(feature = "text")]
    registry.add(text::Text);
    #[cfg(feature = "log")]
    registry.add(log::Log);
    registry
}

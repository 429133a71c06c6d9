//! Files of the Heph runtime, through the command.

use crate::support::{Sandbox, testdata};

#[test]
fn a_file_comes_back_byte_for_byte_through_another_format() {
    for name in ["array-types", "duplicate-attribute-names", "nan-infinity", "two-epochs", "unknown-option"] {
        let trace = testdata(&format!("heph/{name}.heph"));
        for version in ["version=1.0", "version=1.1"] {
            let sandbox = Sandbox::new();
            sandbox.ok(&["convert", &trace, "-o", "there.ctrace", "-O", version]);
            sandbox.ok(&["convert", "there.ctrace", "-o", "back.heph"]);
            assert!(sandbox.read("back.heph") == std::fs::read(&trace).unwrap(), "{name}, {version}");
        }
    }
}

#[test]
fn a_converted_file_that_lost_its_last_packet_is_damaged() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["convert", &testdata("ctrace/log_levels.ctrace"), "-o", "whole.heph"]);
    let whole = sandbox.read("whole.heph");
    let last_packet = whole.windows(4).rposition(|magic| magic == b"\x75\xd1\x1d\x4d").unwrap();
    sandbox.write("cut.heph", &whole[..last_packet]);
    sandbox.run(&["cat", "cut.heph"]).expect(1).says("--salvage");
    assert_eq!(sandbox.ok(&["cat", "cut.heph", "--as-stored"]).lines().count(), 30);
}

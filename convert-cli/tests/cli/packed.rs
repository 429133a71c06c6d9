//! Compressed files, archives and pipes.

use std::{fs::File, io::Write};

use crate::support::{Outcome, Sandbox, testdata};

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// A tar archive with its names as given, which the `tar` crate would refuse to write.
pub fn tar_of(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, bytes) in members {
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_size(bytes.len() as u64);
        header.set_cksum();
        archive.append(&header, *bytes).unwrap();
    }
    archive.into_inner().unwrap()
}

#[test]
fn compressed_files_are_known_by_their_content() {
    let (sandbox, input) = (Sandbox::new(), testdata("heph/array-types.heph"));
    let plain = std::fs::read(&input).unwrap();
    let mut bzip2 = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
    bzip2.write_all(&plain).unwrap();
    let halves = plain.split_at(100);
    let packed = [
        [gzip(halves.0), gzip(halves.1)].concat(),
        zstd::encode_all(&plain[..], 1).unwrap(),
        liblzma::encode_all(&plain[..], 1).unwrap(),
        bzip2.finish().unwrap(),
        gzip(&tar_of(&[("./deep/er/one.log", &gzip(&plain))])),
    ];
    for bytes in packed {
        sandbox.write("unnamed", bytes);
        sandbox.ok(&["diff", "unnamed", &input, "--temp-dir", "."]);
        sandbox.ok(&["check", "unnamed", "--temp-dir", "."]);
        assert_eq!(sandbox.names(), ["unnamed"]);
    }
}

#[test]
fn an_archived_folder_equals_the_folder() {
    let (sandbox, input) = (Sandbox::new(), testdata("ctf/barectf-bits-be"));
    let [metadata, stream] =
        ["metadata", "main_0"].map(|name| std::fs::read(format!("{input}/{name}")).unwrap());
    let members =
        [("run/metadata", &metadata[..]), ("run/main_0", &stream), ("__MACOSX/run/._metadata", b"junk")];
    let mut zip = zip::ZipWriter::new(File::create(sandbox.path("run.zip")).unwrap());
    for (name, bytes) in members {
        zip.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(bytes).unwrap();
    }
    zip.finish().unwrap();
    sandbox.write("run.tar", tar_of(&members));
    sandbox.ok(&["diff", "run.zip", &input]);
    sandbox.ok(&["diff", "run.tar", &input]);
}

#[test]
fn no_member_leaves_the_temporary_folder() {
    let sandbox = Sandbox::new();
    std::fs::create_dir_all(sandbox.path("a/b")).unwrap();
    sandbox.write("up.tar", tar_of(&[("../../../../escaped", b"x")]));
    sandbox.run(&["cat", "up.tar", "--temp-dir", "a/b"]).expect(1).says("leads out of the archive");
    sandbox.write("root.tar", tar_of(&[(sandbox.path("escaped").to_str().unwrap(), b"x")]));
    sandbox.run(&["cat", "root.tar", "--temp-dir", "a/b"]).expect(1);
    assert_eq!(sandbox.names(), ["a", "root.tar", "up.tar"]);
}

#[test]
fn a_bomb_stops_at_its_limit() {
    let sandbox = Sandbox::new();
    sandbox.write("bomb", zstd::encode_all(&vec![1; 4 << 20][..], 1).unwrap());
    sandbox
        .run(&["cat", "bomb", "--max", "unpacked-size=1M"])
        .expect(1)
        .says("`unpacked-size` limit of 1048576");
}

#[test]
fn a_cut_compressed_file_is_salvaged() {
    let (sandbox, input) = (Sandbox::new(), testdata("heph/epoch-in-middle.heph"));
    let packed = gzip(&std::fs::read(&input).unwrap());
    sandbox.write("cut.gz", &packed[..packed.len() * 3 / 4]);
    sandbox.run(&["cat", "cut.gz"]).expect(1).says("gzip data is cut").says("--salvage");
    let salvaged = sandbox.run(&["cat", "cut.gz", "--salvage"]).expect(3).text();
    assert!(salvaged.lines().count() > 100 && sandbox.ok(&["cat", &input]).starts_with(&salvaged));
}

#[test]
fn pipes_and_compressed_outputs() {
    let (sandbox, input) = (Sandbox::new(), testdata("ctrace/all_types.ctrace"));
    sandbox.write("piped", sandbox.run(&["convert", &input, "-o", "-", "--to", "cdt"]).expect(0).stdout);
    let mut command =
        sandbox.command(&["convert", "-", "-o", "out.heph.gz", "-o", "out.jsonl.zst", "--verify"]);
    Outcome::of(command.stdin(File::open(sandbox.path("piped")).unwrap())).expect(0);
    assert!(sandbox.read("out.heph.gz").starts_with(b"\x1f\x8b"));
    assert!(zstd::decode_all(&sandbox.read("out.jsonl.zst")[..]).unwrap().starts_with(b"{\"kind\""));
    sandbox.ok(&["diff", "out.heph.gz", &input]);
    sandbox.run(&["convert", &input, "-o", "-", "--to", "ctf"]).expect(2).says("is a folder");
}

//! Archives as real tools write them, and folder outputs that are packed.

use std::io::{Read, Write};

use crate::{
    packed::tar_of,
    support::{Sandbox, testdata, tree},
};

fn ctf_files() -> [Vec<u8>; 2] {
    ["metadata", "main_0"]
        .map(|name| std::fs::read(testdata(&format!("ctf/barectf-bits-be/{name}"))).unwrap())
}

#[test]
fn what_real_tools_wrote_is_read_whole() {
    let sandbox = Sandbox::new();
    for name in ["pax-sparse.tar", "padded.tar.gz", "long-window.tar.zst", "deflate64.zip"] {
        let outcome =
            sandbox.run(&["cat", "--format", "jsonl", &testdata(&format!("archives/{name}"))]).expect(0);
        assert_eq!((outcome.numbers("n"), &*outcome.stderr), (vec![1, 2, 3], ""), "{name}");
    }
    assert_eq!(sandbox.json(&["info", "--json", &testdata("archives/link-up.tar.gz")])["events"], 4);
}

#[test]
fn a_tar_without_its_end_is_a_finding() {
    let (sandbox, input) = (Sandbox::new(), testdata("archives/cut-at-member.tar"));
    sandbox.run(&["cat", &input]).expect(0).says("no end mark");
    assert!(sandbox.run(&["check", &input]).expect(1).text().contains("no end mark"));
}

#[test]
fn joined_tars_are_all_read_and_other_bytes_are_named() {
    let (sandbox, [metadata, stream]) = (Sandbox::new(), ctf_files());
    let joined = [tar_of(&[("run/metadata", &metadata)]), tar_of(&[("run/main_0", &stream)])].concat();
    sandbox.write("joined.tar", &joined);
    sandbox.ok(&["diff", "joined.tar", &testdata("ctf/barectf-bits-be")]);
    sandbox.write("signed.tar", [&joined[..], b"signature"].concat());
    sandbox.run(&["cat", "signed.tar"]).expect(0).says("bytes follow the end");
}

#[test]
fn links_are_followed_in_any_order_and_only_within_the_archive() {
    let (sandbox, [metadata, stream]) = (Sandbox::new(), ctf_files());
    let mut archive = tar::Builder::new(Vec::new());
    let links = [
        (tar::EntryType::Symlink, "run/metadata", "../.latest/description"),
        (tar::EntryType::Link, "run/main_0", ".store/v1/data"),
        (tar::EntryType::Symlink, ".latest", ".store/v1"),
        (tar::EntryType::Symlink, "run/outside", "../../etc/hostname"),
        (tar::EntryType::Symlink, "run/circle", "circle"),
    ];
    for (kind, name, target) in links {
        let mut header = tar::Header::new_gnu();
        header.set_entry_type(kind);
        header.set_size(0);
        archive.append_link(&mut header, name, target).unwrap();
    }
    let files = tar_of(&[(".store/v1/description", &metadata), (".store/v1/data", &stream)]);
    sandbox.write("links.tar", [&archive.get_ref()[..], &files].concat());
    let outcome = sandbox.run(&["diff", "links.tar", &testdata("ctf/barectf-bits-be")]);
    outcome.expect(0).says("`run/outside` leads to nothing").says("`run/circle` leads to nothing");
}

#[test]
fn a_zip_may_use_other_compressors() {
    let (sandbox, [metadata, stream]) = (Sandbox::new(), ctf_files());
    for method in [zip::CompressionMethod::Bzip2, zip::CompressionMethod::Zstd, zip::CompressionMethod::Xz] {
        let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
        for (name, bytes) in [("metadata", &metadata), ("main_0", &stream)] {
            zip.start_file(name, zip::write::SimpleFileOptions::default().compression_method(method))
                .unwrap();
            zip.write_all(bytes).unwrap();
        }
        sandbox.write("run.zip", zip.finish().unwrap().into_inner());
        sandbox.ok(&["diff", "run.zip", &testdata("ctf/barectf-bits-be")]);
    }
    sandbox.ok(&["diff", &testdata("archives/lzma.zip"), &testdata("ctf/barectf-bits-be")]);
}

#[test]
fn a_trace_in_a_dot_folder_is_named() {
    let (sandbox, heph) = (Sandbox::new(), std::fs::read(testdata("heph/array-types.heph")).unwrap());
    sandbox.write("t.tar", tar_of(&[("t/a.heph", &heph), ("t/.old/b.heph", &heph), ("t/._a.heph", b"junk")]));
    assert_eq!(sandbox.run(&["cat", "t.tar"]).expect(0).says(".old/b.heph").stderr.lines().count(), 1);
}

#[test]
fn a_folder_is_packed_by_its_name() {
    // Its only trace lies several folders down, which is part of what has to come back.
    let input = testdata("ctf/lttng-two-snapshots/first-20261225-025648-0");
    let sandbox = Sandbox::new();
    for name in ["w.zip", "w.tar", "w.tar.gz", "w.tgz", "w.tar.zst"] {
        sandbox.ok(&["convert", &input, "-o", name, "--to", "ctf", "--verify"]);
        sandbox.ok(&["diff", name, &input]);
    }
    sandbox.ok(&["convert", &input, "-o", "plain/w", "-o", "x.ctf2.zip", "--to", "ctf"]);
    let wanted = tree(&sandbox.path("plain"));
    let tar = flate2::read::GzDecoder::new(std::fs::File::open(sandbox.path("w.tgz")).unwrap());
    tar::Archive::new(tar).unpack(sandbox.path("untarred")).unwrap();
    assert!(tree(&sandbox.path("untarred")) == wanted);
    let mut zip = zip::ZipArchive::new(std::fs::File::open(sandbox.path("w.zip")).unwrap()).unwrap();
    for (name, bytes) in &wanted {
        let mut found = Vec::new();
        zip.by_name(name).unwrap().read_to_end(&mut found).unwrap();
        assert!(found == *bytes, "{name}");
    }
    sandbox.run(&["convert", &input, "-o", "y.ctf2.tar.zst"]).expect(0).says("(ctf2");
}

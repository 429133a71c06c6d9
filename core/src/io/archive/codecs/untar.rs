//! Unpacks a tar archive, or several that were joined with `cat`.

use std::{
    io::{self, BufRead, Read},
    time::{Duration, UNIX_EPOCH},
};

use tar::EntryType;

use super::{Archive, TOP_COMMENT, sparse::SparseHeader, tree::Tree};
use crate::{
    diagnostics::{Error, Result, codes},
    io::ByteWindow,
};

pub(super) const BLOCK: usize = 512;

/// Returns whether the archive has [`TOP_COMMENT`].
pub(super) fn untar(content: &mut ByteWindow, tree: &mut Tree<'_, '_>) -> Result<bool> {
    let mut has_comment = false;
    loop {
        let mut watched = Watched { content, has_ended: false };
        for member in tar::Archive::new(&mut watched).entries()? {
            let added = member.map_err(Error::from).and_then(|it| add_member(it, tree, &mut has_comment));
            match added {
                Ok(true) => {}
                Ok(false) => return Ok(has_comment),
                Err(error) if error.finding().file.is_some() => return Err(error),
                Err(error) => return tree.store.damage(error).map(|()| has_comment),
            }
        }
        if watched.has_ended {
            return report_missing_end(tree).map(|()| has_comment);
        }
        // This also reaches a compressor's checksum, which comes after the archive's end.
        if let Err(error) = skip_zeros(content) {
            return tree.store.damage(error.into()).map(|()| has_comment);
        }
        match content.peek(BLOCK) {
            Ok([]) => return Ok(has_comment),
            Ok(next) if Archive::sniff(next) == Some(Archive::Tar) => {}
            _ => {
                tree.warn(Error::invalid(
                    codes::TRAILING_BYTES,
                    "bytes follow the end of the tar archive, and are not read",
                ));
                return Ok(has_comment);
            }
        }
    }
}

/// Returns false if salvage kept only the member's start.
fn add_member(
    mut member: tar::Entry<'_, impl Read>,
    tree: &mut Tree<'_, '_>,
    has_comment: &mut bool,
) -> Result<bool> {
    let mut sparse = SparseHeader::default();
    // Attributes with line breaks in their values trip the parser, and we need none of those.
    for record in member.pax_extensions()?.into_iter().flatten().flatten() {
        *has_comment |= (record.key_bytes(), record.value_bytes()) == (b"comment", TOP_COMMENT.as_bytes());
        sparse.add(record.key_bytes(), record.value_bytes())?;
    }
    let name = sparse.name.take().unwrap_or_else(|| super::path_of(&member.path_bytes()));
    let link = super::path_of(&member.link_name_bytes().unwrap_or_default());
    let kind = member.header().entry_type();
    match kind {
        EntryType::Link => tree.add_hard_link(&name, &link)?,
        EntryType::Symlink => tree.add_symbolic_link(&name, &link)?,
        EntryType::Directory
        | EntryType::Char
        | EntryType::Block
        | EntryType::Fifo
        | EntryType::XGlobalHeader => {}
        // GNU's list of a folder and its volume label; and a folder as the oldest tars mark it.
        _ if matches!(kind.as_byte(), b'D' | b'V') || member.path_bytes().ends_with(b"/") => {}
        _ if kind.as_byte() == b'M' => {
            let cause = format!("the member `{}` starts in an earlier volume of the archive", name.display());
            return Err(Error::unsupported(cause).remedy("unpack all volumes with `tar -M`"));
        }
        _ => {
            let seconds = Duration::from_secs(member.header().mtime().unwrap_or(0));
            let modified = UNIX_EPOCH.checked_add(seconds).unwrap_or(UNIX_EPOCH);
            return match sparse.size {
                Some(size) => tree.add_file(&name, size, modified, &mut sparse.expand(member)?),
                None => tree.add_file(&name, member.size(), modified, &mut member),
            };
        }
    }
    Ok(true)
}

/// Some writers leave the end out, so only `check` takes it for damage.
fn report_missing_end(tree: &Tree<'_, '_>) -> Result<()> {
    let cause = "the tar archive has no end mark, so it may be cut, and lack later members";
    let finding = Error::invalid(codes::TRUNCATED, cause).in_file(tree.store.name);
    if tree.store.context.thorough {
        return tree.store.context.report.damage(finding);
    }
    tree.warn(finding.remedy("compare it with the original"));
    Ok(())
}

fn skip_zeros(content: &mut ByteWindow) -> io::Result<()> {
    loop {
        match content.fill_buf()?.iter().take_while(|&&byte| byte == 0).count() {
            0 => return Ok(()),
            zeros => content.consume(zeros),
        }
    }
}

/// Notes the end of the input, which the `tar` crate does not tell from the archive's end mark.
struct Watched<'a> {
    content: &'a mut ByteWindow,
    has_ended: bool,
}

impl Read for Watched<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let count = self.content.read(out)?;
        self.has_ended |= count == 0 && !out.is_empty();
        Ok(count)
    }
}

/// Whether `block` is a tar header. Those from before POSIX have only their checksum to show it.
pub(in crate::io::archive) fn is_header(block: &[u8]) -> bool {
    const CHECKSUM: std::ops::Range<usize> = 148..156;
    let has_right_sum = |block: &[u8]| {
        let byte_at = |at: usize| u32::from(if CHECKSUM.contains(&at) { b' ' } else { block[at] });
        tar::Header::from_byte_slice(block)
            .cksum()
            .is_ok_and(|sum| sum == (0..BLOCK).map(byte_at).sum::<u32>())
    };
    block.get(257..262) == Some(b"ustar") || block.get(..BLOCK).is_some_and(has_right_sum)
}

//! The `ar` format. Static libraries use it, and so do bundles and cache entries.

pub const MAGIC: &[u8] = b"!<arch>\n";
pub const HEADER_SIZE: usize = 60;

/// Packs members whose names have at most 15 bytes. The archive holds no times or owners.
pub fn pack<'a>(members: impl IntoIterator<Item = (&'a str, &'a [u8])>) -> Vec<u8> {
    let mut archive = MAGIC.to_vec();
    for (name, data) in members {
        push_member(&mut archive, name, data);
    }
    archive
}

fn push_member(archive: &mut Vec<u8>, name: &str, data: &[u8]) {
    push_header(archive, &format!("{name}/"), data.len());
    archive.extend_from_slice(data);
    if data.len() % 2 == 1 {
        archive.push(b'\n');
    }
}

/// The name and data of each member, in order, up to the first damaged member.
pub fn members(archive: &[u8]) -> impl Iterator<Item = (&str, &[u8])> {
    let mut rest = archive.strip_prefix(MAGIC).unwrap_or_default();
    std::iter::from_fn(move || {
        let ((name, size), body) = (header(rest)?, rest.get(HEADER_SIZE..)?);
        let data = body.get(..size)?;
        rest = body.get(size + size % 2..).unwrap_or_default();
        Some((name, data))
    })
}

pub fn member<'a>(archive: &'a [u8], name: &str) -> Option<&'a [u8]> {
    Some(members(archive).find(|member| member.0 == name)?.1)
}

pub fn push_header(archive: &mut Vec<u8>, name: &str, size: usize) {
    let header = format!("{name:16}{:<12}{:<6}{:<6}{:<8}{size:<10}`\n", 0, 0, 0, 644);
    debug_assert_eq!(header.len(), HEADER_SIZE);
    archive.extend_from_slice(header.as_bytes());
}

/// A member's name and size.
pub fn header(bytes: &[u8]) -> Option<(&str, usize)> {
    let field = |range| Some(str::from_utf8(bytes.get(range)?).ok()?.trim_end());
    let name: &str = field(0..16)?;
    Some((name.strip_suffix('/').unwrap_or(name), field(48..58)?.parse().ok()?))
}

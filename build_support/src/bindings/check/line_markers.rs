//! Finds the files behind a preprocessed text, because not every compiler lists them with `-E`.

/// The files that the preprocessed `text` came from, in Make's syntax.
pub fn dependency_list(text: &str) -> String {
    let (mut list, mut previous) = (String::from("check:"), "");
    for line in text.lines() {
        // GCC and clang flag a marker that enters a file with 1. Other markers may come from a `#line`.
        if let Some(marker) = line.strip_prefix("# ")
            && let Some((_, quoted)) = marker.split_once('"')
            && let Some((path, flags)) = quoted.rsplit_once('"')
            && flags.starts_with(" 1")
            && !path.starts_with('<')
            && path != previous
        {
            list += " ";
            list += &unescape(path).replace(' ', "\\ ").replace('#', "\\#").replace('$', "$$");
            previous = path;
        }
    }
    list
}

/// Decodes the path in a line marker, which is written as a C string.
fn unescape(mut path: &str) -> String {
    let mut bytes = Vec::new();
    while let Some((plain, escaped)) = path.split_once('\\') {
        bytes.extend_from_slice(plain.as_bytes());
        let octal = u8::from_str_radix(escaped.get(..3).unwrap_or_default(), 8);
        let (byte, length) = match (octal, escaped.as_bytes()) {
            (Ok(byte), _) => (byte, 3),
            (_, [byte, ..]) => (*byte, 1),
            (_, []) => (b'\\', 0),
        };
        bytes.push(byte);
        path = escaped.get(length..).unwrap_or_default();
    }
    bytes.extend_from_slice(path.as_bytes());
    String::from_utf8_lossy(&bytes).into_owned()
}

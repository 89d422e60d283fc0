//! Reads a compiler's list of the files that it read.

/// A dependency list as text. On Windows, nvcc writes it in the system's ANSI code page.
pub fn decode(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).unwrap_or_else(|error| from_ansi(error.as_bytes()))
}

#[cfg(windows)]
fn from_ansi(bytes: &[u8]) -> String {
    #[link(name = "kernel32")]
    unsafe extern "system" {
        fn MultiByteToWideChar(
            page: u32,
            flags: u32,
            from: *const u8,
            length: i32,
            to: *mut u16,
            room: i32,
        ) -> i32;
    }
    const ANSI_CODE_PAGE: u32 = 0;
    let (mut wide, length) = (vec![0; bytes.len()], bytes.len().try_into().unwrap_or(0));
    // SAFETY: each pointer is to `length` elements.
    let written = unsafe {
        MultiByteToWideChar(ANSI_CODE_PAGE, 0, bytes.as_ptr(), length, wide.as_mut_ptr(), length)
    };
    String::from_utf16_lossy(&wide[..written as usize])
}

/// Elsewhere only Wine has such a code page, and its default agrees with Latin-1 on letters.
#[cfg(not(windows))]
fn from_ansi(bytes: &[u8]) -> String {
    bytes.iter().copied().map(char::from).collect()
}

/// The prerequisites in Make's syntax, as GCC, clang and nvcc write it, or in MSVC's JSON.
pub fn parse(text: &str) -> Vec<String> {
    if let Ok(json) = jzon::parse(text) {
        let data = &json["Data"];
        return data["Includes"]
            .members()
            .chain([&data["Source"]])
            .filter_map(|path| Some(path.as_str()?.to_owned()))
            .collect();
    }
    let text = text.replace("\r\n", "\n").replace("\\\n", " ");
    let rules = text.lines().filter_map(|rule| rule.split_once(": ").or(rule.split_once(":\t")));
    rules.flat_map(|(_, prerequisites)| words(prerequisites)).collect()
}

fn words(text: &str) -> Vec<String> {
    let mut words = vec![String::new()];
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        // Any other backslash belongs to a Windows path.
        let escaped = chars.next_if(|next| matches!((c, next), ('\\', ' ' | '#') | ('$', '$')));
        match (escaped, words.last_mut()) {
            (None, _) if c == ' ' || c == '\t' => words.push(String::new()),
            (_, word) => word.into_iter().for_each(|word| word.push(escaped.unwrap_or(c))),
        }
    }
    words.retain(|word| !word.is_empty());
    words
}

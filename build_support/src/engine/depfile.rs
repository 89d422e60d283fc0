//! Reads a compiler's list of the files that it read.

/// A dependency list as text. On Windows, a compiler may write the list in the system's ANSI code page.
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

/// Outside Windows only Wine has an ANSI code page. Wine's default has the same letters as Latin-1.
#[cfg(not(windows))]
fn from_ansi(bytes: &[u8]) -> String {
    let mut text = String::new();
    for &byte in bytes {
        text.push(char::from(byte));
    }
    text
}

/// The files that a dependency list names. The list is in Make's syntax or in MSVC's JSON.
pub fn parse(text: &str) -> Vec<String> {
    let mut paths = Vec::new();
    if let Ok(json) = jzon::parse(text) {
        let data = &json["Data"];
        for path in data["Includes"].members().chain([&data["Source"]]) {
            if let Some(path) = path.as_str() {
                paths.push(path.to_owned());
            }
        }
        return paths;
    }
    for rule in text.replace("\r\n", "\n").replace("\\\n", " ").lines() {
        if let Some((_, prerequisites)) = rule.split_once(": ").or(rule.split_once(":\t")) {
            push_words(prerequisites, &mut paths);
        }
    }
    paths
}

fn push_words(text: &str, words: &mut Vec<String>) {
    let (mut chars, mut word) = (text.chars().peekable(), String::new());
    while let Some(c) = chars.next() {
        // Any other backslash belongs to a Windows path.
        match chars.next_if(|next| matches!((c, next), ('\\', ' ' | '#') | ('$', '$'))) {
            Some(escaped) => word.push(escaped),
            None if c != ' ' && c != '\t' => word.push(c),
            None if !word.is_empty() => words.push(std::mem::take(&mut word)),
            None => {}
        }
    }
    if !word.is_empty() {
        words.push(word);
    }
}

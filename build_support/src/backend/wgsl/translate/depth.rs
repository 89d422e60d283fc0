//! Finds chains such as `a + b + c + …` that are long enough to overflow naga's stack.
//!
//! naga limits the nesting of brackets, but recurses once for each link of a chain.

/// The most operators, or `else` branches, in a row.
pub const MAX_CHAIN: usize = 2000;

/// naga's frames are large when it is unoptimised. Only what is touched takes memory.
pub const STACK_SIZE: usize = 512 << 20;

/// A bracket that is open.
struct Bracket {
    /// The depth at which each of its items starts.
    start: usize,
    /// That of its deepest item so far.
    deepest: usize,
}

/// The offset at which a chain in `source` grows too long, if one does.
pub fn find_excess(source: &str) -> Option<usize> {
    let source = source.as_bytes();
    let (mut open, mut depth, mut at) = (Vec::<Bracket>::new(), 0, 0);
    while at < source.len() {
        match source[at..] {
            [b'/', b'/' | b'*', ..] => at += comment_length(&source[at..]) - 1,
            [b'(' | b'[' | b'{', ..] => open.push(Bracket { start: depth, deepest: depth }),
            [b',' | b';', ..] => {
                open.last_mut().into_iter().for_each(|it| it.deepest = it.deepest.max(depth));
                depth = open.last().map_or(0, |bracket| bracket.start);
            }
            [b')' | b']', ..] => depth = open.pop().map_or(0, |it| it.deepest.max(depth) + 1),
            [b'}', ..] => {
                depth = open.pop().filter(|_| !open.is_empty()).map_or(0, |it| it.start + 1)
            }
            [byte, ..] if b"+-*/%&|^.".contains(&byte) => depth += 1,
            _ => {}
        }
        if depth > MAX_CHAIN {
            return Some(at);
        }
        at += 1;
    }
    None
}

/// The length of the comment that starts `text`. Block comments nest.
fn comment_length(text: &[u8]) -> usize {
    if text.starts_with(b"//") {
        return text.iter().position(|byte| *byte == b'\n').unwrap_or(text.len());
    }
    let (mut nesting, mut at) = (1, 2);
    while nesting > 0 && at < text.len() {
        (nesting, at) = match text[at..] {
            [b'/', b'*', ..] => (nesting + 1, at + 2),
            [b'*', b'/', ..] => (nesting - 1, at + 2),
            _ => (nesting, at + 1),
        };
    }
    at
}

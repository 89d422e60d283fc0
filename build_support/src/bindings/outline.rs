//! Finds where the declarations of C or C++ start and end. What they mean is left to a compiler.

use super::tokens::{Token, closing, find, find_last, spells, text_at};

/// Words that take parentheses without being a function's name.
const SPECIFIERS: [&str; 9] = [
    "__attribute__",
    "__declspec",
    "alignas",
    "_Alignas",
    "__align__",
    "decltype",
    "__typeof__",
    "typeof",
    "__pragma",
];

/// One declaration, outside any function or type unless it comes from [`Definition::members`].
pub struct Declaration<'t> {
    /// The tokens up to a function's body, or up to the `;`.
    pub head: &'t [Token<'t>],
    /// A function's body with its braces, or nothing.
    pub body: &'t [Token<'t>],
    /// The byte offset at which the declaration ends.
    pub end: usize,
    /// The enclosing namespaces, outermost first. An anonymous namespace has an empty name.
    pub namespaces: Vec<&'t str>,
    /// How many braces are open around it.
    pub depth: usize,
    /// Whether the declaration, or a block around it, says `extern "C"`.
    pub has_c_linkage: bool,
}

/// A struct, union or enum with its members.
pub struct Definition<'t> {
    pub keyword: &'t str,
    pub tag: Option<&'t str>,
    /// What stands between the braces.
    pub inside: &'t [Token<'t>],
    /// What follows the braces.
    pub declarators: &'t [Token<'t>],
}

struct Block<'t> {
    namespaces: Vec<&'t str>,
    has_c_linkage: bool,
}

pub fn outline<'t>(tokens: &'t [Token<'t>]) -> Vec<Declaration<'t>> {
    let mut declarations = Vec::new();
    let mut blocks = vec![Block { namespaces: Vec::new(), has_c_linkage: false }];
    let (mut start, mut at) = (0, 0);
    while at < tokens.len() {
        let bracket = tokens[at].text.as_bytes()[0];
        if !matches!(bracket, b';' | b'{' | b'}') {
            at = closing(tokens, at) + 1;
            continue;
        }
        let (head, around) = (&tokens[start..at], &blocks[blocks.len() - 1]);
        let has_c_linkage = linkage(head).unwrap_or(around.has_c_linkage);
        let is_block = bracket == b'{' && opens_block(head);
        let last =
            if bracket == b'{' && !is_block { end_of_body(tokens, start, at) } else { Some(at) };
        match (bracket, last) {
            (b'}', _) => blocks.truncate((blocks.len() - 1).max(1)),
            _ if is_block => {
                let mut namespaces = around.namespaces.clone();
                namespaces.append(&mut namespaces_opened(head));
                blocks.push(Block { namespaces, has_c_linkage });
            }
            (_, None) => {
                at = closing(tokens, at) + 1;
                continue;
            }
            (_, Some(last)) => {
                // The handlers of `void f() try { }` are part of its body.
                let open = at - usize::from(matches!(head, [.., word] if word.text == "try"));
                if open > start {
                    declarations.push(Declaration {
                        head: &tokens[start..open],
                        body: if bracket == b'{' { &tokens[open..=last] } else { &[] },
                        end: tokens[last].end(),
                        namespaces: around.namespaces.clone(),
                        depth: blocks.len() - 1,
                        has_c_linkage,
                    });
                }
                at = last;
            }
        }
        at += 1;
        start = at;
    }
    declarations
}

/// If the brace at `open` starts a function's body, the index of the brace that ends it.
fn end_of_body(tokens: &[Token], start: usize, open: usize) -> Option<usize> {
    let head = &tokens[start..open];
    let mut close = closing(tokens, open);
    let next = text_at(tokens, close + 1);
    // A template's `<` and `>` need not pair up, but a class that it defines ends in `;`.
    let is_function_template = matches!(head, [first, .., last] if first.text == "template" && last.text == ")")
        && !matches!(next, ";" | "__attribute__");
    let is_body = (is_function_template || is_function(head)) && !ends_in_requirement(head);
    // A constructor's initialisers have braces too, and so can a variable's.
    if !is_body || matches!(next, "," | "{" | "(" | "." | ">" | "&" | "|") {
        return None;
    }
    while text_at(tokens, close + 1) == "catch" && close + 3 < tokens.len() {
        close = closing(tokens, (closing(tokens, close + 2) + 1).min(tokens.len() - 1));
    }
    Some(close)
}

/// Whether the braces after `head` belong to `requires requires (T x) { ... }`.
fn ends_in_requirement(head: &[Token]) -> bool {
    let Some(at) = find_last(head, "requires") else { return false };
    at + 1 == head.len()
        || at > 0
            && matches!(head[at - 1].text, "requires" | "&" | "|" | "=")
            && head[at + 1].text == "("
            && closing(head, at + 1) + 1 == head.len()
}

/// Whether `head` has a list of parameters, and is no variable with an initialiser.
fn is_function(head: &[Token]) -> bool {
    let (mut at, mut angles) = (0, 0);
    while at < head.len() {
        match head[at].text {
            "operator" if angles == 0 => return true,
            "<" => angles += 1,
            ">" if angles > 0 => angles -= 1,
            "=" if angles == 0 => return false,
            "(" if angles == 0 && at > 0 && !SPECIFIERS.contains(&head[at - 1].text) => {
                return true;
            }
            _ => at = closing(head, at),
        }
        at += 1;
    }
    false
}

/// Whether `head` says `extern "C"`. `None` if it names no linkage.
fn linkage(head: &[Token]) -> Option<bool> {
    let language = head.get(find(&head[..head.len().min(8)], &["extern"])? + 1)?.text;
    language.starts_with('"').then_some(language == "\"C\"")
}

fn opens_block(head: &[Token]) -> bool {
    matches!(head, [.., word, language] if word.text == "extern" && language.text.starts_with('"'))
        || matches!(find(head, &["namespace", "{"]), Some(at) if head[at].text == "namespace")
}

fn namespaces_opened<'t>(head: &[Token<'t>]) -> Vec<&'t str> {
    let Some(keyword) = find(head, &["namespace"]) else { return Vec::new() };
    let names = names_outside_brackets(&head[keyword + 1..]);
    if names.is_empty() { vec![""] } else { names }
}

/// The names among `tokens`, without specifiers and their arguments.
pub fn names_outside_brackets<'t>(tokens: &[Token<'t>]) -> Vec<&'t str> {
    let (mut names, mut at) = (Vec::new(), 0);
    while at < tokens.len() {
        let word = tokens[at].text;
        if tokens[at].is_name()
            && !SPECIFIERS.contains(&word)
            && !["inline", "final"].contains(&word)
        {
            names.push(word);
        }
        at = closing(tokens, at) + 1;
    }
    names
}

impl<'t> Declaration<'t> {
    /// The index in `head` of the name of each declared function.
    pub fn functions(&self) -> Vec<usize> {
        let (head, mut names, mut depth) = (self.head, Vec::new(), 0);
        for at in 0..head.len() {
            match head[at].text.as_bytes() {
                b"typedef" | b"template" | b"using" | b"=" | b"{" if depth == 0 => break,
                b"(" => {
                    // A function that returns a function's address has its name in parentheses.
                    let is_declared = depth == 0 || at > 1 && head[at - 2].text == "*";
                    let is_name = at > 1 && head[at - 1].is_name();
                    if is_declared && is_name && !SPECIFIERS.contains(&head[at - 1].text) {
                        names.push(at - 1);
                    }
                    depth += 1;
                }
                b")" => depth -= 1,
                _ => {}
            }
        }
        names
    }

    /// The type that this declaration defines. Templates are left out.
    pub fn definition(&self) -> Option<Definition<'t>> {
        let (head, open) = (self.head, find(self.head, &["{"])?);
        let keyword = find(&head[..open], &["struct", "class", "union", "enum"])?;
        if !self.body.is_empty() || spells(&head[..open], &["template", "="]) {
            return None;
        }
        let before_bases = keyword + find(&head[keyword..open], &[":"]).unwrap_or(open - keyword);
        let names = names_outside_brackets(&head[keyword + 1..before_bases]);
        let close = closing(head, open);
        Some(Definition {
            keyword: head[keyword].text,
            tag: names.last().copied(),
            inside: &head[open + 1..close.max(open + 1)],
            declarators: &head[close + 1..],
        })
    }
}

impl<'t> Definition<'t> {
    pub fn members(&self) -> Vec<Declaration<'t>> {
        outline(self.inside)
    }
}

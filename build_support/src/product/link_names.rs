//! The symbols that an operator's bindings declare, and the attributes that lead them to private names.

use crate::lock::bindings::Bindings;

const ATTRIBUTE: &str = "#[link_name = \"";

/// The functions and statics of the `extern` blocks in an operator's bindings.
pub fn declared<'a>(bindings: &'a Bindings, operator: &str) -> Vec<&'a str> {
    let code = bindings.sections.get(operator).map_or("", String::as_str);
    lines(code).into_iter().filter_map(|(_, symbol)| symbol).collect()
}

/// `code` with each declaration bound to its own among the `private` names, if it has one.
pub fn attach(code: &str, private: &[String]) -> String {
    let mut linked: Vec<String> = Vec::new();
    for (line, symbol) in lines(code) {
        if let Some(name) = symbol.and_then(|symbol| find(private, symbol)) {
            let attributes = linked.iter().rev().take_while(|it| is_attribute(it)).count();
            let mut attributes = linked.split_off(linked.len() - attributes);
            attributes.retain(|attribute| !attribute.contains(ATTRIBUTE));
            linked.append(&mut attributes);
            linked.push(format!("    #[link_name = {name:?}]\n"));
        }
        linked.push(line.to_owned());
    }
    linked.concat()
}

/// The one of the `private` names that stands for `symbol`.
pub fn find<'a>(private: &'a [String], symbol: &str) -> Option<&'a String> {
    private.iter().find(|name| name.strip_prefix(symbol).is_some_and(|rest| rest.starts_with('.')))
}

fn is_attribute(line: &str) -> bool {
    line.trim_start().starts_with(['#', '/'])
}

/// Each line, with the symbol whose declaration it begins. bindgen's layout is taken for granted.
fn lines(code: &str) -> Vec<(&str, Option<&str>)> {
    let (mut lines, mut is_extern, mut link_name) = (Vec::new(), false, None);
    for line in code.split_inclusive('\n') {
        let (item, mut symbol) = (line.trim_start(), None);
        if item.starts_with("unsafe extern \"") || item.starts_with('}') {
            is_extern = item.ends_with("\" {\n");
        } else if let Some(name) = item.strip_prefix(ATTRIBUTE) {
            link_name = name.trim_start_matches("\\u{1}").split('"').next();
        } else if is_extern {
            let keywords = ["pub fn ", "pub static mut ", "pub static "];
            if let Some(rest) = keywords.iter().find_map(|keyword| item.strip_prefix(keyword)) {
                symbol =
                    link_name.take().or(rest.trim_start_matches("r#").split(['(', ':']).next());
            }
        }
        lines.push((line, symbol));
    }
    lines
}

//! Adds to a preprocessed source the assertions that compare it with the Rust bindings.

use super::expressions::{Dialect, TRAITS, Value, describe};
use crate::bindings::items::{Function, Items, Record, Type, splice};
use crate::bindings::layout::Layout;
use crate::bindings::outline::{Declaration, Definition, names_outside_brackets, outline};
use crate::bindings::stand_ins::{Quirk, quirk};
use crate::bindings::tokens::{
    Syntax, Token, closing, find, find_last, join, span, spells, split_at_commas, text_at, tokenize,
};
use crate::sys::collections::Map;
use crate::sys::text::count;

/// What becomes of the bodies of functions. Either way the assertions mean the same.
#[derive(Clone, Copy, PartialEq)]
pub enum Bodies {
    /// Much quicker, but the rest may not compile if a body was needed after all.
    Dropped,
    Kept,
}

pub struct Scope {
    /// The source and the pass, for messages.
    pub place: String,
    pub dialect: Dialect,
    pub bodies: Bodies,
    pub has_functions: bool,
    /// If false, only the types that the source's bound functions use are checked. A source that
    /// does not include the header may use the other bound names for types of its own.
    pub has_every_type: bool,
}

pub struct Probe {
    /// The source, followed by the assertions.
    pub text: String,
    /// Whether any assertion is about a layout.
    pub has_layouts: bool,
}

struct Writer<'w, 'a> {
    items: &'w Items<'a>,
    scope: &'w Scope,
    /// The bound types to check.
    wanted: Vec<&'a str>,
    lines: String,
}

pub fn add(text: &str, items: &Items, scope: &Scope) -> Probe {
    let tokens = tokenize(text, Syntax::C);
    let declarations = outline(&tokens);
    let mut writer = Writer { items, scope, wanted: Vec::new(), lines: String::new() };
    // How many of the declarations the assertions need.
    let mut needed = 0;
    if scope.has_functions {
        needed = writer.functions(&declarations);
    }
    if scope.has_every_type {
        writer.wanted.clear();
        for name in items.types.keys() {
            writer.wanted.push(name);
        }
    }
    let mut has_layouts = false;
    for (index, declaration) in declarations.iter().enumerate() {
        let before = writer.lines.len();
        if !writer.wanted.is_empty() && declaration.body.is_empty() {
            writer.types(declaration, &declaration.namespaces);
        }
        if writer.lines.len() > before {
            (needed, has_layouts) = (needed.max(index + 1), true);
        }
    }

    let Some(last) = declarations[..needed].last() else {
        return Probe { text: "typedef int opsmith_nothing;\n".into(), has_layouts };
    };
    let helpers = if scope.dialect == Dialect::Cpp {
        TRAITS
    } else {
        "enum opsmith_enum { opsmith_enumerator };\n"
    };
    let emptied = if scope.bodies == Bodies::Dropped { &declarations[..needed] } else { &[] };
    let kept = without_bodies(&text[..last.end], emptied);
    let text = format!("{kept}{}\n{helpers}{}", "}".repeat(last.depth), writer.lines);
    Probe { text, has_layouts }
}

/// Empties the bodies of functions, which instantiate templates and so cause most of a front end's
/// work. A body stays if it may yield a constant or a type, because a declaration can depend on that.
fn without_bodies(text: &str, declarations: &[Declaration]) -> String {
    let mut edits = Vec::new();
    for Declaration { head, body, end, .. } in declarations {
        // Braces before a `;` could be an initialiser.
        let is_sure = !body.is_empty() && !text[*end..].trim_start().starts_with(';');
        if is_sure && !spells(head, &["constexpr", "consteval", "auto"]) {
            edits.push((span(body), "{ for (;;) {} }".to_owned()));
        }
    }
    splice(text, &edits)
}

impl<'a> Writer<'_, 'a> {
    fn assert(&mut self, condition: &str, finding: &str) {
        self.lines += &self.scope.dialect.assert(condition, finding);
    }

    /// Checks the bound functions that the source defines. Returns how many of the leading
    /// `declarations` the assertions need.
    fn functions(&mut self, declarations: &[Declaration]) -> usize {
        let (items, mut numbers) = (self.items, Map::new());
        for (number, function) in items.functions.iter().enumerate() {
            numbers.or_insert(function.symbol, number);
        }
        let (mut found, mut is_defined) = (Vec::new(), vec![false; items.functions.len()]);
        for (index, declaration) in declarations.iter().enumerate() {
            for at in declaration.functions() {
                if let Some(&number) = numbers.get(declaration.head[at].text)
                    && !spells(&declaration.head[..at], &["static"])
                {
                    found.push((index, at, number));
                    is_defined[number] |= !declaration.body.is_empty();
                }
            }
        }
        let mut needed = 0;
        for &(index, at, number) in &found {
            let (declaration, rust) = (&declarations[index], &items.functions[number]);
            match self.scope.dialect {
                // In C++, the definition with C's linkage has the type of any declaration that says
                // `extern "C"`, in whatever namespace. Other declarations of the name are overloads.
                Dialect::Cpp if declaration.has_c_linkage && is_defined[number] => {
                    self.cpp_function(declaration, at, rust);
                }
                Dialect::GnuC | Dialect::MicrosoftC if !declaration.body.is_empty() => {
                    self.c_function(declaration, at, rust);
                }
                _ => continue,
            }
            needed = index + 1;
            for parameter in &rust.parameters {
                items.collect_names(parameter, true, &mut self.wanted);
            }
            items.collect_names(&rust.result, true, &mut self.wanted);
        }
        needed
    }

    /// Declares the function again under a name of its own, which has no overloads.
    fn cpp_function(&mut self, declaration: &Declaration, at: usize, rust: &Function<'a>) {
        let Declaration { head, namespaces, .. } = declaration;
        let deduces_result = spells(&head[..at], &["auto"]) && !spells(&head[at..], &["-"]);
        if head[at - 1].text == ":" || deduces_result {
            return;
        }
        let copy = format!("opsmith_{}", self.lines.len());
        for name in namespaces {
            self.lines += &format!("namespace {name} {{ ");
        }
        self.lines += &format!("{} {copy}{};\n", join(&head[..at]), join(&head[at + 1..]));
        self.lines +=
            &format!("typedef decltype(::opsmith_check::signature_of(&{copy})) {copy}_t;\n");
        let (number, variadic) = (rust.parameters.len(), rust.is_variadic);
        let counted =
            format!("({copy}_t::count == {number} && {copy}_t::is_variadic == {variadic})");
        let mut values = Vec::new();
        for place in 0..number + 1 {
            values.push(Value::Cpp(format!("{copy}_t::place<{place}>")));
        }
        self.signature(declaration, at, rust, &counted, &values);
        self.lines += &format!("{}\n", "}".repeat(namespaces.len()));
    }

    /// C cannot take a function's type apart, so the assertions stand where its parameters are in scope.
    fn c_function(&mut self, declaration: &Declaration, at: usize, rust: &Function<'a>) {
        let (head, dialect) = (declaration.head, self.scope.dialect);
        let list = &head[at + 2..closing(head, at + 1)];
        let (mut names, mut is_variadic) = (Vec::new(), false);
        for parameter in split_at_commas(list) {
            match join(parameter).as_str() {
                "void" => {}
                "..." => is_variadic = true,
                _ => names.extend_from_slice(parameter_name(parameter).as_slice()),
            }
        }
        let is_counted = (names.len(), is_variadic) == (rust.parameters.len(), rust.is_variadic);

        self.lines += &format!("void opsmith_{}({}) {{\n", self.lines.len(), join(list));
        let call = format!("{}({})", rust.symbol, names.join(", "));
        let is_void = format!("__builtin_types_compatible_p(__typeof__({call}), void)");
        let result = match dialect {
            Dialect::GnuC => {
                format!("__builtin_choose_expr({is_void}, *(struct {{ char x[3]; }} *)0, {call})")
            }
            _ => call,
        };
        if dialect == Dialect::GnuC && matches!(self.items.resolve(&rust.result), Type::Void) {
            self.assert(&is_void, &self.finding(declaration, at, "returns nothing"));
        }
        let mut values = Vec::new();
        if is_counted {
            values.push(dialect.value(result));
            for name in names {
                values.push(dialect.value(name.to_owned()));
            }
        }
        self.signature(declaration, at, rust, if is_counted { "1" } else { "0" }, &values);
        self.lines += "}\n";
    }

    /// `values` are the result and then the parameters. They are checked only if the condition
    /// `counted` holds, which says that the numbers of parameters agree.
    fn signature(
        &mut self,
        declaration: &Declaration,
        at: usize,
        rust: &Function<'a>,
        counted: &str,
        values: &[Value],
    ) {
        let more = if rust.is_variadic { " or more" } else { "" };
        let claim = format!("takes {}{more}", count(rust.parameters.len(), "parameter"));
        self.assert(counted, &self.finding(declaration, at, &claim));
        for (place, value) in values.iter().enumerate() {
            let expected = if place == 0 { &rust.result } else { &rust.parameters[place - 1] };
            let claim = match (place, describe(expected, self.items)) {
                (0, expected) => format!("returns {expected}"),
                (_, expected) => format!("takes {expected} as parameter {place}"),
            };
            let condition = format!("!{counted} || {}", value.matches(expected, self.items));
            self.assert(&condition, &self.finding(declaration, at, &claim));
        }
    }

    fn finding(&self, Declaration { head, .. }: &Declaration, at: usize, claim: &str) -> String {
        let start = match find_last(&head[..at], "\"C\"") {
            Some(linkage) => linkage + 1,
            None => 0,
        };
        let (name, place, found) = (head[at].text, &self.scope.place, join(&head[start..]));
        format!("`{name}` {claim} in Rust, but {place} has `{found}`")
    }

    /// Checks the bound types that `declaration` defines, inside the namespaces and structs `around`.
    fn types(&mut self, declaration: &Declaration, around: &[&str]) {
        let (head, definition) = (declaration.head, declaration.definition());
        if let Some(definition @ Definition { tag: Some(tag), keyword, .. }) = &definition {
            let is_bound = self.layout(around, keyword, tag, Some(definition));
            if is_bound && !has_hidden_members(definition) {
                let mut inner = around.to_vec();
                inner.push(tag);
                for member in &definition.members() {
                    self.types(member, &inner);
                }
            }
        }
        let declarators = match (find(&head[..head.len().min(3)], &["typedef"]), &definition) {
            (Some(_), Some(definition)) => definition.declarators,
            (Some(at), None) => &head[at..],
            (None, _) if head.len() > 3 && head[0].text == "using" && head[2].text == "=" => {
                &head[1..2]
            }
            (None, _) => return,
        };
        // A struct that is named but not defined here may have no size.
        if definition.is_none()
            && spells(head, &["struct", "union", "class"])
            && !spells(head, &["*"])
        {
            return;
        }
        for declarator in split_at_commas(declarators) {
            // Only a struct without a tag has its fields checked under the name of its typedef.
            let untagged = match &definition {
                Some(it) if it.tag.is_none() && !spells(declarator, &["*", "["]) => Some(it),
                _ => None,
            };
            if let Some(name) = parameter_name(declarator) {
                self.layout(around, "", name, untagged);
            }
        }
    }

    /// Checks the layout of the type `name`. Returns false if that type is not wanted.
    fn layout(
        &mut self,
        around: &[&str],
        keyword: &str,
        name: &str,
        definition: Option<&Definition>,
    ) -> bool {
        let mut path = Vec::new();
        for &part in around {
            if !part.is_empty() {
                path.push(part);
            }
        }
        path.push(name);
        let joined = path.join("_");
        let Some(bound) = find_name(&self.wanted, &|rust| is_same_name(rust, &joined)) else {
            return false;
        };
        let (items, rust, Scope { place, dialect, .. }) =
            (self.items, Type::Named(bound), self.scope);
        let Some(layout) = items.layout(&rust) else { return true };
        let spelled = match dialect {
            Dialect::Cpp => format!("{keyword} ::{}", path.join("::")),
            _ => format!("{keyword} {name}"),
        };
        let finding = format!("`{bound}` has size {} in Rust, but not in {place}", layout.size);
        self.assert(&format!("sizeof({spelled}) == {}", layout.size), &finding);
        let mut relation = "==";
        for part in items.parts(&rust) {
            if let Some(Quirk::Alignment(_)) = quirk(part) {
                // Rust has the strictest alignment of any release, which suits them all.
                relation = "<=";
            }
        }
        let finding =
            format!("`{bound}` has alignment {} in Rust, but not in {place}", layout.align);
        self.assert(
            &format!("{} {relation} {}", dialect.align_of(&spelled), layout.align),
            &finding,
        );
        if let (Some(record), Some(definition)) = (items.record(&rust), definition)
            && !has_hidden_members(definition)
        {
            let fields = Fields { bound, spelled: &spelled, names: &field_names(definition) };
            self.fields(&fields, record, "", 0);
        }
        true
    }

    /// Checks the fields of `record`, which lies at `base` and is reached through `prefix`.
    fn fields(&mut self, fields: &Fields, record: &Record<'a>, prefix: &str, base: u64) {
        let (items, Scope { place, dialect, .. }) = (self.items, self.scope);
        let Some((_, offsets)) = items.arrange(record) else { return };
        for (index, (field, rust)) in record.fields.iter().enumerate() {
            let unnamed = match rust {
                Type::Named(name) if name.contains("_bindgen_ty_") => items.record(rust),
                _ => None,
            };
            let offset = base + offsets[index];
            let Some(name) = find_name(fields.names, &|c| is_same_name(field, c)) else {
                if let Some(inner) = unnamed
                    && field.starts_with("__bindgen_anon")
                {
                    self.fields(fields, inner, prefix, offset);
                }
                continue;
            };
            let (Fields { bound, spelled, .. }, path) = (fields, format!("{prefix}{name}"));
            let member = format!("(({spelled} *)0)->{path}");
            let mut condition = format!("{} == {offset}", dialect.offset_of(spelled, &path));
            // A flexible array has no size, and `sizeof` a reference is the size of its target.
            if let Some(Layout { size: size @ 1.., .. }) = items.layout(rust)
                && !matches!(items.resolve(rust), Type::Pointer(_))
            {
                let stored = dialect.value(member.clone()).is_stored_as(rust, items);
                condition += &format!(" && sizeof({member}) == {size} && {stored}");
            }
            let claim = format!("is {} at offset {offset}", describe(rust, items));
            self.assert(
                &condition,
                &format!("`{bound}.{path}` {claim} in Rust, but not in {place}"),
            );
            if let Some(inner) = unnamed {
                self.fields(fields, inner, &format!("{path}."), offset);
            }
        }
    }
}

/// A struct whose fields are being checked.
struct Fields<'f> {
    /// The struct's name in Rust.
    bound: &'f str,
    /// The struct's name in the source.
    spelled: &'f str,
    /// The names of its fields in the source. Rust has more fields, for padding and bit fields.
    names: &'f [&'f str],
}

/// The names in a struct's definition that can be those of fields, at any depth.
fn field_names<'t>(definition: &Definition<'t>) -> Vec<&'t str> {
    let mut names = Vec::new();
    for (at, token) in definition.inside.iter().enumerate() {
        let next = text_at(definition.inside, at + 1);
        if token.is_name() && matches!(next, ";" | "," | "[" | ")" | "=" | "{" | "__attribute__") {
            names.push(token.text);
        }
    }
    names
}

fn has_hidden_members(definition: &Definition) -> bool {
    definition.keyword == "class" || spells(definition.inside, &["private", "protected"])
}

/// bindgen adds `_` to a name that Rust reserves.
fn is_same_name(rust: &str, c: &str) -> bool {
    rust == c || rust.strip_suffix('_') == Some(c)
}

fn find_name<'n>(names: &[&'n str], is_meant: &dyn Fn(&str) -> bool) -> Option<&'n str> {
    Some(names.iter().find(|name| is_meant(name))?)
}

/// The name in a declaration such as `const float *x`, `int x[3]` or `void (*x)(int)`.
fn parameter_name<'t>(tokens: &[Token<'t>]) -> Option<&'t str> {
    for (open, token) in tokens.iter().enumerate() {
        if token.text == "(" && text_at(tokens, open + 1) == "*" {
            return parameter_name(&tokens[open + 1..closing(tokens, open)]);
        }
    }
    names_outside_brackets(tokens).pop()
}

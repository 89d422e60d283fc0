//! Adds to a preprocessed source the assertions that hold it against the Rust bindings.

use std::collections::BTreeSet;

use super::expressions::{Dialect, TRAITS, Value, describe};
use crate::bindings::items::{Function, Items, Record, Type, splice};
use crate::bindings::outline::{Declaration, Definition, names_outside_brackets, outline};
use crate::bindings::stand_ins::{Quirk, quirk};
use crate::bindings::tokens::{
    Syntax, Token, closing, find, join, span, spells, split_at_commas, tokenize,
};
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
    /// If not, only the types that its functions use are checked, since a source without the
    /// header may have given their names to others.
    pub has_every_type: bool,
}

pub struct Probe {
    /// Empty if the source has nothing to check.
    pub text: String,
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
        writer.wanted = items.types.keys().copied().collect();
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
    let text = [&kept, &"}".repeat(last.depth), "\n", helpers, &writer.lines].concat();
    Probe { text, has_layouts }
}

/// Bodies are what instantiates templates, and so most of a front end's work. Only those that
/// yield a constant or a type can matter to a declaration.
fn without_bodies(text: &str, declarations: &[Declaration]) -> String {
    let mut edits = Vec::new();
    for Declaration { head, body, end, .. } in declarations {
        // Before a `;` the braces could be an initialiser's after all.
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

    /// Checks the bound functions that the source defines. Returns how many declarations that takes.
    fn functions(&mut self, declarations: &[Declaration]) -> usize {
        let (mut found, mut defined) = (Vec::new(), BTreeSet::new());
        let symbols: BTreeSet<_> = self.items.functions.iter().map(|it| it.symbol).collect();
        for (index, declaration) in declarations.iter().enumerate() {
            for at in declaration.functions() {
                let name = declaration.head[at].text;
                if symbols.contains(name) && !spells(&declaration.head[..at], &["static"]) {
                    found.push((index, at));
                    defined.extend((!declaration.body.is_empty()).then_some(name));
                }
            }
        }
        let mut needed = 0;
        for (index, at) in found {
            let (declaration, items) = (&declarations[index], self.items);
            let name = declaration.head[at].text;
            let rust =
                items.functions.iter().find(|it| it.symbol == name && defined.contains(name));
            // In C++ the definition with C's linkage has the type of some declaration that says
            // `extern "C"`, in whatever namespace. All others of that name are overloads.
            match (rust, self.scope.dialect) {
                (Some(rust), Dialect::Cpp) if declaration.has_c_linkage => {
                    self.cpp_function(declaration, at, rust);
                }
                (Some(rust), Dialect::GnuC | Dialect::MicrosoftC)
                    if !declaration.body.is_empty() =>
                {
                    self.c_function(declaration, at, rust);
                }
                _ => continue,
            }
            needed = index + 1;
            for each in rust.iter().flat_map(|rust| rust.parameters.iter().chain([&rust.result])) {
                items.collect_names(each, true, &mut self.wanted);
            }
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
        namespaces.iter().for_each(|name| self.lines += &format!("namespace {name} {{ "));
        self.lines += &format!("{} {copy}{};\n", join(&head[..at]), join(&head[at + 1..]));
        self.lines +=
            &format!("typedef decltype(::opsmith_check::signature_of(&{copy})) {copy}_t;\n");
        let (number, variadic) = (rust.parameters.len(), rust.is_variadic);
        let counted =
            format!("({copy}_t::count == {number} && {copy}_t::is_variadic == {variadic})");
        let values = (0..=number).map(|place| Value::Cpp(format!("{copy}_t::place<{place}>")));
        self.signature(declaration, at, rust, &counted, &values.collect::<Vec<_>>());
        self.lines += &format!("{}\n", "}".repeat(namespaces.len()));
    }

    /// C cannot take a function's type apart, so the assertions stand where its parameters are in scope.
    fn c_function(&mut self, declaration: &Declaration, at: usize, rust: &Function<'a>) {
        let (head, dialect) = (declaration.head, self.scope.dialect);
        let list = &head[at + 2..closing(head, at + 1)];
        let mut parameters = split_at_commas(list);
        let is_variadic = parameters.pop_if(|last| last.iter().all(|it| it.text == ".")).is_some();
        parameters.retain(|parameter| join(parameter) != "void");
        let names: Vec<_> = parameters.iter().filter_map(|it| parameter_name(it)).collect();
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
        let values = [result].into_iter().chain(names.iter().map(|name| (*name).to_owned()));
        let values: Vec<_> = values.filter(|_| is_counted).map(|it| dialect.value(it)).collect();
        self.signature(declaration, at, rust, if is_counted { "1" } else { "0" }, &values);
        self.lines += "}\n";
    }

    /// `values` are the result and then the parameters. They matter only if `counted` holds.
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
        let types = [&rust.result].into_iter().chain(&rust.parameters);
        for (place, (value, expected)) in values.iter().zip(types).enumerate() {
            let claim = match (place, describe(expected, self.items)) {
                (0, expected) => format!("returns {expected}"),
                (_, expected) => format!("takes {expected} as parameter {place}"),
            };
            let condition = format!("!{counted} || {}", value.matches(expected, self.items));
            self.assert(&condition, &self.finding(declaration, at, &claim));
        }
    }

    fn finding(&self, Declaration { head, .. }: &Declaration, at: usize, claim: &str) -> String {
        let start =
            head[..at].iter().rposition(|token| token.text == "\"C\"").map_or(0, |at| at + 1);
        let (name, place, found) = (head[at].text, &self.scope.place, join(&head[start..]));
        format!("`{name}` {claim} in Rust, but {place} has `{found}`")
    }

    /// Checks the bound types that `declaration` defines, inside the namespaces and structs `around`.
    fn types(&mut self, declaration: &Declaration, around: &[&str]) {
        let (head, definition) = (declaration.head, declaration.definition());
        if let Some(definition @ Definition { tag: Some(tag), keyword, .. }) = &definition {
            let is_bound = self.layout(around, keyword, tag, Some(definition));
            if is_bound && !has_hidden_members(definition) {
                let inner = [around, &[tag]].concat();
                definition.members().iter().for_each(|member| self.types(member, &inner));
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
            let untagged = definition
                .as_ref()
                .filter(|it| it.tag.is_none() && !spells(declarator, &["*", "["]));
            if let Some(name) = parameter_name(declarator) {
                self.layout(around, "", name, untagged);
            }
        }
    }

    /// Checks one type if it is wanted, and says whether it is.
    fn layout(
        &mut self,
        around: &[&str],
        keyword: &str,
        name: &str,
        definition: Option<&Definition>,
    ) -> bool {
        let mut path = [around, &[name]].concat();
        path.retain(|part| !part.is_empty());
        let Some(bound) = self.wanted_as(&path.join("_")) else { return false };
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

    /// bindgen adds `_` to a name that Rust reserves.
    fn wanted_as(&self, name: &str) -> Option<&'a str> {
        self.wanted.iter().copied().find(|it| *it == name || is_escaped(it, name))
    }

    /// Checks the fields of `record`, which lies at `base` and is reached through `prefix`.
    fn fields(&mut self, fields: &Fields, record: &Record<'a>, prefix: &str, base: u64) {
        let (items, Scope { place, dialect, .. }) = (self.items, self.scope);
        let Some((_, offsets)) = items.arrange(record) else { return };
        for ((field, rust), offset) in record.fields.iter().zip(offsets) {
            let unnamed = items
                .record(rust)
                .filter(|_| matches!(rust, Type::Named(it) if it.contains("_bindgen_ty_")));
            let offset = base + offset;
            let Some(name) =
                fields.names.iter().find(|name| *name == field || is_escaped(field, name))
            else {
                if let Some(inner) = unnamed.filter(|_| field.starts_with("__bindgen_anon")) {
                    self.fields(fields, inner, prefix, offset);
                }
                continue;
            };
            let (Fields { bound, spelled, .. }, path) = (fields, format!("{prefix}{name}"));
            let member = format!("(({spelled} *)0)->{path}");
            let mut condition = format!("{} == {offset}", dialect.offset_of(spelled, &path));
            // A flexible array has no size, and a reference that of its target.
            if let Some(size @ 1..) = items.layout(rust).map(|layout| layout.size)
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
    /// Its name in Rust, and in the source.
    bound: &'f str,
    spelled: &'f str,
    /// Those that the source gives it. Rust has more, for padding and bit fields.
    names: &'f [&'f str],
}

/// The names that can be fields, at any depth.
fn field_names<'t>(definition: &Definition<'t>) -> Vec<&'t str> {
    let is_declared = |pair: &&[Token]| {
        pair[0].is_name()
            && matches!(pair[1].text, ";" | "," | "[" | ")" | "=" | "{" | "__attribute__")
    };
    definition.inside.windows(2).filter(is_declared).map(|pair| pair[0].text).collect()
}

fn has_hidden_members(definition: &Definition) -> bool {
    definition.keyword == "class" || spells(definition.inside, &["private", "protected"])
}

fn is_escaped(rust: &str, c: &str) -> bool {
    rust.strip_suffix('_') == Some(c)
}

/// The name in a declaration such as `const float *x`, `int x[3]` or `void (*x)(int)`.
fn parameter_name<'t>(tokens: &[Token<'t>]) -> Option<&'t str> {
    match tokens.windows(2).position(|pair| pair[0].text == "(" && pair[1].text == "*") {
        Some(open) => parameter_name(&tokens[open + 1..closing(tokens, open)]),
        None => names_outside_brackets(tokens).pop(),
    }
}

//! The ways in which a unit finds its headers. Each way adds a term to the macro `FROM_FILES`.

use super::choices::Chooser;
use super::world::{Entry, Tree};

/// The macros that flags can define. Their sum is `FROM_FLAGS`.
const FROM_FLAGS: [&str; 6] = [
    "BY_PLAN",
    "BY_NVCC_FLAGS",
    "BY_NVCC_WRAPPER",
    "BY_CC_FLAGS",
    "BY_CC_WRAPPER",
    "BY_WRAPPER_VARIABLE",
];

/// What the plan must say for the headers to be found.
#[derive(Clone, Default, PartialEq)]
pub struct Needs {
    pub defines: Vec<String>,
    pub headers: Vec<&'static str>,
    pub uses_tree: bool,
    /// Names for which opsmith may refuse the package, because a scan cannot know what they lead to.
    pub excuses: Vec<&'static str>,
}

struct Headers<'a, 'c> {
    chooser: &'a Chooser<'c>,
    tree: &'a mut Tree,
    config: String,
    terms: Vec<&'static str>,
    needs: Needs,
}

/// Writes `config.h`, which every unit includes, and all that it reaches.
pub fn write(chooser: &Chooser, tree: &mut Tree) -> Needs {
    let mut headers = Headers {
        chooser,
        tree,
        config: String::new(),
        terms: Vec::new(),
        needs: Needs::default(),
    };
    headers.search_order();
    headers.optional();
    let ways: [(_, _, fn(&mut _)); 6] = [
        ("include_next", 40, Headers::include_next),
        ("pragma_once", 40, Headers::pragma_once),
        ("macro_include", 30, Headers::macro_include),
        ("linked_file", 30, Headers::linked_file),
        ("linked_folder", 30, Headers::linked_folder),
        ("tree", 20, Headers::outside_tree),
    ];
    for (topic, percent, add) in ways {
        if chooser.chance(topic, percent) {
            add(&mut headers);
        }
    }
    headers.finish()
}

impl Headers<'_, '_> {
    /// Writes a header that gives `name` a number of its own.
    fn define(&mut self, path: &str, name: &str) {
        let number = self.chooser.at(path).number("header");
        self.tree.file(path, format!("#define {name} {number}\n"));
    }

    fn maybe_define(&mut self, path: &str, name: &str) {
        if self.chooser.at(path).chance("exists", 40) {
            self.define(path, name);
        }
    }

    fn include(&mut self, spelling: &str, term: &'static str) {
        self.config += &format!("#include {spelling}\n");
        self.terms.push(term);
    }

    fn include_if_found(&mut self, spelling: &str, term: &'static str) {
        self.config += &format!("#if __has_include({spelling})\n");
        self.include(spelling, term);
        self.config += "#endif\n";
    }

    fn search_order(&mut self) {
        self.maybe_define("package/src/tile.h", "TILE");
        self.maybe_define("package/near/tile.h", "TILE");
        self.define("package/far/tile.h", "TILE");
        self.include(self.chooser.pick("brackets", &["\"tile.h\"", "<tile.h>"]), "TILE");

        let name = "static inline const char* header_name(void) { return __FILE__; }\n";
        self.tree.file("package/near/name.h", name);
        let spelling =
            self.chooser.pick("spelling", &["name.h", "../near/name.h", "../far/.././near/name.h"]);
        self.config += &format!("#include \"{spelling}\"\n");
    }

    /// Headers that come and go, in the package and among the system's.
    fn optional(&mut self) {
        self.maybe_define("package/near/extra.h", "EXTRA");
        self.include_if_found("\"extra.h\"", "EXTRA");

        self.maybe_define("machine/include/site.h", "SITE");
        self.include_if_found("<site.h>", "SITE");
        self.maybe_define("machine/include/vendor/tuning.h", "VENDOR");
        self.maybe_define("machine/local/vendor/tuning.h", "VENDOR");
        self.maybe_define("package/far/vendor/tuning.h", "VENDOR");
        self.include_if_found("<vendor/tuning.h>", "VENDOR");

        if self.chooser.chance("macro_has_include", 10) {
            self.maybe_define("package/near/asked.h", "UNUSED");
            self.config += "#if __has_include(ASKED)\n#define ANSWER 7\n#endif\n";
            self.terms.push("ANSWER");
            self.needs.defines.push("ASKED=\"asked.h\"".into());
            self.needs.excuses.extend(["asked.h", "ASKED"]);
        }
    }

    fn include_next(&mut self) {
        self.tree
            .file("package/near/layer.h", "#include_next <layer.h>\n#define LAYERS (LAYER + 1)\n");
        self.tree.file("package/far/layer.h", {
            let number = self.chooser.number("layer");
            format!("#define LAYER {number}\n#if __has_include_next(<layer.h>)\n#include_next <layer.h>\n#endif\n")
        });
        self.maybe_define("machine/include/layer.h", "SYSTEM_LAYER");
        self.include("<layer.h>", "LAYERS");
        self.terms.push("SYSTEM_LAYER");
    }

    /// Includes a header again by another name, and notes whether the compiler read it twice.
    fn pragma_once(&mut self) {
        const ONCE: &str = "#pragma once\n#ifdef ONCE\n#define TWICE 5\n#endif\n#define ONCE\n";
        self.tree.file("package/src/once.h", ONCE);
        let again = self.chooser.pick(
            "again",
            &["once.h", "../src/once.h", "../src/once.h", "link.h", "link.h", "copy.h"],
        );
        match again {
            "link.h" => self.tree.link("package/near/link.h", "../src/once.h"),
            // GCC takes two files for one if their contents and their times are equal.
            "copy.h" => self.tree.add("package/near/copy.h", Entry::OldFile(ONCE.into())),
            _ => {}
        }
        self.needs.excuses.extend(["link.h", "copy.h"].into_iter().filter(|name| *name == again));
        self.config += "#include \"once.h\"\n";
        self.include(&format!("\"{again}\""), "TWICE");
    }

    fn macro_include(&mut self) {
        self.define("package/near/pick_a.h", "PICK");
        self.define("package/near/pick_b.h", "PICK");
        let picked = self.chooser.pick("picked", &["pick_a.h", "pick_b.h"]);
        self.needs.defines.push(format!("PICKED=\"{picked}\""));
        match self.chooser.chance("unlisted", 5) {
            true => self.needs.excuses.push(picked),
            false => self.needs.headers.push("near/pick_*.h"),
        }
        self.include("PICKED", "PICK");
    }

    fn linked_file(&mut self) {
        self.define("package/store/old.h", "VERSION");
        self.define("package/store/new.h", "VERSION");
        let target = self.chooser.pick("file_target", &["../store/old.h", "../store/new.h"]);
        self.tree.link("package/src/current.h", target);
        self.include("\"current.h\"", "VERSION");
    }

    fn linked_folder(&mut self) {
        let climbs = self.chooser.chance("climbs", 25);
        for folder in ["package/store/one", "package/store/two"] {
            self.define(&format!("{folder}/inner.h"), "INNER");
            let parent = if climbs { "#include \"../outer.h\"\n" } else { "" };
            self.tree.file(&format!("{folder}/entry.h"), format!("#include \"inner.h\"\n{parent}"));
        }
        if climbs {
            self.define("package/store/outer.h", "OUTER");
            self.maybe_define("package/src/outer.h", "OUTER");
            self.terms.push("OUTER");
            self.needs.excuses.push("outer.h");
        }
        let target = self.chooser.pick("folder_target", &["../store/one", "../store/two"]);
        self.tree.link("package/src/linked", target);
        self.include("\"linked/entry.h\"", "INNER");
    }

    fn outside_tree(&mut self) {
        self.tree.file("library/include/library.h", "#include \"../detail/size.h\"\n");
        self.define("library/detail/size.h", "LIBRARY");
        self.needs.uses_tree = true;
        self.include("<library.h>", "LIBRARY");
    }

    fn finish(mut self) -> Needs {
        for (sum, terms) in [("FROM_FILES", &self.terms[..]), ("FROM_FLAGS", &FROM_FLAGS)] {
            for term in terms {
                self.config += &format!("#ifndef {term}\n#define {term} 0\n#endif\n");
            }
            self.config += &format!("#define {sum} ({})\n", terms.join(" + "));
        }
        self.config += "#define QUOTED(...) #__VA_ARGS__\n#define TEXT(...) QUOTED(__VA_ARGS__)\n";
        self.tree.file("package/src/config.h", self.config);
        self.needs
    }
}

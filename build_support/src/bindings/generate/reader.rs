//! Runs bindgen on a copy of the locked files, so that nothing else can shape the result.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::ops::Range;
use std::path::{MAIN_SEPARATOR, Path, PathBuf};
use std::rc::Rc;

use super::diagnosis::{Complaint, diagnose};
use super::pruning;
use crate::bindings::items::{Items, Kind, Place, splice};
use crate::bindings::stand_ins;
use crate::lock::roots::Roots;
use crate::lock::survey::Survey;
use crate::plan::{Define, Derive, EnumStyle, HeaderLanguage, Operator, SourcePath};
use crate::sys::error::{Error, Result};
use crate::sys::files;
use crate::sys::text::{decode_source, list, strings};

pub struct Reader<'a> {
    operator: &'a Operator,
    header: &'a SourcePath,
    survey: &'a Survey,
    roots: &'a Roots,
    scratch: &'a Path,
    pub language: HeaderLanguage,
    /// Whether the header is read as a source would include it: after the runtime's header, and
    /// with the libraries that the stand-ins lack. What needs those is then pruned.
    is_lenient: bool,
}

const MOST_COMPLAINTS: usize = 20;

/// What bindgen said.
type Refusal = String;

impl<'a> Reader<'a> {
    pub fn new(
        operator: &'a Operator,
        header: &'a SourcePath,
        survey: &'a Survey,
        roots: &'a Roots,
        scratch: &'a Path,
    ) -> Self {
        Self {
            operator,
            header,
            survey,
            roots,
            scratch,
            language: HeaderLanguage::C,
            is_lenient: false,
        }
    }

    /// Settles on the plainest way to read the header that works, and returns its bindings.
    pub fn choose_language(&mut self, target: &str) -> Result<String> {
        use HeaderLanguage::{C, Cpp};
        let says_cpp = |path: &SourcePath| -> Result<bool> {
            Ok(path.extension() != "h" || self.read(path)?.contains("extern \"C\""))
        };
        let reaches_cpp = self.survey.bindings.iter().any(|path| says_cpp(path).unwrap_or(false));
        // The error of the last way is the one to show.
        let ways = match self.operator.binding_options.language {
            Some(language) => vec![(language, false), (language, true)],
            None if says_cpp(self.header)? => vec![(Cpp, false), (Cpp, true)],
            None if reaches_cpp => vec![(C, false), (Cpp, true)],
            None => vec![(C, false), (Cpp, true), (C, true)],
        };
        let mut result = Ok(String::new());
        for way in ways {
            (self.language, self.is_lenient) = way;
            result = self.generate(target, &[]);
            if result.is_ok() {
                break;
            }
        }
        result
    }

    /// The bindings for `target`, with the `conditional` defines of `when` blocks.
    pub fn generate(&self, target: &str, conditional: &[&Define]) -> Result<String> {
        self.copy_files()?;
        let mut args = self.arguments(target, conditional);
        args.push(self.copy_of(self.header).display().to_string());
        let output = loop {
            let complaints = diagnose(&args);
            if complaints.is_empty() {
                match self.run(self.builder(target, conditional)) {
                    Ok(code) => return self.keep_callable(&code),
                    Err(refusal) => break refusal,
                }
            }
            if !self.is_lenient || !(self.add_library(&complaints)? || self.prune(&complaints)?) {
                break strings(complaints.iter().take(MOST_COMPLAINTS)).join("\n");
            }
        };
        Err(Error::new(format!("cannot generate bindings from {} for {target}", self.header))
            .details((!conditional.is_empty()).then(|| format!("with {}, from `when`", list(conditional))))
            .after(&output.replace(&format!("{}{MAIN_SEPARATOR}", self.own().display()), ""))
            .help("give the functions that Rust calls only the types of C, of CUDA and of your own headers, or choose those functions in `bindings.items`")
            .help("if a macro spells the name of a file of yours, list that file under `headers`"))
    }

    /// The constants named `opsmith_*` that `declarations` define after the header, as Rust.
    pub fn evaluate(&self, target: &str, declarations: &str) -> Result<String> {
        let path = self.scratch.join("questions.h");
        files::write(&path, declarations)?;
        let builder =
            self.parser(target, &[]).header(path.to_string_lossy()).allowlist_var("opsmith_.*");
        self.run(builder).map_err(|refusal| {
            Error::new(format!("cannot tell how {} passes its structs", self.header))
                .after(&refusal)
                .help("pass them by pointer")
        })
    }

    /// The text of each file that the header reaches, as bindgen last read it.
    pub fn texts(&self) -> Result<Vec<String>> {
        self.survey.bindings.iter().map(|path| files::read_text(&self.copy_of(path))).collect()
    }

    fn read(&self, path: &SourcePath) -> Result<String> {
        Ok(decode_source(&files::read_source(&self.roots.on_disk(path)?)?))
    }

    fn own(&self) -> PathBuf {
        self.scratch.join("own")
    }

    fn stand_ins(&self) -> PathBuf {
        self.scratch.join("stand-ins")
    }

    fn copy_of(&self, path: &SourcePath) -> PathBuf {
        self.own().join(path.to_string())
    }

    fn copy_files(&self) -> Result<()> {
        for path in self.survey.bindings.iter().chain(&self.survey.extra) {
            files::write(&self.copy_of(path), pruning::as_host_functions(&self.read(path)?))?;
        }
        let of_toolkits = stand_ins::of_toolkits().into_iter().flat_map(|toolkit| toolkit.files);
        for stand_in in [&stand_ins::C_LIBRARY].into_iter().chain(of_toolkits) {
            files::write(&self.stand_ins().join("opsmith").join(stand_in.file), stand_in.text)?;
            for name in stand_in.headers.split_whitespace() {
                self.redirect(name, stand_in.file)?;
            }
        }
        Ok(())
    }

    fn redirect(&self, name: &str, stand_in: &str) -> Result<()> {
        files::write(&self.stand_ins().join(name), format!("#include <opsmith/{stand_in}>\n"))
    }

    /// If clang missed a header of the C++ library or of CUDA's, makes one that declares nothing of it.
    fn add_library(&self, complaints: &[Complaint]) -> Result<bool> {
        let missing = complaints
            .iter()
            .find_map(|it| it.message.strip_prefix('\'')?.split_once("' file not found"));
        let is_library = |name: &&str| {
            let is_nvidias = ["cub/", "thrust/", "cooperative_groups/", "nvtx3/"]
                .iter()
                .any(|it| name.starts_with(it));
            (is_nvidias || !name.contains('.'))
                && name.parse::<SourcePath>().is_ok()
                && !name.contains("..")
        };
        match missing.map(|(name, _)| name).filter(is_library) {
            Some(name) if !self.stand_ins().join(name).exists() => {
                self.redirect(name, "c.h").map(|()| true)
            }
            _ => Ok(false),
        }
    }

    /// Removes from the copies what clang complained of, where Rust does not need it. Says whether
    /// there was any.
    fn prune(&self, complaints: &[Complaint]) -> Result<bool> {
        let patterns = &self.operator.binding_options.items;
        let is_wanted =
            |name: &str| patterns.is_empty() || patterns.iter().any(|it| it.matches(name));
        let mut has_pruned = false;
        for path in self.survey.bindings.iter().map(|path| self.copy_of(path)) {
            let is_here = |complaint: &&Complaint| files::normalize(&complaint.file) == path;
            let offsets: Vec<_> = complaints.iter().filter(is_here).map(|it| it.offset).collect();
            let text = files::read_text(&path)?;
            let pruned = pruning::prune(&text, &offsets, &is_wanted);
            has_pruned |= pruned != text;
            files::write(&path, pruned)?;
        }
        Ok(has_pruned)
    }

    fn arguments(&self, target: &str, conditional: &[&Define]) -> Vec<String> {
        let mut args =
            vec!["-nostdinc".to_owned(), "-w".to_owned(), format!("-x{}", self.language)];
        args.extend((self.language == HeaderLanguage::Cpp).then(|| "-std=c++17".to_owned()));
        let dirs = self
            .operator
            .include_dirs
            .iter()
            .map(|dir| self.copy_of(dir))
            .chain([self.stand_ins()]);
        args.extend(dirs.map(|dir| format!("-I{}", dir.display())));
        let defines = self.operator.always.defines.iter().chain(conditional.iter().copied());
        args.extend(defines.map(|define| format!("-D{define}")));
        args.extend(["-ferror-limit=0".to_owned(), format!("--target={target}")]);
        if self.is_lenient {
            let runtime = self.operator.backend.description().prelude;
            args.push(format!(
                "-include{}",
                self.stand_ins().join("opsmith").join(runtime).display()
            ));
        }
        args
    }

    fn parser(&self, target: &str, conditional: &[&Define]) -> bindgen::Builder {
        bindgen::builder()
            .header(self.copy_of(self.header).to_string_lossy())
            .clang_args(self.arguments(target, conditional))
            .detect_include_paths(false)
            .use_core()
            .layout_tests(false)
            .prepend_enum_name(self.operator.binding_options.enums == Some(EnumStyle::Prefixed))
            .merge_extern_blocks(true)
            .disable_header_comment()
            .formatter(bindgen::Formatter::Prettyplease)
    }

    fn builder(&self, target: &str, conditional: &[&Define]) -> bindgen::Builder {
        use bindgen::{CodegenConfig, EnumVariation};
        let options = &self.operator.binding_options;
        let derives = |any: &[Derive]| any.iter().any(|it| options.derives.contains(it));
        let mut builder = (self.parser(target, conditional))
            .with_codegen_config(
                CodegenConfig::FUNCTIONS | CodegenConfig::TYPES | CodegenConfig::VARS,
            )
            .default_enum_style(match options.enums {
                None | Some(EnumStyle::Constants | EnumStyle::Prefixed) => EnumVariation::Consts,
                Some(EnumStyle::Module) => EnumVariation::ModuleConsts,
                Some(EnumStyle::Newtype) => {
                    EnumVariation::NewType { is_bitfield: false, is_global: false }
                }
                Some(EnumStyle::Rust) => EnumVariation::Rust { non_exhaustive: false },
            })
            .constified_enum(toolkit_enums().join("|"))
            .derive_default(derives(&[Derive::Default]))
            .derive_hash(derives(&[Derive::Hash]))
            .derive_partialeq(derives(&[
                Derive::PartialEq,
                Derive::Eq,
                Derive::PartialOrd,
                Derive::Ord,
            ]))
            .derive_partialord(derives(&[Derive::PartialOrd, Derive::Ord]))
            .derive_eq(derives(&[Derive::Eq, Derive::Ord]))
            .derive_ord(derives(&[Derive::Ord]));
        for pattern in &options.items {
            builder = builder.allowlist_item(pattern.to_string().replace('*', ".*"));
        }
        if options.items.is_empty() {
            builder.allowlist_file(r".*[/\\]own[/\\].*")
        } else {
            builder
        }
    }

    fn run(&self, builder: bindgen::Builder) -> Result<String, Refusal> {
        let included = Included::default();
        let generated = builder
            .rust_target(bindgen::RustTarget::stable(82, 0).map_err(|cause| cause.to_string())?)
            .parse_callbacks(Box::new(included.clone()))
            .generate();
        // `-nostdinc` stops neither CPATH nor an absolute path.
        if let Some(file) =
            included.0.take().iter().find(|file| !Path::new(file).starts_with(self.scratch))
        {
            return Err(format!("it includes {file}, which is not locked"));
        }
        generated.map(|bindings| bindings.to_string()).map_err(|cause| cause.to_string())
    }

    /// `code` without what has a C++ name, which each compiler spells in its own way, and with
    /// one of each constant: a header may give a name to both an enumerator and a macro.
    fn keep_callable(&self, code: &str) -> Result<String> {
        let items = Items::read(code);
        let is_mangled = |symbol: &str| symbol.starts_with("_Z") || symbol.starts_with('?');
        if !items.functions.is_empty() && items.functions.iter().all(|it| is_mangled(it.symbol)) {
            return Err(Error::new(format!(
                "{} declares only C++ functions, which Rust cannot call",
                self.header
            ))
            .help("declare the functions inside `extern \"C\" { }`"));
        }
        let (mut edits, mut constants) = (Vec::new(), BTreeSet::new());
        let has_overloads = items.functions.iter().any(|it| is_mangled(it.symbol));
        for place in items.places {
            if place.kind == Kind::Foreign && is_mangled(place.name)
                || place.kind == Kind::Constant && !constants.insert(place.name)
            {
                edits.push((place.span, String::new()));
            } else if place.kind == Kind::Foreign && has_overloads {
                edits.extend(overload_number(code, &place).map(|number| (number, String::new())));
            }
        }
        Ok(splice(code, &edits))
    }
}

/// Where bindgen has put a number after a function's name, to tell it from an earlier overload.
fn overload_number(code: &str, place: &Place) -> Option<Range<usize>> {
    let opening = format!("pub fn {}", place.name);
    let start = place.span.start + code[place.span.clone()].rfind(&opening)? + opening.len();
    let digits = code[start..].bytes().take_while(u8::is_ascii_digit).count();
    Some(start..start + digits)
}

/// Collects the files that clang reads.
#[derive(Clone, Debug, Default)]
struct Included(Rc<RefCell<Vec<String>>>);

impl bindgen::callbacks::ParseCallbacks for Included {
    fn include_file(&self, file: &str) {
        self.0.borrow_mut().push(file.to_owned());
    }
}

fn toolkit_enums() -> Vec<&'static str> {
    stand_ins::of_toolkits().into_iter().flat_map(|toolkit| toolkit.enums).copied().collect()
}

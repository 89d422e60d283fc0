//! An operator's sources as one valid naga module, or an error at a file and line.

use naga::back::pipeline_constants::{PipelineConstantError, process_overrides};
use naga::back::{PipelineConstants, msl, spv};
use naga::valid::{Capabilities, ModuleInfo, ValidationError, ValidationFlags, Validator};
use naga::{Module, ScalarKind, Span, WithSpan};

use super::depth::{MAX_CHAIN, find_excess};
use crate::backend::wgsl::settings::{WgslPolicy, check_names};
use crate::sys::document::point_at;
use crate::sys::error::{Error, Result};

/// WGSL has no includes, and the order of declarations is free, so files are simply joined.
#[derive(Default)]
pub struct Sources {
    text: String,
    /// Each file's name, and where in the text it starts.
    starts: Vec<(String, usize)>,
}

impl Sources {
    pub fn add(&mut self, name: String, text: &str) {
        self.starts.push((name, self.text.len()));
        self.text.extend([text, "\n"]);
    }

    /// `error`, pointing at `span`.
    pub fn locate(&self, error: Error, span: Span, label: &str) -> Error {
        let Some(offset) = span.to_range().map(|range| range.start) else { return error };
        match self.starts.iter().rfind(|(_, start)| *start <= offset) {
            Some((name, start)) => {
                error.details(point_at(name, &self.text[*start..], offset - start, label))
            }
            None => error,
        }
    }

    fn parse(&self) -> Result<Module> {
        if let Some(offset) = find_excess(&self.text) {
            let error = Error::new(format!("a statement chains more than {MAX_CHAIN} operations"))
                .help("split it into several, or use a loop");
            return Err(self.locate(error, Span::from(offset..offset + 1), ""));
        }
        naga::front::wgsl::parse_str(&self.text).map_err(|cause| {
            let error = invalid(cause.message());
            let error =
                cause.labels().fold(error, |error, (span, label)| self.locate(error, span, label));
            error.details(cause.notes())
        })
    }

    fn explain(&self, cause: &WithSpan<ValidationError>) -> Error {
        let error = invalid(&causes(cause.as_inner()));
        // naga lists its places from the function inwards, and the last is the most telling.
        let places: Vec<_> = cause.spans().collect();
        places.iter().rev().fold(error, |error, (span, _)| self.locate(error, *span, ""))
    }
}

pub struct Shader<'a> {
    pub sources: &'a Sources,
    /// With its overrides replaced by constants.
    pub module: Module,
    pub info: ModuleInfo,
    /// The names of its resources. Replacing overrides drops the unused ones from the module.
    pub declared: Vec<String>,
}

impl<'a> Shader<'a> {
    pub fn new(sources: &'a Sources, policy: &WgslPolicy) -> Result<Self> {
        let module = sources.parse()?;
        let capabilities = msl::supported_capabilities() & spv::supported_capabilities();
        let validate = |capabilities| {
            let mut validator = Validator::new(ValidationFlags::all(), capabilities);
            validator.validate(&module).map_err(|cause| sources.explain(&cause))
        };
        let info = validate(capabilities)?;
        // naga writes subgroup operations whatever the version.
        if policy.spirv.lang_version < (1, 3) || policy.metal.lang_version < (2, 0) {
            validate(capabilities - Capabilities::SUBGROUP - Capabilities::SUBGROUP_BARRIER).map_err(|error| {
                error.help("for subgroups, raise `spirv.lang_version` to 1.3 and `metal.lang_version` to 2.0 or later")
            })?;
        }
        if module.entry_points.is_empty() {
            return Err(Error::new("the shader has no entry point")
                .help("mark a function with `@compute @workgroup_size(64)`, or another stage"));
        }
        let resources = module.global_variables.iter().filter(|(_, it)| it.binding.is_some());
        let declared = resources.filter_map(|(_, it)| it.name.clone()).collect();
        let (module, info) = process_overrides(&module, &info, None, &constants(&module, policy)?)
            .map_err(|cause| {
                match cause {
                    PipelineConstantError::ValidationError(cause) => sources.explain(&cause),
                    _ => Error::new(format!(
                        "cannot settle the shader's overrides: {}",
                        causes(&cause)
                    )),
                }
                .help("each `override` needs a default, or a value under `wgsl.overrides`")
            })?;
        Ok(Self { sources, module: module.into_owned(), info: info.into_owned(), declared })
    }
}

/// The plan's overrides as naga wants them: under the `@id` of those that have one.
fn constants(module: &Module, policy: &WgslPolicy) -> Result<PipelineConstants> {
    let declared = || module.overrides.iter().filter_map(|(_, it)| Some((it.name.as_deref()?, it)));
    let names: Vec<_> = declared().map(|(name, _)| name).collect();
    check_names(&policy.overrides, "override", &names)?;
    let mut constants = PipelineConstants::default();
    for (name, it) in declared() {
        let Some(setting) = policy.overrides.get(name) else { continue };
        let kind = module.types[it.ty].inner.scalar_kind();
        // naga would cut the fraction off.
        if matches!(kind, Some(ScalarKind::Sint | ScalarKind::Uint)) && setting.value.fract() != 0.0
        {
            return Err(setting
                .node
                .expected(&format!("a whole number, since `{name}` is an integer")));
        }
        constants.insert(it.id.map_or(name.to_owned(), |id| id.to_string()), setting.value);
    }
    Ok(constants)
}

fn invalid(why: &str) -> Error {
    Error::new(format!("invalid WGSL: {why}")).help(
        "correct it; an operator's sources are one shader, joined in the order of their paths",
    )
}

/// An error of naga's and the chain of its causes, on one line.
pub fn causes(error: &(dyn std::error::Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

//! From an operator to its units, each through the back end that suits its source.

use super::{Job, Unit, cuda, hip, host};
use crate::base::arch::Gfx;
use crate::base::error::{Error, Result};
use crate::plan::{Backend, Flags, SourcePath};
use crate::select::choice::variable_with_code_flags;
use crate::select::conditions::Gpu;
use crate::select::host::Language;

impl<'a> Job<'a> {
    /// A unit for each source, in the order of their paths.
    pub fn units(self) -> Result<Vec<Unit<'a>>> {
        if self.is_for_bundle
            && let Some(variable) =
                variable_with_code_flags(self.operator.backend, self.machine.env)
        {
            return Err(Error::new(format!("{variable} adds flags that a bundle cannot record"))
                .help("unset it while packing, or move the flags into the plan"));
        }
        self.settled.sources.iter().map(|(source, gpus)| self.unit(source, gpus)).collect()
    }

    fn unit(self, source: &SourcePath, gpus: &[Gpu]) -> Result<Unit<'a>> {
        match (self.host_language(source), self.operator.backend) {
            (Some(language), _) => host::unit(self, source, language),
            (None, Backend::Cuda) => {
                let mut images = self.manifest.images.clone();
                images.retain(|image| gpus.contains(&Gpu::Cuda(image.arch())));
                cuda::unit(self, source, &images)
            }
            (None, Backend::Rocm) => {
                let mut rocm: Vec<Gfx> = self.manifest.rocm.clone();
                rocm.retain(|gfx| gpus.contains(&Gpu::Rocm(gfx.clone())));
                hip::unit(self, source, &rocm)
            }
            (None, other) => {
                Err(Error::new(format!("the {other} back end cannot compile {source}")))
            }
        }
    }

    /// The language of a source that goes to the host compiler. With `-x cu`, nvcc takes them all.
    pub fn host_language(self, source: &SourcePath) -> Option<Language> {
        let all_are_cuda = self.operator.backend == Backend::Cuda
            && [&self.operator.nvcc.flags.0, &self.settled.flags]
                .iter()
                .any(|flags| Flags::choose_cuda_language(flags));
        host::language(source).filter(|_| !all_are_cuda)
    }

    /// The unit that links relocatable device code, once `units` are made.
    pub fn device_link(self, units: &[Unit]) -> Result<Option<Unit<'a>>> {
        if self.operator.backend != Backend::Cuda || !self.operator.nvcc.rdc {
            return Ok(None);
        }
        let cuda = self.by_source(units).filter(|(source, _)| self.host_language(source).is_none());
        let objects: Vec<_> = cuda.map(|(_, unit)| unit.outputs[0].clone()).collect();
        let link = || cuda::device_link(self, &objects, &self.manifest.images);
        (!objects.is_empty()).then(link).transpose()
    }

    /// Its own among the `units` of all operators.
    pub fn own<'u>(self, units: &'u [Unit<'u>]) -> impl Iterator<Item = &'u Unit<'u>> {
        units.iter().filter(move |unit| unit.sandbox.owner == self.sandbox.owner)
    }

    /// Each source with its unit.
    pub fn by_source<'u>(
        self,
        units: &'u [Unit<'u>],
    ) -> impl Iterator<Item = (&'a SourcePath, &'u Unit<'u>)> {
        self.settled.sources.keys().zip(self.own(units))
    }
}

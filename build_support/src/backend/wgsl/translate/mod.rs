//! naga validates an operator's shader, and writes it as MSL and SPIR-V.
//!
//! Nothing here is cached. Cargo runs the build script again when naga or a source changes.

mod depth;
#[expect(dead_code, reason = "most of it is for generated modules alone")]
mod host;
mod interface;
mod metal;
mod rust;
mod shader;
mod slots;
mod spirv;

use std::path::Path;
use std::thread;

use super::settings::WgslPolicy;
use crate::backend::Job;
use crate::product::Embedded;
use crate::sys::error::{Error, Result};
use crate::sys::text::decode_source;
use interface::Interface;
use shader::{Shader, Sources};

pub fn embed(job: Job, dir: &Path) -> Result<Embedded> {
    let mut sources = Sources::default();
    for compile in &job.settled.compiles {
        let path = &compile.source;
        sources.add(path.to_string(), &decode_source(&job.sandbox.read(path)?));
    }
    let policy = &WgslPolicy::of(job.operator)?;
    let translated = thread::scope(|scope| {
        let thread = (thread::Builder::new().stack_size(depth::STACK_SIZE))
            .spawn_scoped(scope, || translate(&sources, policy, dir))
            .map_err(|cause| Error::new(format!("cannot start a thread for naga: {cause}")))?;
        thread.join().map_err(|_| {
            Error::new("naga gave up on the shader").help("report the message above to naga")
        })?
    });
    translated.map_err(|error| error.details([format!("in operator `{}`", job.operator.name)]))
}

fn translate(sources: &Sources, policy: &WgslPolicy, dir: &Path) -> Result<Embedded> {
    let shader = Shader::new(sources, policy)?;
    let interfaces = Interface::all(&shader)?;
    let metal = metal::translate(&shader, &interfaces, &policy.metal)?;
    let spirv = spirv::translate(&shader, &policy.spirv)?;
    let msl_file = dir.join("program.metal");
    Ok(Embedded {
        code: rust::items(&shader, &interfaces, &metal, &msl_file, &spirv, policy),
        files: vec![
            (msl_file, metal.source.into_bytes()),
            (dir.join("program.spv"), spirv.into_iter().flat_map(u32::to_le_bytes).collect()),
        ],
        checked_by: Some("naga".into()),
        note: Some("naga translates it whenever the build script runs, without the cache".into()),
    })
}

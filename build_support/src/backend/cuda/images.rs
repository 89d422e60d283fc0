//! From the selected architectures to the images that one operator is compiled to.

use super::arch::{Arch, Capability, Fit, Form, Image, Request, Variant};
use crate::plan::{Operator, Output};
use crate::sys::collections::{CollectVec, sort_by};
use crate::sys::error::{Error, Result};
use crate::sys::text::list;
use crate::sys::version::Version;

/// The images for `requests`, sorted, and the requests that the operator does not support.
pub fn images(operator: &Operator, requests: &[Request]) -> Result<(Vec<Image>, Vec<Request>)> {
    let (mut adapted, mut left_out) = (Vec::new(), Vec::new());
    for &request in requests {
        match operator.architecture.adapt(request) {
            Some(request) => adapted.push(request),
            None => left_out.push(request),
        }
    }
    let images = expand(&adapted);
    let images = match operator.output {
        _ if images.is_empty() => images,
        Output::Archive | Output::Fatbin => images,
        Output::Ptx => vec![one_ptx(operator, &images)?],
        Output::Cubin => vec![one_cubin(operator, &images)?],
    };
    Ok((images, left_out))
}

/// Each architecture gets machine code, and the highest plain one also gets PTX.
pub fn expand(requests: &[Request]) -> Vec<Image> {
    let is_open =
        |request: &&Request| request.arch.variant == Variant::Plain && request.form != Form::Real;
    let highest = requests.iter().filter(is_open).map(|request| request.arch).max();
    let mut images = Vec::new();
    images.extend(highest.map(Image::Ptx));
    for &Request { arch, form } in requests {
        // nvcc refuses sm_100 beside sm_100f, which runs wherever the former does.
        let family = Arch { variant: Variant::Family, ..arch };
        let is_covered = arch.variant == Variant::Plain
            && requests.iter().any(|r| r.arch == family && r.form != Form::Virtual);
        images.extend((form != Form::Virtual && !is_covered).then_some(Image::Machine(arch)));
        images.extend(matches!(form, Form::Virtual | Form::Both).then_some(Image::Ptx(arch)));
    }
    sort_by(&mut images, &|a, b| (a.arch(), a).cmp(&(b.arch(), b)));
    images.dedup();
    images
}

/// A PTX module is one text, so it is made for the lowest architecture and runs on the rest.
fn one_ptx(operator: &Operator, images: &[Image]) -> Result<Image> {
    let lowest = images[0].arch();
    let serves_all =
        |ptx: &Image| images.iter().all(|image| ptx.fit(image.arch().capability).is_some());
    let needs_variant = operator
        .architecture
        .supported
        .adapt(lowest.capability.into())
        .is_some_and(|r| r.arch == lowest);
    let (own, plain) = (Image::Ptx(lowest), Image::Ptx(lowest.capability.into()));
    if serves_all(&own) {
        Ok(own)
    } else if !needs_variant && serves_all(&plain) {
        Ok(plain)
    } else {
        Err(needs_fatbin(operator, images))
    }
}

fn one_cubin(operator: &Operator, images: &[Image]) -> Result<Image> {
    let is_one = images.iter().all(|image| image.arch() == images[0].arch());
    is_one.then(|| Image::Machine(images[0].arch())).ok_or_else(|| needs_fatbin(operator, images))
}

fn needs_fatbin(operator: &Operator, images: &[Image]) -> Error {
    Error::new(format!(
        "no single {} of operator `{}` runs on all of {}",
        operator.output,
        operator.name,
        list(names(images))
    ))
    .help("use `output = \"fatbin\"`, or select one architecture")
}

/// What `ARCHS` lists: each architecture once, as `sm_90`, or as `compute_90` if it has only PTX.
pub fn names(images: &[Image]) -> Vec<String> {
    let is_named = |image: &&Image| {
        matches!(image, Image::Machine(_)) || !images.contains(&Image::Machine(image.arch()))
    };
    images.iter().filter(is_named).map(Image::to_string).collect_vec()
}

/// What `all-major` stands for.
pub fn first_of_each_major(capabilities: &[Capability]) -> impl Iterator<Item = Capability> {
    capabilities.chunk_by(|a, b| a.major() == b.major()).map(|major| major[0])
}

/// The oldest driver that loads code of this `fit` from `toolkit`: any of its major for machine
/// code, and one as new as the toolkit for PTX.
pub fn required_driver(toolkit: Version, fit: Fit) -> Version {
    if fit == Fit::Ptx { toolkit } else { Version::new(toolkit.major, 0) }
}

/// Refuses, before any compile, what the nvcc described as `toolkit` cannot build.
pub fn check_buildable(
    images: &[Image],
    capabilities: &[Capability],
    version: Version,
    toolkit: &str,
) -> Result<()> {
    const FIRST_WITH_FAMILIES: Version = Version::new(12, 9);
    let mut archs = images.iter().map(|image| image.arch()).collect_vec();
    archs.dedup();
    Error::all(archs.into_iter().filter_map(|arch| {
        let is_known = capabilities.contains(&arch.capability);
        let lacks_variant = match arch.variant {
            Variant::Plain => false,
            Variant::Specific => version.major < 12,
            Variant::Family => version < FIRST_WITH_FAMILIES,
        };
        let (problem, remedy) = match capabilities {
            _ if is_known && !lacks_variant => return None,
            [first, ..] if arch.capability < *first => ("was removed from", "an older"),
            [.., last] if is_known || arch.capability > *last => ("is too new for", "a newer"),
            _ => ("is unknown to", "another"),
        };
        Some(
            Error::new(format!("architecture {arch} {problem} {toolkit}"))
                .details([format!("this nvcc builds {}", list(capabilities))])
                .help(format!(
                    "set CUDA_HOME to {remedy} toolkit, or OPSMITH_ARCH to one of those"
                )),
        )
    }))
}

//! What `architecture.supported` and `when.arch` mean for NVIDIA GPUs.

use super::arch::{Arch, Form, Image, Request, Variant};
use crate::backend::Backend;
use crate::plan::{ArchList, Architecture, Supported};

/// The entries of `list` that name one NVIDIA architecture each.
pub fn requests(list: &ArchList) -> Vec<Request> {
    let mut requests = Vec::new();
    for name in list.names(Backend::Cuda) {
        requests.extend(name.parse::<Request>().ok());
    }
    requests
}

impl Architecture {
    /// What to build when `request` is selected, if the operator supports it.
    pub fn adapt(&self, request: Request) -> Option<Request> {
        let request = self.supported.adapt(request)?;
        let specific = Arch::new(request.arch.capability, Variant::Specific);
        let is_wanted = |set: &Supported| specific.is_some_and(|arch| set.includes(arch));
        let is_open = self.specific.as_ref().is_some_and(is_wanted)
            && request.arch.variant == Variant::Plain
            && request.form != Form::Virtual;
        Some(Request { arch: specific.filter(|_| is_open).unwrap_or(request.arch), ..request })
    }
}

impl Supported {
    /// The entry that serves `request`: one of the same capability, or else the highest that is
    /// meant for later GPUs too, as `100f` and `80-virtual` are.
    pub(crate) fn adapt(&self, request: Request) -> Option<Request> {
        let wanted = request.arch.capability;
        let entries = match self {
            Self::Any => return Some(request),
            Self::Range(range) => return range.contains(&wanted).then_some(request),
            Self::List(list) => requests(list),
        };
        if entries.is_empty() {
            return Some(request);
        }
        let reaches = |entry: &&Request| match (entry.form, entry.arch.variant) {
            (Form::Virtual | Form::Both, _) => Image::Ptx(entry.arch).fit(wanted).is_some(),
            (_, Variant::Family) => Image::Machine(entry.arch).fit(wanted).is_some(),
            _ => entry.arch.capability == wanted,
        };
        let entry = entries
            .iter()
            .filter(reaches)
            .max_by_key(|entry| (entry.arch == request.arch, entry.arch))?;
        // A plain entry permits the capability, in whichever variant was asked for.
        let permits = entry.arch == wanted.into();
        Some(Request {
            arch: if permits { request.arch } else { entry.arch },
            form: if entry.form == Form::Usual { request.form } else { entry.form },
        })
    }

    /// Whether a `when.arch` test holds for `arch`. `90` covers `90a`, but not the reverse.
    pub fn includes(&self, arch: Arch) -> bool {
        match self {
            Self::Any => true,
            Self::Range(range) => range.contains(&arch.capability),
            Self::List(entries) => {
                requests(entries).iter().any(|e| e.arch == arch || e.arch == arch.capability.into())
            }
        }
    }
}

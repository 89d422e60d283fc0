//! NVIDIA GPU architectures: how they are spelled, and what runs where.

use std::fmt;
use std::str::FromStr;

use crate::sys::error::{Error, Result};
use crate::sys::text::{serde_as_text, words};

/// An NVIDIA GPU's compute capability, such as 8.6.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Capability(u16);

impl Capability {
    /// The number before the dot.
    pub fn major(self) -> u16 {
        self.0 / 10
    }

    /// Jetson and DRIVE parts share machine code with no other GPU.
    fn is_embedded(self) -> bool {
        matches!(self.0, 53 | 62 | 72 | 87 | 88 | 101 | 110)
    }

    fn is_binary_compatible_with(self, gpu: Self) -> bool {
        let same_line = self.major() == gpu.major() && !self.is_embedded() && !gpu.is_embedded();
        self == gpu || (same_line && self < gpu)
    }
}

impl FromStr for Capability {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let digits = match text.split_once('.') {
            Some((major, minor)) if minor.len() == 1 => format!("{major}{minor}"),
            _ => text.to_owned(),
        };
        match digits.parse() {
            Ok(number @ 20..=999) if !digits.starts_with(['+', '0']) => Ok(Self(number)),
            _ => Err(not_an_architecture(text)),
        }
    }
}

impl fmt::Display for Capability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

fn not_an_architecture(text: &str) -> Error {
    Error::new(format!("{text:?} is not a GPU architecture"))
        .help("write it as in 90, 9.0, sm_90, 90a, 100f, 80-real, 90-virtual or 8.6+PTX")
}

words! {
    /// Which instructions an architecture may use, and so where it runs.
    #[non_exhaustive]
    pub enum Variant {
        /// Those that later GPUs keep.
        Plain = "",
        /// Those of one family, from this member upward.
        Family = "f",
        /// Those of this one capability.
        Specific = "a",
    }
}

/// What nvcc compiles for, such as `90` or `90a`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Arch {
    /// The lowest GPU that runs it.
    pub capability: Capability,
    /// Its suffix.
    pub variant: Variant,
}

impl Arch {
    /// `None` where NVIDIA defines no such variant.
    pub fn new(capability: Capability, variant: Variant) -> Option<Self> {
        let first_major = match variant {
            Variant::Plain => 0,
            Variant::Specific => 9,
            Variant::Family => 10,
        };
        (capability.major() >= first_major).then_some(Self { capability, variant })
    }
}

impl From<Capability> for Arch {
    fn from(capability: Capability) -> Self {
        Self { capability, variant: Variant::Plain }
    }
}

impl FromStr for Arch {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let number = text.strip_suffix(['a', 'f']).unwrap_or(text);
        Self::new(number.parse()?, text[number.len()..].parse()?).ok_or_else(|| {
            Error::new(format!("there is no architecture {text}"))
                .help("the suffix `a` exists from 90 on, and `f` from 100 on")
        })
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.capability, self.variant)
    }
}

words! {
    /// How well some code suits a GPU, best first.
    #[non_exhaustive]
    pub enum Fit {
        /// Machine code made for it.
        Native = "native",
        /// Machine code made for an earlier member of its line.
        Compatible = "compatible",
        /// PTX, which the driver compiles when the program starts.
        Ptx = "ptx",
    }
}

/// One piece of compiled device code, spelled `sm_90` or `compute_90`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Image {
    /// Machine code.
    Machine(Arch),
    /// PTX.
    Ptx(Arch),
}

impl Image {
    /// The architecture that it is compiled for.
    pub fn arch(self) -> Arch {
        let (Self::Machine(arch) | Self::Ptx(arch)) = self;
        arch
    }

    /// How it runs on `gpu`, if at all.
    pub fn fit(self, gpu: Capability) -> Option<Fit> {
        let Arch { capability, variant } = self.arch();
        let runs = match (self, variant) {
            (_, Variant::Specific) => capability == gpu,
            (Self::Ptx(_), Variant::Plain) => capability <= gpu,
            _ => capability.is_binary_compatible_with(gpu),
        };
        runs.then_some(match self {
            Self::Machine(_) if capability == gpu => Fit::Native,
            Self::Machine(_) => Fit::Compatible,
            Self::Ptx(_) => Fit::Ptx,
        })
    }
}

impl FromStr for Image {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let Request { arch, form } = text.parse()?;
        Ok(if form == Form::Virtual { Self::Ptx(arch) } else { Self::Machine(arch) })
    }
}

impl fmt::Display for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Machine(arch) => write!(f, "sm_{arch}"),
            Self::Ptx(arch) => write!(f, "compute_{arch}"),
        }
    }
}

words! {
    /// Which images a request asks for.
    pub enum Form {
        /// Machine code, and PTX if it is the highest plain architecture.
        Usual = "",
        Real = "-real",
        Virtual = "-virtual",
        Both = "+ptx",
    }
}

/// One entry of an architecture list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Request {
    pub arch: Arch,
    pub form: Form,
}

impl From<Capability> for Request {
    fn from(capability: Capability) -> Self {
        Self { arch: capability.into(), form: Form::Usual }
    }
}

impl FromStr for Request {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let lower = text.to_ascii_lowercase();
        if let Some(arch) = lower.strip_prefix("compute_") {
            return Ok(Self { arch: arch.parse()?, form: Form::Virtual });
        }
        let name = lower.strip_prefix("sm_").unwrap_or(&lower);
        let (arch, form) = name.split_at(name.find(['-', '+']).unwrap_or(name.len()));
        let form = form.parse().map_err(|_| not_an_architecture(text))?;
        Ok(Self { arch: arch.parse()?, form })
    }
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.arch, self.form)
    }
}

serde_as_text!(Capability, Image, Fit);

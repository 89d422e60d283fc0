//! The rows of the benchmark.

use super::contender::Contender::{self, *};
use super::workload::Edit;

pub struct Case {
    pub name: &'static str,
    pub title: &'static str,
    pub cores: usize,
    pub archs: &'static [&'static str],
    pub scenario: Scenario,
    pub contenders: &'static [Contender],
}

#[derive(Clone, Copy)]
pub enum Scenario {
    /// Every unit, with nothing cached.
    Cold,
    /// The heavy unit alone, after an edit.
    HeavyUnit(Edit),
    /// Every unit, after the cold build and then this change.
    Rebuild(Change),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Change {
    Comment,
    CargoClean,
    OtherProfile,
    OtherCheckout,
}

const HOPPER: &[&str] = &["90a"];

/// cudaforge as shipped would use one of two cores, which cannot beat itself on both.
const ON_TWO_CORES: &[Contender] = &[Opsmith, CudaforgeAllCores, Cc, Ccache, Sccache];

pub const COLD: Case = Case {
    name: "cold",
    title: "cold",
    cores: 16,
    archs: HOPPER,
    scenario: Scenario::Cold,
    contenders: &[Opsmith, Cudaforge, CudaforgeAllCores, Cc, Ccache, Sccache],
};

const CARGO_CLEAN: Case = Case {
    name: "clean",
    title: "after `cargo clean`",
    scenario: Scenario::Rebuild(Change::CargoClean),
    contenders: &[Opsmith, Ccache, Sccache],
    ..COLD
};

pub const ALL: &[Case] = &[
    COLD,
    Case {
        name: "kernel",
        title: "one heavy kernel edited",
        scenario: Scenario::HeavyUnit(Edit::Kernel),
        contenders: &[Opsmith, OpsmithSplit, Nvcc],
        ..COLD
    },
    Case {
        name: "kernel-3-archs",
        title: "the same, for three architectures",
        archs: &["80", "89", "90a"],
        scenario: Scenario::HeavyUnit(Edit::Kernel),
        contenders: &[Opsmith, Nvcc, NvccThreads],
        ..COLD
    },
    Case {
        name: "host",
        title: "host code edited in a heavy unit",
        cores: 2,
        scenario: Scenario::HeavyUnit(Edit::HostCode),
        contenders: ON_TWO_CORES,
        ..COLD
    },
    Case {
        name: "comment",
        title: "a comment reworded for every unit",
        scenario: Scenario::Rebuild(Change::Comment),
        contenders: &[Opsmith, Cudaforge, Ccache, Sccache],
        ..COLD
    },
    CARGO_CLEAN,
    Case {
        name: "profile",
        title: "in another profile",
        scenario: Scenario::Rebuild(Change::OtherProfile),
        ..CARGO_CLEAN
    },
    Case {
        name: "checkout",
        title: "in another checkout",
        scenario: Scenario::Rebuild(Change::OtherCheckout),
        ..CARGO_CLEAN
    },
    Case { name: "cold-2-cores", cores: 2, contenders: ON_TWO_CORES, ..COLD },
];

mod generated {
    include!(concat!(env!("OUT_DIR"), "/operators.rs"));
}

pub use generated::backend::*;

//! `opencl.*`: how an OpenCL program is put together and checked.

use crate::plan::key::{Kind, keys};
use crate::plan::{Operator, SourcePath};
use crate::sys::error::Result;

keys! { pub KEYS:
    /// How an OpenCL program is put together and checked.
    OPENCL = "opencl": Kind::Table(&[OPENCL_KEYS]);
}

keys! { OPENCL_KEYS:
    /// The OpenCL C standard.
    STD = "std": Kind::Word(&["CL1.1", "CL1.2", "CL2.0", "CL3.0"]), default: "CL1.2",
        flag: "-cl-std={}";
    /// Further build options.
    FLAGS = "flags": Kind::Flags;
    /// The text of each header that exists only in memory, by name.
    HEADERS = "headers": Kind::Named(&Kind::Custom(r#"{"type": "string"}"#));
    /// Check the program at build time, if there is a compiler.
    CHECK = "check": Kind::Switch, default: "true";
}

pub struct OpenclPolicy {
    /// The build options that keys declare, followed by `opencl.flags`.
    pub options: Vec<String>,
    /// The name and text of each header that exists only in memory.
    pub headers: Vec<(SourcePath, String)>,
    pub check: bool,
}

impl OpenclPolicy {
    pub fn of(operator: &Operator) -> Result<Self> {
        let opencl = operator.values().table(OPENCL);
        let mut headers = Vec::new();
        for (name, node) in opencl.named(HEADERS) {
            let text = node.string().map_err(|error| {
                error.help("quote the header's name, as in `opencl.headers.\"config.h\" = \"…\"`")
            })?;
            headers.push((name.parse().map_err(|error| node.locate(error))?, text));
        }
        let mut options = opencl.arguments(OPENCL_KEYS);
        options.append(&mut opencl.flags(FLAGS).0);
        Ok(Self { options, headers, check: opencl.is_on(CHECK) })
    }
}

//! Asks libclang what is wrong with a header. bindgen would print it, even where it is then mended.

use std::ffi::{CStr, CString};
use std::fmt;
use std::path::PathBuf;
use std::ptr::null_mut;

use clang_sys::*;

/// One error. Inside a macro, its place is where the macro is used.
#[derive(PartialEq)]
pub struct Complaint {
    pub file: PathBuf,
    pub line: u32,
    pub offset: usize,
    pub message: String,
}

/// The errors of the parse that `args` describe. libclang must be loaded.
pub fn diagnose(args: &[String]) -> Vec<Complaint> {
    let args: Vec<_> = args.iter().flat_map(|arg| CString::new(arg.as_str())).collect();
    let pointers: Vec<_> = args.iter().map(|arg| arg.as_ptr()).collect();
    let mut complaints = Vec::new();
    // SAFETY: `args` outlives the parse, and each object is used only until it is disposed of.
    unsafe {
        let (index, count) = (clang_createIndex(0, 0), pointers.len() as _);
        let unit = clang_parseTranslationUnit(
            index,
            null_mut(),
            pointers.as_ptr(),
            count,
            null_mut(),
            0,
            0,
        );
        // Without a unit, bindgen's own parse fails too and says why.
        if !unit.is_null() {
            for number in 0..clang_getNumDiagnostics(unit) {
                let diagnostic = clang_getDiagnostic(unit, number);
                if clang_getDiagnosticSeverity(diagnostic) >= CXDiagnostic_Error {
                    let (mut file, mut line, mut offset) = (null_mut(), 0, 0);
                    let place = clang_getDiagnosticLocation(diagnostic);
                    clang_getExpansionLocation(
                        place,
                        &mut file,
                        &mut line,
                        null_mut(),
                        &mut offset,
                    );
                    complaints.push(Complaint {
                        file: take(clang_getFileName(file)).into(),
                        line,
                        offset: offset as usize,
                        message: take(clang_getDiagnosticSpelling(diagnostic)),
                    });
                }
                clang_disposeDiagnostic(diagnostic);
            }
            clang_disposeTranslationUnit(unit);
        }
        clang_disposeIndex(index);
    }
    complaints
}

/// # Safety
///
/// `string` must come from libclang, and not be used again.
unsafe fn take(string: CXString) -> String {
    // SAFETY: the text is null or ends in a zero, and is copied before it is freed.
    unsafe {
        let text = Some(clang_getCString(string))
            .filter(|text| !text.is_null())
            .map(|text| CStr::from_ptr(text));
        let text = text.unwrap_or_default().to_string_lossy().into_owned();
        clang_disposeString(string);
        text
    }
}

impl fmt::Display for Complaint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}: error: {}", self.file.display(), self.line, self.message)
    }
}

//! The include scan, the dry run and the dependency list, on the forms that trip such parsers.

use crate::backend::cuda::dry_run::DryRun;
use crate::engine::depfile;
use crate::lock::scan::{Directive, scan};

fn includes(source: impl AsRef<[u8]>) -> Vec<String> {
    scan(source.as_ref())
        .directives
        .iter()
        .flat_map(Directive::includes)
        .map(|include| include.name)
        .collect()
}

#[test]
fn includes_are_found_in_every_form() {
    let sources = [
        "#include \"a.h\"",
        "\u{feff}#include <a.h>\r\n",
        " \t# \t include\"a.h\" // \"b.h\"",
        "/* first\nsecond */ # /* c */ include /* d */ <a.h> /* e\n#include <b.h> */",
        "#inc\\\nlude \\ \n\"a.h\"",
        "#if 0\nit's dead\n#else\n#include_next <a.h>\n#endif",
        "#if defined(X) && __has_include ( \"a.h\" )",
        "int n = 1'000; /*\n#include <b.h>\n*/\n#include <a.h>",
        "char c = '\"'; auto s = \"/*\\\"\";\n#include <a.h>",
        "auto s = R\"x(\n#include <b.h>\n)\" /* )x\";\n#include <a.h>",
        "// continued \\\n#include <b.h>\n#include <a.h>\nint x; #include <c.h>\n#include MACRO",
    ];
    for source in sources {
        assert_eq!(includes(source), ["a.h"], "{source}");
    }
    assert_eq!(includes(b"// caf\xe9\n#include <a.h>"), ["a.h"]);
}

#[test]
fn a_dry_run_is_split_as_a_shell_would_or_not_at_all() {
    let run = DryRun::parse(
        "nvcc warning : old\n#$ CICC_PATH=/my cuda/bin\n#$ \"$CICC_PATH/cicc\" -D \"X=\\\"a \\$b\\\"\" \"-I/a b\"\n\
         #$ gcc \"$HOME\"\n#$ gcc `id`\n#$ gcc > file\n#$ \"$UNSET/cicc\"\n#$ gcc \"open\n",
    );
    assert_eq!(run.commands, [["/my cuda/bin/cicc", "-D", "X=\"a $b\"", "-I/a b"]]);
    assert_eq!((run.not_understood.len(), run.messages.as_str()), (5, "nvcc warning : old\n"));
    assert_eq!(run.folders(&["-I"]), [std::path::Path::new("/a b")]);
}

#[test]
fn dependency_lists_of_each_compiler_are_read() {
    assert_eq!(
        depfile::parse("a.o: a.cu my\\ dir/b$$\\#.h \\\n /usr/c.h\nb.h:\n"),
        ["a.cu", "my dir/b$#.h", "/usr/c.h"]
    );
    assert_eq!(
        depfile::parse("C:\\o\\a.obj : a.cu \\\r\n    C:\\sdk\\b.h\r\n"),
        ["a.cu", "C:\\sdk\\b.h"]
    );
    assert_eq!(
        depfile::parse(r#"{"Data": {"Source": "a.c", "Includes": ["c:\\b.h"]}}"#),
        ["c:\\b.h", "a.c"]
    );
}

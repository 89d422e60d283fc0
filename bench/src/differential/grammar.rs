//! The statements and expressions of generated programs. `$name` stands for the rule of that name.
//!
//! Device code is never run, so it only has to compile. It can use the type `T`, the variables `acc`,
//! `i` and `n`, and the macros of the headers. Host code is run, so it must have a defined result.

use super::choices::{Chooser, NUMBER};

/// From this depth on only leaves are chosen, which keeps a program small.
const DEPTH: usize = 3;

struct Rule {
    name: &'static str,
    leaves: &'static [&'static str],
    /// The productions that can lead back to this rule.
    branches: &'static [&'static str],
}

const fn flat(name: &'static str, leaves: &'static [&'static str]) -> Rule {
    Rule { name, leaves, branches: &[] }
}

const RULES: &[Rule] = &[
    flat("type", &["int", "unsigned", "long long", "short", "float", "double", "double"]),
    flat("storage", &["", "static"]),
    flat("inlining", &["", "__noinline__", "__noinline__", "__forceinline__"]),
    flat("bounds", &["", "", "__launch_bounds__(128)", "__launch_bounds__(1024, 1)"]),
    flat("unroll", &["", "#pragma unroll", "#pragma unroll 1", "#pragma unroll 4"]),
    flat("operator", &["+", "-", "*", "/"]),
    flat("bound", &["==", "==", "<", ">="]),
    flat("comparison", &["==", "!=", "<", ">="]),
    flat(
        "comment",
        &["", "// Revision $number.", "/* Revision\n   $number, déjà vu. */", "#line $number"],
    ),
    flat(
        "constant",
        &[
            "$number",
            "$number",
            "$number",
            "FROM_FILES",
            "FROM_FLAGS",
            "__LINE__",
            "__COUNTER__",
            "sizeof(__FILE__)",
        ],
    ),
    flat(
        "condition",
        &[
            "n $comparison $number",
            "i $comparison $number",
            "acc $comparison T($constant)",
            "n % $number",
            "__builtin_expect(i < n, 1)",
        ],
    ),
    flat(
        "assumption",
        &[
            "",
            "if (!(n $bound $number)) __builtin_unreachable();",
            "if (!(i $bound $number)) __builtin_unreachable();",
            "if (n % $number) __builtin_unreachable();",
            "__builtin_assume(n $bound $number);",
            "out = (T*)__builtin_assume_aligned(out, 16);",
        ],
    ),
    flat(
        "directive",
        &[
            "#ifdef __CUDA_ARCH__",
            "#if __CUDA_ARCH__ >= 800",
            "#if __CUDA_ARCH__ < 900",
            "#if FROM_FILES % 2",
            "#if FROM_FLAGS % 2",
            "#ifndef __CUDACC_DEBUG__",
            "#ifndef NDEBUG",
        ],
    ),
    Rule {
        name: "value",
        leaves: &["acc", "T(n)", "T(i)", "T($constant)", "T($number.5)", "table[i & 3]", "total"],
        branches: &[
            "T($value $operator $value)",
            "T($value $operator $value)",
            "T(($type)($value) $operator ($type)($value))",
            "T(acc / $value)",
            "T($condition ? $value : $value)",
            "T(int($value) % (n | $number))",
            "T(__popc(unsigned($value) >> (n & 7)))",
            "T(sqrtf(float($value)))",
            "T(__expf(float($value)))",
            "T(fma(double($value), double(acc), $number.0))",
            "T(min(int($value), $number))",
            "Scale<$number>::of($value)",
        ],
    },
    Rule {
        name: "statement",
        leaves: &[
            "acc = $value;",
            "acc $operator= $value;",
            "acc $operator= $value;",
            "out[i + $number] = $value;",
            "acc = helper($value, n);",
            "acc += __ldg(out + n + $number);",
            "total = $value;",
            "$assumption",
            "atomicAdd((int*)out, int($value));",
            "acc = T(__shfl_xor_sync(~0u, float($value), 1));",
            "{ __shared__ T tile[$number]; tile[i] = $value; __syncthreads(); acc += tile[n]; }",
            "{ extern __shared__ int pool[]; pool[i] = int($value); }",
            "{ T local[$number] = {}; local[i] = $value; acc += local[n]; }",
            "{ static int calls = $number; i += calls++; }",
            "{ auto step = [&](T x) { return T(x $operator $value); }; acc = step(step(acc)); }",
            "{ T (*volatile call)(T, int) = helper; acc = call(acc, $number); }",
            "asm volatile(\"xor.b32 %0, %0, $number;\" : \"+r\"(i));",
            "asm(\"mad.lo.s32 %0, %1, %2, %0;\" : \"+r\"(i) : \"r\"(n), \"n\"($number));",
            "printf(\"%s:%d $number %f\\n\", __FILE__, __LINE__, double($value));",
            "assert($condition);",
            "if ($condition) __trap();",
            "if ($condition) return;",
            "{ T unused = $value; }",
            "#ifdef __CUDACC_RDC__\ni += across_units(n + $number);\n#endif",
            "#ifdef __CUDACC_RELAXED_CONSTEXPR__\ni += on_host(n);\n#endif",
        ],
        branches: &[
            "if ($condition) {\n$statement\n}",
            "if ($condition) {\n$statement\n} else {\n$statement\n}",
            "$unroll\nfor (int u = 0; u < 3; ++u, i += $number) {\n$statement\n}",
            "while (acc < out[i++]) {\n$statement\n}",
            "switch (n) {\ncase 1: {\n$statement\n} break;\ncase $number: {\n$statement\n}\n}",
            "$directive\n$statement\n#endif",
            "$directive\n$statement\n#else\n$statement\n#endif",
            "#ifdef __CUDA_ARCH__\n$statement\n#endif",
        ],
    },
    Rule {
        name: "host_value",
        leaves: &["acc", "(unsigned)n", "(unsigned)$constant", "(unsigned)$constant"],
        branches: &[
            "($host_value + $host_value)",
            "($host_value * $host_value)",
            "($host_value / ($host_value | 1))",
        ],
    },
    Rule {
        name: "host_statement",
        leaves: &[
            "acc += $host_value;",
            "acc ^= $host_value;",
            "{ static unsigned calls = $number; acc += calls++; }",
            "printf(\"%a\\n\", $host_value / $number.0);",
            "printf(\"%s:%d in %s\\n\", __FILE__, __LINE__, __func__);",
            "puts(header_name());",
            "puts(__DATE__);",
            "puts(__VERSION__);",
            "puts(TEXT(__cplusplus __OPTIMIZE__ __PIC__ NDEBUG));",
            "puts(TEXT(__CUDA_ARCH_LIST__ CUDA_API_PER_THREAD_DEFAULT_STREAM));",
            "puts(TEXT(MESSAGE));",
            "acc += (char)(200 + n) < 0;",
            "#ifdef __cplusplus\ntry { throw $host_value; } catch (unsigned thrown) { acc += thrown; }\n#endif",
            "#ifdef __cplusplus\nacc += [=] { return $host_value; }() + at_start;\n#endif",
        ],
        branches: &[
            "if ($host_value % 2) {\n$host_statement\n}",
            "for (int u = 0; u < n; ++u) {\n$host_statement\n}",
            "$directive\n$host_statement\n#else\n$host_statement\n#endif",
        ],
    },
];

/// Replaces each `$name` in `template` with a random production of that rule.
pub fn expand(template: &str, chooser: &Chooser) -> String {
    expand_at(0, "unit", template, chooser)
}

/// `template` is a production of the rule `parent`.
fn expand_at(depth: usize, parent: &str, template: &str, chooser: &Chooser) -> String {
    let mut pieces = template.split('$');
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for (index, piece) in pieces.enumerate() {
        let end = piece.find(|c: char| !c.is_ascii_lowercase() && c != '_');
        let (name, rest) = piece.split_at(end.unwrap_or(piece.len()));
        let chooser = chooser.at(index);
        text += &match name {
            "number" => chooser.number(&format!("{NUMBER}_in_{parent}")).to_string(),
            _ => produce(depth, name, &chooser),
        };
        text += rest;
    }
    text
}

fn produce(depth: usize, name: &str, chooser: &Chooser) -> String {
    let rule = RULES.iter().find(|rule| rule.name == name).expect("the grammar has each rule");
    let branches = if depth < DEPTH { rule.branches } else { &[] };
    expand_at(depth + 1, name, chooser.pick(rule.name, &[rule.leaves, branches].concat()), chooser)
}

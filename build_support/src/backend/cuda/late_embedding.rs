//! Lets the host compiler run beside ptxas, by handing the device code to the assembler instead.
//!
//! nvcc wraps the fatbin in a top-level `asm` of `.quad` lines, megabytes of them. GCC copies such
//! an `asm` into its output unread, and then starts the assembler. So an `.incbin` of the same bytes
//! gives the same object, and only the assembler has to wait for the fatbin.
//!
//! That argument holds only for a compiler that works in those two steps, so the compiler is asked
//! what it would run. The assembler is then started directly, where no compiler cache can mistake
//! an unchanged `.incbin` line for unchanged data. Any other compiler gets nvcc's own file.

use super::stages::{FATBINARY, HOST, attached, position, value_of};
use crate::engine::toolchain::driver_commands;
use crate::engine::unit::{Recipe, Reuse, Step, Unit};
use crate::sys::env::Env;
use crate::sys::files;
use crate::sys::process::{self, Invocation, PATIENCE};

/// Leaves `recipe` as it is unless the argument above holds.
pub fn apply(recipe: &mut Recipe, unit: &Unit, env: &Env) -> Option<()> {
    let (host, fatbinary) = (position(recipe, HOST)?, position(recipe, FATBINARY)?);
    let [data, assembly] = ["device.fatbin", "host.s"].map(|name| format!("{}/{name}", unit.dir));
    let (compile, pack) = (&recipe.steps[host], &recipe.steps[fatbinary]);
    let object = value_of(&compile.invocation.args, "-o")?.to_owned();
    let wrapper = attached(&pack.invocation.args, "--embedded-fatbin=")?.to_owned();
    let assemble = Step {
        stage: "assemble",
        invocation: assembler(compile, unit, env)?.args([&assembly]),
        inputs: vec![assembly.clone(), data.clone()],
        reuse: Reuse::Never,
        guess: pack.guess,
        ..compile.clone()
    };
    let text = wrapper_around(&data, &pack.invocation, &wrapper, unit, env)?;
    recipe.given.push((wrapper, text.into_bytes()));

    let pack = &mut recipe.steps[fatbinary];
    let args = &mut pack.invocation.args;
    args.retain(|arg| !arg.starts_with("--create=") && !arg.starts_with("--embedded-fatbin="));
    args.push(format!("--create={data}"));
    pack.outputs = vec![data];

    let compile = &mut recipe.steps[host];
    for arg in &mut compile.invocation.args {
        if *arg == "-c" {
            *arg = "-S".into();
        } else if *arg == object {
            arg.clone_from(&assembly);
        }
    }
    compile.outputs = vec![assembly];
    recipe.steps.push(assemble);
    Some(())
}

/// The assembler's command, without its input, if `compile` comes to GCC's compiler proper and then that.
fn assembler(compile: &Step, unit: &Unit, env: &Env) -> Option<Invocation> {
    let mut question = compile.invocation.clone().args(["-###", "-pipe"]);
    // The source is not written yet.
    for arg in question.args.iter_mut().filter(|arg| compile.inputs.contains(arg)) {
        *arg = "/dev/null".into();
    }
    let answer = process::ask(unit.sandbox.command(&question, env), PATIENCE).ok()?;
    let [compiler, assembler] = &driver_commands(&answer)[..] else { return None };
    // With link-time optimisation the `asm` is assembled by the linker, when the data is gone.
    let is_deferred = compiler.iter().any(|arg| arg.starts_with("-flto"));
    if !compiler[0].ends_with("/cc1plus") || is_deferred {
        return None;
    }
    let program = env.which_helper(&assembler[0]).filter(|it| unit.toolchain.tools.contains(it))?;
    Some(Invocation { program, args: assembler[1..].to_vec(), ..compile.invocation.clone() })
}

/// This toolkit's own wrapper around an empty fatbin, with the file `data` for contents.
fn wrapper_around(
    data: &str,
    fatbinary: &Invocation,
    wrapper: &str,
    unit: &Unit,
    env: &Env,
) -> Option<String> {
    let mut empty = fatbinary.clone();
    empty.args.retain(|arg| !arg.starts_with("--image") && !arg.starts_with("--create="));
    process::ask(unit.sandbox.command(&empty, env), PATIENCE).ok()?;
    let text = files::read_text(&unit.sandbox.dir.join(wrapper)).ok()?;
    let mut quads = text.lines().filter(|line| line.starts_with("\".quad "));
    let contents = quads.next().filter(|_| quads.next().is_none())?;
    Some(text.replace(contents, &format!(r#"".incbin \"{data}\"\n.balign 8\n""#)))
}

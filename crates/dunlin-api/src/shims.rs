//! Writes the Rust side of the C interface: constants, a shim for each function, and the exported names.
//!
//! A shim converts each argument to the type that the body asks for, by `FromC`. A written scalar is not passed: the
//! body returns it, and the shim stores it by `ToC`. A scalar that is read and written is passed as `&mut`.

use crate::checks::checked_shim;
use crate::{Abi, Argument, Direction, Form, Function, families, functions};

/// A module for each ABI with its constants, and for each family its names and `(value, canonical value)`s. The canonical
/// value is the standard ABI's, where it has one.
pub fn rust_constants() -> String {
    let mut text = String::new();
    for abi in Abi::ALL {
        text += &format!("pub mod {} {{\n", abi.name());
        for family in families() {
            let (mut pairs, mut names) = (Vec::new(), Vec::new());
            for constant in &family.constants {
                let Some(value) = constant.value(abi) else { continue };
                // Datatypes are reached through the lists, and some of their names start with a digit.
                if family.name != "datatype" {
                    text += &format!("pub const {}: i32 = {value};\n", constant.name);
                }
                pairs.push((value, constant.value(Abi::Standard).unwrap_or(value)));
                names.push(format!("MPI_{}", constant.name));
            }
            let family = family.name.to_uppercase();
            text += &format!("pub const {family}_FAMILY: &[(i32, i32)] = &{pairs:?};\n");
            text += &format!("pub const {family}_NAMES: &[&str] = &{names:?};\n");
        }
        text += "}\n";
    }
    text
}

/// A function for each entry point, generic over the ABI.
pub fn rust_shims() -> String {
    let shim = |function: &Function| {
        let (name, signature) = (&function.name, signature(function, "A::Handle"));
        // The two exported names jump to one copy.
        let define = |name: &str, body: String| {
            format!("#[inline(never)]\npub unsafe extern \"C-unwind\" fn {name}<A: Abi>{signature} {{\n{body}\n}}\n")
        };
        let has_short_way = match function.form {
            Form::Blocking => function.has("+quick") || function.has("+short"),
            Form::Nonblocking => function.has("+quick"),
            Form::Persistent => false,
        };
        if !has_short_way {
            return define(name, shim_body(function, body_call(function, "api")));
        }
        let (quick, arguments) = (body_call(function, "api::quick"), names(function));
        let outcome = format!("match {quick} {{ Some(it) => it, None => return {name}_general::<A>({arguments}) }}");
        define(name, shim_body(function, outcome))
            + &define(&format!("{name}_general"), shim_body(function, body_call(function, "api")))
    };
    functions().iter().map(shim).chain(functions().iter().filter_map(checked_shim)).collect()
}

/// The macro `export_<abi>_functions`, which defines the `MPI_` and `PMPI_` symbols.
pub fn rust_exports(abi: Abi) -> String {
    let handle = match abi {
        Abi::Mpich => "i32",
        Abi::Standard => "usize",
    };
    let mut text =
        format!("#[doc(hidden)]\n#[macro_export]\nmacro_rules! export_{}_functions {{ () => {{\n", abi.name());
    for function in functions().iter().filter(|function| function.is_in(abi)) {
        let (name, signature) = (&function.name, signature(function, handle));
        let (arguments, shim) = (names(function), format!("$crate::shims::{name}::<$crate::{abi:?}>"));
        let checked = checked_shim(function).map_or(shim.clone(), |_| shim.replace("shims::", "shims::checked_"));
        // A binding such as mpi4py may choose the large form, which the program's author never wrote.
        let shown = if function.large { name.trim_end_matches("_c") } else { name };
        for prefix in ["MPI_", "PMPI_"] {
            text += &match function.result {
                None => {
                    format!(
                        "$crate::entry_point!({prefix}{name} as \"MPI_{shown}\" {signature} = {shim}, {checked});\n"
                    )
                }
                // Clocks and conversions never communicate, so they bypass the hook.
                Some(_) => format!(
                    "#[unsafe(no_mangle)] pub unsafe extern \"C-unwind\" fn {prefix}{name}{signature} \
                     {{ unsafe {{ {shim}({arguments}) }} }}\n"
                ),
            };
        }
    }
    text + "} }\n"
}

fn list(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}

pub(crate) fn names(function: &Function) -> String {
    list(function.arguments.iter().map(|argument| argument.name.to_owned()))
}

pub(crate) fn signature(function: &Function, handle: &'static str) -> String {
    let parameter = |argument: &Argument| {
        let pointer = if is_view(argument) || argument.direction != Direction::In { "*mut " } else { "" };
        format!("{}: {pointer}{}", argument.name, argument.kind.rust_type(function.large, handle))
    };
    let result = function.result.map_or("i32", |kind| kind.rust_type(false, handle));
    format!("({}) -> {result}", list(function.arguments.iter().map(parameter)))
}

/// The body gets the argument's address, and reads or writes through it.
fn is_view(argument: &Argument) -> bool {
    let may_be_absent = argument.optional && argument.direction == Direction::InOut;
    argument.array || argument.kind.by_address || argument.kind.name == "ranges" || may_be_absent
}

fn scalars(function: &Function, direction: Direction) -> impl Iterator<Item = &Argument> {
    function.arguments.iter().filter(move |argument| argument.direction == direction && !is_view(argument))
}

pub(crate) fn converted(value: &str, name: &str) -> String {
    format!("FromC::from_c({value}, A::DIALECT, \"{name}\")")
}

/// The call, and the object whose handler hears of its errors: the first that it is given.
fn site(function: &Function) -> String {
    let owners = [("comm", "Comm"), ("win", "Win"), ("file", "File"), ("session", "Session")];
    let given = function.arguments.iter().filter(|argument| argument.direction != Direction::Out);
    let owner = given.filter_map(|a| Some((a, owners.iter().find(|row| row.0 == a.kind.name)?.1))).next();
    let errhandler = function.arguments.iter().find(|a| a.kind.name == "errhandler" && a.direction == Direction::In);
    let owner = owner.or(errhandler.map(|argument| (argument, "Errhandler")));
    let is_about_files = function.chapter == "Files";
    let owner = match owner.filter(|(_, handle)| !is_about_files || *handle == "File") {
        Some((Argument { name, direction: Direction::In, .. }, handle)) => {
            format!("Owner::{handle}({})", converted(name, name))
        }
        Some((Argument { name, .. }, handle)) => {
            let value = converted(&format!("*{name}"), name);
            format!("Owner::{handle}(if {name}.is_null() {{ Handle::NULL }} else {{ {value} }})")
        }
        None if is_about_files => "Owner::File(Handle::NULL)".to_owned(),
        None => "Owner::Comm(Handle::NULL)".to_owned(),
    };
    format!("A::DIALECT, \"MPI_{}\", {owner}", function.name)
}

fn body_call(function: &Function, module: &str) -> String {
    let mut arguments = Vec::new();
    let mut given: Vec<_> = function.arguments.iter().filter(|a| a.direction != Direction::Out || is_view(a)).collect();
    if function.has("+abi") {
        arguments.push("A::DIALECT".to_owned());
    }
    if function.has("+width") {
        arguments.push(format!("Width::{}", if function.large { "Large" } else { "Int" }));
    }
    // All forms of a collective share a body.
    let body = if function.is_collective() {
        arguments.push(match function.form {
            Form::Persistent => format!("Form::Persistent({})", converted(given.remove(given.len() - 1).name, "info")),
            form => format!("Form::{form:?}"),
        });
        function.base
    } else if function.large {
        function.name.trim_end_matches("_c")
    } else {
        &function.name
    };
    arguments.extend(given.iter().map(|argument| match argument.direction {
        Direction::InOut if !is_view(argument) => format!("&mut new_{}", argument.name),
        _ => converted(argument.name, argument.name),
    }));
    format!("{module}::{}({})", body.to_lowercase(), arguments.join(", "))
}

/// `call` is the expression that does the work.
fn shim_body(function: &Function, call: String) -> String {
    let site = site(function);
    // The tool interface has codes of its own, and no error handlers.
    let is_tool = function.chapter == "Tools";
    if function.result.is_some() {
        return format!("{call}.to_c(A::DIALECT)");
    }
    let mut text = String::new();
    let (outputs, updated) = (|| scalars(function, Direction::Out), || scalars(function, Direction::InOut));
    for Argument { name, .. } in updated().chain(outputs()).filter(|argument| !argument.optional) {
        let refusal = match is_tool {
            true => "api::ToolError::INVALID.to_c(A::DIALECT)".to_owned(),
            false => format!("null_argument({site}, \"{name}\")"),
        };
        text += &format!("if {name}.is_null() {{ return {refusal}; }}\n");
    }
    text.extend(
        updated().map(|a| format!("let mut new_{} = {};\n", a.name, converted(&format!("*{}", a.name), a.name))),
    );
    text += &format!("let outcome = {call};\n");
    // A failed wait still frees its request. A cancel must not store, since another thread may be waiting on it.
    let updated = || updated().filter(|_| function.name != "Cancel");
    text.extend(updated().map(|Argument { name, .. }| format!("*{name} = new_{name}.to_c(A::DIALECT);\n")));
    let pattern = match function.form {
        Form::Blocking if function.is_collective() => "_".to_owned(),
        _ => list(outputs().map(|argument| format!("new_{}", argument.name))),
    };
    let stores: String = outputs()
        .map(|Argument { name, optional, .. }| {
            let store = format!("*{name} = new_{name}.to_c(A::DIALECT);");
            if *optional { format!("if !{name}.is_null() {{ {store} }}") } else { store }
        })
        .collect();
    // Programs test a new object against the null handle, rather than the error code.
    let nulls: String = outputs()
        .filter_map(|Argument { name, kind, .. }| match kind.name {
            "comm" => Some(format!("*{name} = Comm::NULL.to_c(A::DIALECT);")),
            "win" => Some(format!("*{name} = Win::NULL.to_c(A::DIALECT);")),
            "file" => Some(format!("*{name} = File::NULL.to_c(A::DIALECT);")),
            "datatype" => Some(format!("*{name} = TypeHandle::NULL.to_c(A::DIALECT);")),
            _ => None,
        })
        .collect();
    let success = format!("{{ {stores} 0 }}");
    let failure = if is_tool { "fault.to_c(A::DIALECT)".into() } else { format!("{{ {nulls} raise({site}, fault) }}") };
    text + &format!("match outcome {{ Ok(({pattern})) => {success} Err(fault) => {failure} }}")
}

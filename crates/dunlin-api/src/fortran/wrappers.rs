//! Writes the Rust side of `libmpifort`: for each routine a wrapper that calls the C function.
//!
//! A wrapper is one call. An argument that must be converted back is a temporary, which does so as it is dropped.

use super::names::symbols_of;
use super::{Binding, Gaps, constants, routines};
use crate::shims::signature;
use crate::{Argument, Direction, Function};

/// Endings of the names of routines whose wrappers are written by hand, in `by_hand`, by the lower-case name.
const BY_HAND: &str = "_get_attr _set_attr _create_keyval Attr_get Attr_put Keyval_create Grequest_start \
    Register_datarep Comm_spawn Comm_spawn_multiple Info_get_string Session_get_nth_pset Address Type_extent Type_lb \
    Type_ub Type_hvector Type_hindexed Type_struct";

/// The modules `c` and `wrappers`.
pub fn fortran_wrappers() -> String {
    let imports: String = routines().map(|it| format!("pub fn MPI_{}{};\n", it.name, signature(it, "i32"))).collect();
    let mut text: String = routines().map(wrappers).collect();
    for (_, name, value) in constants::handles() {
        let symbol = format!("__mpi_f08_compile_constants_MOD_mpi_{}", name.to_lowercase());
        text += &format!("#[unsafe(no_mangle)] static {symbol}: i32 = {value};\n");
    }
    format!(
        "pub mod c {{ unsafe extern \"C-unwind\" {{\n{imports}}} }}\nmod wrappers {{ use crate::prelude::*;\n{text}}}\n"
    )
}

/// Bindings that need the same wrapper share it.
fn wrappers(function: &Function) -> String {
    let mut groups: Vec<(Wrapper, Vec<String>)> = Vec::new();
    for binding in [Binding::Classic, Binding::F08, Binding::F08Described] {
        let wrapper = Wrapper::new(function, binding);
        match groups.last_mut() {
            _ if !function.has_binding(binding) => {}
            Some((last, symbols)) if *last == wrapper => symbols.extend(symbols_of(function, binding)),
            _ => groups.push((wrapper, symbols_of(function, binding))),
        }
    }
    let define = |(index, (wrapper, symbols)): (usize, (Wrapper, Vec<String>))| {
        let (name, parameters, body) = (&function.name, wrapper.parameters.join(", "), &wrapper.body);
        if let Some(result) = function.result.map(|kind| kind.rust_type(false, "i32")) {
            let define = |symbol| {
                format!(
                    "#[unsafe(no_mangle)] unsafe extern \"C-unwind\" fn {symbol}({parameters}) -> {result} {{ {body} }}\n"
                )
            };
            return symbols.iter().map(define).collect();
        }
        let (target, definition) = match BY_HAND.split(' ').any(|ending| function.base.ends_with(ending)) {
            true => (format!("by_hand::{}", name.to_lowercase()), String::new()),
            false => (format!("{name}_{index}"), wrapper.definition(&format!("{name}_{index}"))),
        };
        format!(
            "{definition}entry_points!([{}] as \"MPI_{name}\" ({}) = {target});\n",
            symbols.join(" "),
            wrapper.words().join(" ")
        )
    };
    groups.into_iter().enumerate().map(define).collect()
}

#[derive(PartialEq)]
struct Wrapper {
    parameters: Vec<String>,
    body: String,
    /// The condition that every buffer goes to C as it is, and the body for then.
    short_way: Option<(String, String)>,
}

impl Wrapper {
    fn new(function: &Function, binding: Binding) -> Self {
        let (mut parameters, mut values, mut checks) = (Vec::new(), Vec::new(), String::new());
        let mut plain_buffers = Vec::new();
        for argument in &function.arguments {
            let name = argument.name;
            if function.is_command_line(argument) {
                values.push("Default::default()".to_owned());
                continue;
            }
            let (of, value) = match argument.kind.name {
                "buffer" if binding == Binding::F08Described => {
                    ("Descriptor".to_owned(), described(function, argument))
                }
                _ => passed(function, argument, binding),
            };
            if of == "Descriptor" && function.gaps(argument) == Gaps::Refuse {
                checks +=
                    &format!("if {name}.has_gaps() {{ return refuse_gaps(c\"MPI_{}\", ierror); }}", function.name);
            }
            if argument.kind.name == "buffer" && function.gaps(argument) == Gaps::Follow {
                let (test, start) = match binding {
                    Binding::F08Described => (format!("{name}.is_plain()"), format!("{name}.base()")),
                    _ => (format!("sentinel::is_surely_data({name})"), name.to_owned()),
                };
                plain_buffers.push((values.len(), test, start));
            }
            parameters.push(format!("{name}: {of}"));
            values.push(value);
        }
        parameters.extend(function.has_ierror().then(|| "ierror: *mut i32".to_owned()));
        // The length of each string comes after all the arguments.
        let strings = function.fortran_arguments().filter(|it| matches!(it.kind.name, "string" | "argv" | "argvs"));
        parameters.extend(strings.map(|string| format!("{}_length: Length", string.name)));
        let body_with = |values: &[String]| {
            let call = format!("c::MPI_{}({})", function.name, values.join(", "));
            match (function.has_ierror(), function.result) {
                (true, _) => format!("{checks}finish({call}, ierror);"),
                (false, Some(_)) => call,
                (false, None) => call + ";",
            }
        };
        let (body, mut tests) = (body_with(&values), Vec::new());
        for (index, test, start) in plain_buffers {
            values[index] = start;
            tests.push(test);
        }
        let short_way = (!tests.is_empty()).then(|| (tests.join(" && "), body_with(&values)));
        Self { parameters, body, short_way }
    }

    fn words(&self) -> Vec<&str> {
        self.parameters.iter().filter_map(|parameter| parameter.split(':').next()).collect()
    }

    /// The general way is a function of its own, so that the short one has no registers to save.
    fn definition(&self, name: &str) -> String {
        let parameters = self.parameters.join(", ");
        let define =
            |name: &str, body: &str| format!("unsafe extern \"C-unwind\" fn {name}({parameters}) {{ {body} }}\n");
        let Some((condition, short_body)) = &self.short_way else { return define(name, &self.body) };
        let choice =
            format!("if {condition} {{ {short_body} }} else {{ {name}_general({}) }}", self.words().join(", "));
        format!("{}#[cold] #[inline(never)] {}", define(name, &choice), define(&format!("{name}_general"), &self.body))
    }
}

fn described(function: &Function, buffer: &Argument) -> String {
    let name = buffer.name;
    match function.gaps(buffer) {
        Gaps::Follow => {
            let buffers = function.arguments.iter().filter(|argument| argument.kind.name == "buffer");
            format!("{name}.in_slot({})", buffers.take_while(|other| other.name != name).count())
        }
        Gaps::Copy => format!("Packed::new({name}, {}).as_ptr()", buffer.direction != Direction::In),
        Gaps::Ignore | Gaps::Refuse => address(function, &format!("{name}.base()")),
    }
}

fn address(function: &Function, start: &str) -> String {
    let is_attached = function.base.contains("attach") && !function.base.starts_with("Win");
    format!("sentinel::{}({start})", if is_attached { "attached" } else { "buffer" })
}

/// The parameter's type, and what C gets for it.
fn passed(function: &Function, argument: &Argument, binding: Binding) -> (String, String) {
    let Argument { name, kind, direction, array, .. } = *argument;
    let element = kind.rust_type(function.large, "i32");
    let place = || format!("*mut {element}");
    let value = match (kind.name, direction) {
        ("buffer", _) => address(function, name),
        ("status", _) if array => format!("sentinel::statuses({name})"),
        ("status", _) => format!("sentinel::status({name})"),
        ("weights", _) => format!("sentinel::weights({name})"),
        ("string", Direction::In) if matches!(name, "key" | "value") => {
            format!("text::word({name}, {name}_length).as_mut_ptr()")
        }
        ("string", Direction::In) => format!("text::read({name}, {name}_length).as_mut_ptr()"),
        ("string", _) => format!("text::Answer::new({name}, {name}_length).as_ptr()"),
        ("index", _) if array => format!("Indices::new({name}, outcount).as_ptr()"),
        ("index", _) => format!("Index::new({name}).as_ptr()"),
        ("file", Direction::In) => return ("&i32".to_owned(), format!("wide_file(*{name})")),
        ("file", _) => return ("*mut i32".to_owned(), format!("FilePlace::new({name}).as_ptr()")),
        // Outside `mpi_f08`, the standard leaves the argument alone.
        _ if name == "buffer_addr" && binding == Binding::Classic => "&mut Default::default()".to_owned(),
        _ if name == "buffer_addr" => format!("sentinel::Detached({name}).as_ptr()"),
        (_, Direction::In) if element == "*mut u8" => return (element.to_owned(), name.to_owned()),
        (_, Direction::In) if !array && kind.name != "ranges" => return (format!("&{element}"), format!("*{name}")),
        _ => name.to_owned(),
    };
    (place(), value)
}

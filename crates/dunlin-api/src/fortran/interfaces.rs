//! Writes the handle types, and the interfaces of the `mpi` and `mpi_f08` modules.

use super::{Binding, routines};
use crate::{Argument, Direction, Function, Kind};

pub fn handle_type_names() -> impl Iterator<Item = &'static str> {
    Kind::handle_types().chain(["MPI_File"])
}

pub fn handle_types() -> String {
    let definition = |name| {
        format!(
            "  type, bind(C) :: {name}\n    integer(4) :: MPI_VAL\n  end type\n  \
             interface operator(==)\n    module procedure {name}_eq\n  end interface\n  \
             interface operator(/=)\n    module procedure {name}_neq\n  end interface\n  \
             private :: {name}_eq, {name}_neq\n"
        )
    };
    handle_type_names().map(definition).collect()
}

pub fn comparisons() -> String {
    let function = |name, (suffix, operator)| {
        format!(
            "  elemental logical(4) function {name}_{suffix}(a, b)\n    type({name}), intent(in) :: a, b\n    \
             {name}_{suffix} = a%MPI_VAL {operator} b%MPI_VAL\n  end function\n"
        )
    };
    handle_type_names().flat_map(|name| [("eq", "=="), ("neq", "/=")].map(|which| function(name, which))).collect()
}

/// The interfaces of error handlers and of attributes' callbacks, and the predefined callbacks.
pub fn object_callbacks() -> String {
    let handlers = [("Comm", "comm"), ("Win", "win"), ("File", "file"), ("Session", "session")].map(|(of, name)| {
        format!(
            "  abstract interface
    subroutine MPI_{of}_errhandler_function({name}, error_code)
      import
      type(MPI_{of}) :: {name}
      integer(4) :: error_code
    end
  end interface\n"
        )
    });
    let owners =
        [("Comm", "Comm", "comm", "comm"), ("Type", "Datatype", "type", "datatype"), ("Win", "Win", "win", "win")];
    let attributes = owners.map(|(prefix, of, short, name)| {
        format!(
            "  abstract interface
    subroutine MPI_{prefix}_copy_attr_function(old{short}, {short}_keyval, extra_state, &
        attribute_val_in, attribute_val_out, flag, ierror)
      import
      type(MPI_{of}) :: old{short}
      integer(4) :: {short}_keyval, ierror
      integer(8) :: extra_state, attribute_val_in, attribute_val_out
      logical(4) :: flag
    end
    subroutine MPI_{prefix}_delete_attr_function({name}, {short}_keyval, attribute_val, extra_state, ierror)
      import
      type(MPI_{of}) :: {name}
      integer(4) :: {short}_keyval, ierror
      integer(8) :: attribute_val, extra_state
    end
  end interface
  procedure(MPI_{prefix}_copy_attr_function) :: MPI_{prefix}_DUP_FN, MPI_{prefix}_NULL_COPY_FN
  procedure(MPI_{prefix}_delete_attr_function) :: MPI_{prefix}_NULL_DELETE_FN\n"
        )
    });
    handlers.concat() + &attributes.concat()
}

/// These are not generic, so that an array's element can stand for the rest of the array.
pub fn mpi() -> String {
    let mut text = String::new();
    for function in routines().filter(|function| function.has_binding(Binding::Classic) && !function.is_removed()) {
        let (name, plain) = (&function.name, Specific::new(function, Binding::Classic));
        text += &match function.has_pointer_form() {
            true => generic(name, &[plain, Specific { pointer_form: true, ..plain }]),
            false => format!("  interface\n{}  end interface\n{}", plain.body(), plain.profiling_twin()),
        };
    }
    text
}

pub fn mpi_f08() -> String {
    let interfaces = |binding, buffers| -> String {
        let chosen = routines().filter(|it| it.has_binding(binding) && it.has_buffer() == buffers);
        chosen.filter(|function| !is_overload(function)).map(|function| overloads(function, binding)).collect()
    };
    format!(
        "{}#if DESCRIPTORS\n{}#else\n{}#endif\n",
        interfaces(Binding::F08, false),
        interfaces(Binding::F08Described, true),
        interfaces(Binding::F08, true)
    )
}

/// Whether this is a large form that goes by the name of the ordinary one. A callback's type cannot tell two apart.
fn is_overload(function: &Function) -> bool {
    function.name.ends_with("_c") && !function.arguments.iter().any(|it| it.kind.name.ends_with("_function"))
}

fn overloads(function: &'static Function, binding: Binding) -> String {
    let (ordinary, large_name) = (Specific::new(function, binding), format!("{}_c", function.name));
    let large = routines().find(|it| it.name == large_name && is_overload(it)).map(|it| Specific::new(it, binding));
    // Addresses and counts are of one kind, so a form that only turns the one into the other is not needed.
    let large = large.filter(|large| large.declarations() != ordinary.declarations());
    generic(&function.name, &[ordinary].into_iter().chain(large).collect::<Vec<_>>())
}

fn generic(name: &str, specifics: &[Specific]) -> String {
    let each = |part: fn(&Specific) -> String| specifics.iter().map(part).collect::<String>();
    format!(
        "  interface MPI_{name}\n{}  end interface\n{}  interface PMPI_{name}\n{}  end interface\n",
        each(Specific::body),
        each(Specific::profiling_twin),
        each(|specific| format!("    procedure PMPI_{}\n", specific.name()))
    )
}

/// One external procedure.
#[derive(Clone, Copy)]
struct Specific {
    function: &'static Function,
    binding: Binding,
    pointer_form: bool,
}

impl Specific {
    fn new(function: &'static Function, binding: Binding) -> Self {
        Self { function, binding, pointer_form: false }
    }

    fn name(&self) -> String {
        format!("{}{}", self.function.name, if self.pointer_form { "_cptr" } else { self.binding.suffix() })
    }

    fn keeps_descriptors(&self) -> bool {
        self.binding == Binding::F08Described && self.function.keeps_buffers()
    }

    fn body(&self) -> String {
        let mut names: Vec<_> = self.function.fortran_arguments().map(|argument| argument.name).collect();
        names.extend(self.function.has_ierror().then_some("ierror"));
        let names = names.chunks(4).map(|line| line.join(", ")).collect::<Vec<_>>().join(", &\n        ");
        let opening = match self.function.result {
            None => "subroutine",
            Some(kind) if kind.name == "double" => "real(8) function",
            Some(_) => "integer(8) function",
        };
        let (name, declarations) = (self.name(), self.declarations());
        let bound = if self.keeps_descriptors() { format!(" UNCOPIED(\"MPI_{name}\")") } else { String::new() };
        format!("    {opening} MPI_{name}({names}){bound}\n      import\n{declarations}    end\n")
    }

    fn profiling_twin(&self) -> String {
        let name = self.name();
        let bound = if self.keeps_descriptors() { format!(" ALSO_UNCOPIED(\"PMPI_{name}\")") } else { String::new() };
        format!("  procedure(MPI_{name}){bound} &\n    :: PMPI_{name}\n")
    }

    fn declarations(&self) -> String {
        let mut text: String = self.function.fortran_arguments().map(|argument| self.declaration(argument)).collect();
        if self.function.has_ierror() {
            let optional = if self.binding == Binding::Classic { "" } else { ", optional" };
            text += &format!("      integer(4){optional}, intent(out) :: ierror\n");
        }
        text
    }

    fn declaration(&self, argument: &Argument) -> String {
        let (name, (of, shape)) = (argument.name, self.type_and_shape(argument));
        let intent = match (argument.kind.name, argument.direction) {
            // The first may be left as it is, and the second may be a sentinel.
            ("attribute", _) | ("status", Direction::Out) => "",
            (kind, _) if kind.ends_with("_function") => "",
            _ if name.starts_with("logical_") && self.function.base == "Abi_get_fortran_booleans" => "",
            (_, Direction::In) => ", intent(in)",
            ("request", _) if self.function.base == "Cancel" => ", intent(in)",
            ("buffer" | "string", _) => "",
            _ if !shape.is_empty() => "",
            (_, Direction::Out) => ", intent(out)",
            (_, Direction::InOut) => ", intent(inout)",
        };
        if of == ANY_TYPE { any_buffer(name, intent) } else { format!("      {of}{intent} :: {name}{shape}\n") }
    }

    fn type_and_shape(&self, argument: &Argument) -> (String, &'static str) {
        let (is_classic, c_type) = (self.binding == Binding::Classic, argument.kind.c_type(self.function.large));
        let list = if argument.array { "(*)" } else { "" };
        let (of, shape) = match (argument.kind.name, argument.name) {
            ("buffer", _) if self.keeps_descriptors() => ("type(*), asynchronous", "(..)"),
            ("buffer", _) if self.binding == Binding::F08Described => ("type(*)", "(..)"),
            ("buffer", _) => (ANY_TYPE, "(*)"),
            (_, "buffer_addr") if is_classic => (ANY_TYPE, "(*)"),
            (_, "buffer_addr" | "baseptr") if !is_classic || self.pointer_form => ("type(c_ptr)", ""),
            ("bool", _) | ("pointer", "logical_true" | "logical_false") => ("logical(4)", list),
            ("pointer" | "attribute", _) if self.function.is_for_narrow_attributes() => ("integer(4)", ""),
            ("pointer" | "attribute", _) => ("integer(8)", ""),
            ("string", _) => ("character(*)", ""),
            ("argv", _) => ("character(*)", "(*)"),
            ("argvs", _) => ("character(*)", "(count, *)"),
            ("ranges", _) => ("integer(4)", "(3, *)"),
            ("weights", _) => ("integer(4)", "(*)"),
            ("status", _) if is_classic && argument.array => ("integer(4)", "(MPI_STATUS_SIZE, *)"),
            ("status", _) if is_classic => ("integer(4)", "(MPI_STATUS_SIZE)"),
            ("fint", _) => ("integer(4)", "(MPI_STATUS_SIZE)"),
            ("status", _) => ("type(MPI_Status)", list),
            ("f08_status", _) => ("type(MPI_Status)", ""),
            (kind, _) if kind.ends_with("_function") && is_classic => ("external", ""),
            (kind, _) if kind.ends_with("_function") => {
                return (format!("procedure({})", c_type.trim_end_matches(" *")), "");
            }
            _ if !is_classic && handle_type_names().any(|name| name == c_type) => {
                return (format!("type({c_type})"), list);
            }
            _ if argument.kind.rust_type(self.function.large, "i32") == "i64" => ("integer(8)", list),
            _ => ("integer(4)", list),
        };
        (of.to_owned(), shape)
    }
}

/// The type of a buffer whose type the compiler is told not to check.
const ANY_TYPE: &str = "real";

/// Each compiler takes the others' directives for comments.
pub fn any_buffer(name: &str, intent: &str) -> String {
    format!(
        "      {ANY_TYPE}{intent} :: {name}(*)\n!GCC$ ATTRIBUTES NO_ARG_CHECK :: {name}\n\
         !DEC$ ATTRIBUTES NO_ARG_CHECK :: {name}\n!DIR$ IGNORE_TKR {name}\n"
    )
}

//! Writes the `checked_` shims, which tell `mpiexec --check` what a call does with buffers, requests and handles.

use crate::shims::{converted, names, signature};
use crate::{Argument, Direction, Form, Function};

/// The handles that a program should free, with their Rust types. Keys and error handlers commonly last as long as
/// the program, and an info object may outlast MPI.
const OWED: [(&str, &str); 7] = [
    ("comm", "Comm"),
    ("datatype", "TypeHandle"),
    ("file", "File"),
    ("group", "GroupHandle"),
    ("message", "Message"),
    ("op", "OpHandle"),
    ("win", "Win"),
];

/// Statements for before the call, after it, and after its success.
#[derive(Default)]
struct Steps {
    before: String,
    after: String,
    on_success: String,
}

impl Function {
    fn argument(&self, names: &[&str]) -> Option<&Argument> {
        self.arguments.iter().find(|argument| names.contains(&argument.name))
    }

    /// The first of these arguments that it has, converted.
    fn value(&self, names: &[&str]) -> Option<String> {
        self.argument(names).map(|argument| converted(argument.name, argument.name))
    }

    fn data(&self, [buffer, count, datatype]: [&str; 3]) -> Option<String> {
        let parts =
            [self.value(&["buf", buffer])?, self.value(&["count", count])?, self.value(&["datatype", datatype])?];
        Some(parts.join(", "))
    }

    fn optional_count(&self, names: &[&str]) -> String {
        self.value(names).map_or("None".into(), |count| format!("Some({count})"))
    }
}

/// What a pointer argument points to, or the null handle.
fn pointee(argument: &Argument, handle: &str) -> String {
    let name = argument.name;
    format!(
        "{{ let it: {handle} = if {name}.is_null() {{ Handle::NULL }} else {{ {} }}; it }}",
        converted(&format!("*{name}"), name)
    )
}

impl Steps {
    fn transfers(&mut self, function: &Function) {
        if let Some((data, to)) = function.data(["sendbuf", "sendcount", "sendtype"]).zip(function.value(&["dest"])) {
            self.before += &format!("call.sends({data}, {to});");
        }
        let matched = function.argument(&["message"]).map(|message| {
            format!("if {} == Message::NO_PROC {{ Party::Null }} else {{ Party::Any }}", pointee(message, "Message"))
        });
        let from = function.value(&["source"]).or(matched);
        if let Some((data, from)) = function.data(["recvbuf", "recvcount", "recvtype"]).zip(from) {
            self.before += &format!("call.receives({data}, {from});");
        }
        if function.base == "Sendrecv_replace" {
            self.before += "call.replaces();";
        }
    }

    fn collective(&mut self, function: &Function) {
        let side = |[buffer, count, datatype]: [&str; 3]| {
            let scattered = if function.base == "Reduce_scatter_block" { "recvcount" } else { "count" };
            let (buffer, count) = (function.value(&[buffer, "buffer"])?, function.optional_count(&[count, scattered]));
            Some(format!("({buffer}, {count}, {})", function.value(&[datatype, "datatype"])?))
        };
        let sides = side(["sendbuf", "sendcount", "sendtype"]).zip(side(["recvbuf", "recvcount", "recvtype"]));
        if let Some((send, receive)) = sides {
            let collective: String =
                function.base.split('_').map(|word| word[..1].to_uppercase() + &word[1..]).collect();
            let (root, comm) = (function.value(&["root"]).unwrap_or("RootArg::None".into()), converted("comm", "comm"));
            self.before += &format!("call.moves(Collective::{collective}, {send}, {receive}, {root}, {comm});");
        }
    }

    fn one_sided(&mut self, function: &Function) {
        let side = |side: &str| {
            let [count, datatype] = ["count", "datatype"].map(|part| function.value(&[&format!("{side}_{part}")]));
            Some(format!("({}, {})", count?, datatype?))
        };
        let sides = match function.base {
            "Put" | "Accumulate" => side("origin").zip(side("target")),
            "Get" => side("target").zip(side("origin")),
            "Get_accumulate" => side("target").zip(side("result")),
            _ => None,
        };
        if let Some((from, to)) = sides {
            self.on_success += &format!("call.copied({from}, {to}, {});", converted("target_rank", "target_rank"));
        }
    }

    fn file_access(&mut self, function: &Function) {
        if let Some(data) = function.data(["buf", "count", "datatype"]).filter(|_| function.base.starts_with("File_")) {
            self.before += &format!("call.lends({data}, {});", function.base.starts_with("File_read"));
        }
    }

    fn requests(&mut self, function: &Function) {
        let name = function.name.as_str();
        let peeks = name.starts_with("Request_get_status");
        let completes = name.starts_with("Wait") || name.starts_with("Test") || name == "Request_free" || peeks;
        let Some(given) = function.argument(&["request", "array_of_requests"]) else { return };
        if given.direction == Direction::Out {
            let is_persistent = name.trim_end_matches("_c").ends_with("_init");
            self.on_success += &format!("call.made_request({}, {is_persistent});", pointee(given, "Request"));
        } else if completes || name.starts_with("Start") {
            self.before += &match (function.argument(&["count", "incount"]), given.direction) {
                (Some(count), _) => format!("call.awaits_all({}, {});", count.name, converted(given.name, given.name)),
                (None, Direction::In) => format!("call.awaits({});", converted(given.name, given.name)),
                (None, _) => format!("call.awaits({});", pointee(given, "Request")),
            };
            match completes {
                true => self.after += &format!("call.completed({peeks});"),
                false => self.on_success += "call.started();",
            }
        }
    }

    fn handles(&mut self, function: &Function) {
        for argument in function.arguments.iter().filter(|argument| !argument.array) {
            let Some(&(kind, handle)) = OWED.iter().find(|owed| owed.0 == argument.kind.name) else { continue };
            let (name, value) = (argument.name, pointee(argument, handle));
            match argument.direction {
                Direction::In => {}
                // The parent is the library's, and a tool's datatypes may come before MPI_Init.
                Direction::Out if function.name == "Comm_get_parent" || function.name.starts_with("T_") => {}
                Direction::Out if kind == "datatype" => self.on_success += &format!("call.made_datatype({value});"),
                Direction::Out => self.on_success += &format!("call.made({value});"),
                Direction::InOut => {
                    self.before += &format!("let old_{name} = {value};");
                    self.after += &format!("call.changed(old_{name}, {value});");
                }
            }
        }
    }
}

/// `None` for a function that has nothing to check.
pub(crate) fn checked_shim(function: &Function) -> Option<String> {
    let mut steps = Steps::default();
    if function.is_collective() {
        steps.collective(function);
    } else if function.chapter == "Point-to-point communication" {
        steps.transfers(function);
    }
    steps.one_sided(function);
    steps.file_access(function);
    steps.requests(function);
    steps.handles(function);
    if matches!(function.base, "Finalize" | "Session_finalize") {
        steps.after += "call.finalized();";
    }
    let Steps { before, after, on_success } = steps;
    let (name, is_persistent) = (&function.name, function.form == Form::Persistent);
    let (signature, shim) = (signature(function, "A::Handle"), format!("{name}::<A>({})", names(function)));
    let is_needed = function.result.is_none() && [&before, &after, &on_success].iter().any(|steps| !steps.is_empty());
    is_needed.then(|| {
        format!(
            "pub unsafe extern \"C-unwind\" fn checked_{name}<A: Abi>{signature} {{\n\
             let Some(mut call) = Call::begin() else {{ return {shim} }};\n\
             {before} call.proceed({is_persistent});\nlet code = {shim};\n\
             call.returned(); {after} if code == 0 {{ {on_success} }}\ncode }}\n"
        )
    })
}

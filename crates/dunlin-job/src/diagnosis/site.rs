//! Which call a thread is in, and where the program made it. Calls record nothing, so this is read from the stack.

use std::fmt;
use std::path::Path;

use dunlin_trace::{Line, Place};
use serde::{Deserialize, Serialize};

use super::folding::printable;

/// What a rank knows of its call.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Site {
    /// The innermost frame first.
    pub stack: Vec<Place>,
    /// The name and place of the call, unless the stack shows one of the C interface.
    pub known: Option<(String, Place)>,
    pub python: Option<Line>,
}

/// What the program's files say of a place. A symbol is much quicker to find than a line.
pub trait Atlas {
    /// The function that has the frame, whatever is inlined there.
    fn symbol(&mut self, place: &Place) -> Option<String>;
    fn line(&mut self, place: &Place) -> Line;
}

/// A call as people name it, such as `MPI_Recv at ring.c:12`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Scene {
    pub call: Option<String>,
    pub line: Line,
}

impl Site {
    pub fn scene(&self, atlas: &mut impl Atlas) -> Scene {
        let own = self.stack.first().and_then(module);
        let mut inside = self.stack.iter().take_while(|place| module(place) == own).enumerate();
        let shim = inside.find_map(|(depth, place)| Some((depth, c_function(&atlas.symbol(place)?)?)));
        let (call, place) = match (shim, &self.known) {
            (None, Some((name, place))) => (Some(name.clone()), Some(place)),
            (shim, _) => {
                let (depth, call) = shim.unzip();
                let mut outside = self.stack[depth.unwrap_or(0)..].iter().filter(|place| !is_in_library(place));
                let is_programs = |place: &&Place| !atlas.symbol(place).is_some_and(|symbol| is_binding(&symbol));
                (call, if self.python.is_some() { None } else { outside.find(is_programs) })
            }
        };
        Scene { call, line: self.python.clone().or_else(|| place.map(|place| atlas.line(place))).unwrap_or_default() }
    }
}

fn module(place: &Place) -> Option<&Path> {
    if let Place::Code { module, .. } = place { Some(Path::new(module)) } else { None }
}

/// The MPI function whose shim is called `symbol`. Debug information may give the name without its path.
fn c_function(symbol: &str) -> Option<String> {
    let bare =
        || symbol.split_once("<dunlin_c::abi::").map(|parts| parts.0).filter(|it| it.starts_with(char::is_uppercase));
    let name = symbol.strip_prefix("dunlin_c::shims::").or_else(bare)?.split([':', '<']).next()?;
    Some(format!("MPI_{}", name.trim_start_matches("checked_").trim_end_matches("_general").trim_end_matches("_c")))
}

fn is_in_library(place: &Place) -> bool {
    module(place).and_then(Path::file_name).is_some_and(|name| name.as_encoded_bytes().starts_with(b"libmpi"))
}

/// Dunlin's own code where it is linked into the program, or a profiling tool's stand-in for a function.
fn is_binding(symbol: &str) -> bool {
    ["dunlin_c::", "dunlin_trace::", "MPI_"].iter().any(|prefix| symbol.starts_with(prefix))
}

impl fmt::Display for Scene {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.call.as_deref().unwrap_or("an MPI call"))?;
        match &self.line {
            Line { file: Some(_), line: 1.., .. } => write!(f, " at {}", printable(&self.line)),
            Line { function: Some(_), .. } => write!(f, " in {}", printable(&self.line)),
            _ => Ok(()),
        }
    }
}

//! Reads the description of each chapter, and derives each function's other forms. `arguments.txt` has the grammar.

use crate::{Abi, Kind, entries, heading};
use std::collections::HashMap;
use std::sync::LazyLock;

macro_rules! joined {
    ($($file:ident)*) => { concat!($(include_str!(concat!(stringify!($file), ".txt"))),*) };
}

const DESCRIPTION: &str = joined! {
    arguments p2p requests partitioned collectives converters attributes errors datatypes sessions processes
    communicators topologies info windows files tools environment
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    In,
    Out,
    InOut,
}

#[derive(Clone, Copy, Debug)]
pub struct Argument {
    pub name: &'static str,
    pub kind: Kind,
    pub direction: Direction,
    pub array: bool,
    pub optional: bool,
}

/// How a call completes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Blocking,
    Nonblocking,
    Persistent,
}

/// One C function. Names lack their `MPI_` prefix.
#[derive(Clone, Debug)]
pub struct Function {
    pub name: String,
    pub chapter: &'static str,
    pub arguments: Vec<Argument>,
    /// What it returns, if that is not an error code.
    pub result: Option<Kind>,
    /// This is a `_c` form.
    pub large: bool,
    pub form: Form,
    /// The function of the description that this is a form of.
    pub base: &'static str,
    flags: Vec<&'static str>,
}

impl Function {
    pub(crate) fn has(&self, flag: &str) -> bool {
        self.flags.contains(&flag)
    }

    pub fn is_in(&self, abi: Abi) -> bool {
        abi == Abi::Mpich || !self.has("+mpich")
    }

    pub(crate) fn is_collective(&self) -> bool {
        self.chapter == "Collective communication" && self.has("+init")
    }

    /// A form that gives a request, and so no status.
    fn deferred(&self, name: String, form: Form) -> Function {
        let mut arguments = self.arguments.clone();
        arguments.retain(|argument| argument.name != "status");
        if form == Form::Persistent && self.is_collective() {
            arguments.push(argument("info", &HashMap::new()));
        }
        arguments.push(argument("*request", &HashMap::new()));
        Function { name, arguments, form, ..self.clone() }
    }

    fn forms(self) -> Vec<Function> {
        let lower = self.base.to_lowercase();
        let nonblocking = self.base.strip_prefix("File_").map_or(format!("I{lower}"), |rest| format!("File_i{rest}"));
        let derived = [
            ("+i", nonblocking, Form::Nonblocking),
            ("+r", format!("R{lower}"), Form::Nonblocking),
            ("+init", format!("{}_init", self.base), Form::Persistent),
        ];
        let mut forms = vec![self.clone()];
        forms
            .extend(derived.into_iter().filter(|row| self.has(row.0)).map(|(_, name, form)| self.deferred(name, form)));
        if self.arguments.iter().any(|argument| argument.kind.widens()) {
            let large = |form: &Function| Function { name: format!("{}_c", form.name), large: true, ..form.clone() };
            forms.extend(forms.iter().map(large).collect::<Vec<_>>());
        }
        forms
    }
}

fn kind(name: &'static str) -> Kind {
    Kind::named(name).unwrap_or_else(|| panic!("{name} is not a kind of argument"))
}

fn argument(word: &'static str, defaults: &HashMap<&str, Kind>) -> Argument {
    let (marked, stated) = word.split_once(':').map_or((word, None), |(name, stated)| (name, Some(kind(stated))));
    let name = marked.trim_matches(['*', '&', '[', ']', '?']);
    let direction = match marked.as_bytes()[0] {
        b'*' => Direction::Out,
        b'&' => Direction::InOut,
        _ => Direction::In,
    };
    let kind = stated.or(defaults.get(name).copied()).or(Kind::named(name)).unwrap_or(kind("int"));
    Argument { name, kind, direction, array: marked.contains('['), optional: marked.contains('?') }
}

fn parse() -> Vec<Function> {
    let text = DESCRIPTION.replace("\n ", " ").leak();
    let (mut defaults, mut functions, mut chapter) = (HashMap::new(), Vec::new(), ("", ""));
    for line in entries(text) {
        if let Some(title) = heading(line) {
            chapter = title;
        } else if let Some((stated, names)) = line.split_once(" = ") {
            defaults.extend(names.split_whitespace().map(|name| (name, kind(stated))));
        } else {
            let (flags, words): (Vec<_>, Vec<_>) =
                line.split_whitespace().chain(chapter.1.split_whitespace()).partition(|word| word.starts_with('+'));
            let (words, result) = match words.as_slice() {
                [words @ .., "->", result] => (words, Some(kind(result))),
                words => (words, None),
            };
            let function = Function {
                name: words[0].to_owned(),
                chapter: chapter.0,
                arguments: words[1..].iter().map(|word| argument(word, &defaults)).collect(),
                result,
                large: false,
                form: Form::Blocking,
                base: words[0],
                flags,
            };
            functions.extend(function.forms());
        }
    }
    functions
}

/// Every function of either ABI, in every form, by chapter.
pub fn functions() -> &'static [Function] {
    static FUNCTIONS: LazyLock<Vec<Function>> = LazyLock::new(parse);
    &FUNCTIONS
}

//! Reads `constants.txt`.

use crate::{Abi, entries, heading};

/// A named value. Names lack their `MPI_` prefix.
pub struct Constant {
    pub name: &'static str,
    /// As C spells it, for each ABI that has it.
    literals: [Option<&'static str>; 2],
}

impl Constant {
    pub fn literal(&self, abi: Abi) -> Option<&'static str> {
        self.literals[abi as usize]
    }

    pub fn value(&self, abi: Abi) -> Option<i32> {
        let literal = self.literal(abi)?;
        let value = match literal.strip_prefix("0x") {
            Some(digits) => u32::from_str_radix(digits, 16).map(u32::cast_signed),
            None => literal.parse(),
        };
        Some(value.expect("a constant is a 32-bit number"))
    }
}

/// Constants that one kind of argument takes.
pub struct Family {
    pub name: &'static str,
    /// `None` for `int`.
    pub c_type: Option<&'static str>,
    pub constants: Vec<Constant>,
}

/// Every constant of either ABI, apart from the predefined callbacks.
pub fn families() -> Vec<Family> {
    let mut families = Vec::new();
    for line in entries(include_str!("constants.txt")) {
        if let Some((title, _)) = heading(line) {
            let (name, c_type) = title.split_once(' ').map_or((title, None), |(name, rest)| (name, Some(rest)));
            families.push(Family { name, c_type, constants: Vec::new() });
        } else {
            let mut words = line.split_whitespace();
            let mut word = || words.next().expect("a constant has a name and two values");
            let name = word();
            let literals = [word(), word()].map(|literal| (literal != "-").then_some(literal));
            families.last_mut().expect("a heading comes first").constants.push(Constant { name, literals });
        }
    }
    families
}

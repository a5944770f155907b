//! PMI-1's text: lines of `name=value` fields, and values that are cut into hexadecimal pieces. It does no I/O.

use std::io;

/// Ends a piece that another follows.
const MORE: char = '+';

/// A launcher's answer.
#[derive(Debug)]
pub struct Answer(String);

impl Answer {
    /// Checks that `line` is a successful `command`.
    pub fn parse(line: &[u8], command: &str) -> io::Result<Answer> {
        let answer = Answer(String::from_utf8_lossy(line).trim_end().into());
        if answer.field("cmd")? != command || answer.field("rc").is_ok_and(|code| code != "0") {
            return Err(answer.lacks(format_args!("a successful {command}")));
        }
        Ok(answer)
    }

    pub fn field(&self, name: &str) -> io::Result<&str> {
        let value = self.0.split(' ').find_map(|field| field.strip_prefix(name)?.strip_prefix('='));
        value.ok_or_else(|| self.lacks(format_args!("{name}=")))
    }

    pub fn number(&self, name: &str) -> io::Result<i32> {
        self.field(name)?.parse().map_err(|_| self.lacks(format_args!("a number for {name}")))
    }

    fn lacks(&self, wanted: std::fmt::Arguments) -> io::Error {
        let start = &self.0[..self.0.floor_char_boundary(200)];
        io::Error::other(format!("it answered {start:?} where PMI has {wanted}"))
    }
}

/// Cuts `value` into at least one piece, none empty or longer than `longest`, which is at least 4.
pub fn pieces(value: &[u8], longest: usize) -> Vec<String> {
    let mut pieces: Vec<_> = value.chunks((longest - 2) / 2).map(|bytes| format!("x{}", hex::encode(bytes))).collect();
    let last = pieces.pop().unwrap_or("x".into());
    pieces.iter_mut().for_each(|piece| piece.push(MORE));
    pieces.push(last);
    pieces
}

/// Adds a piece's bytes to `value`, and returns whether another piece follows.
pub fn append(value: &mut Vec<u8>, piece: &str) -> io::Result<bool> {
    let digits = piece.strip_suffix(MORE).unwrap_or(piece).strip_prefix('x');
    let bytes = digits.and_then(|digits| hex::decode(digits).ok());
    value.extend(bytes.ok_or_else(|| io::Error::other(format!("it returned {piece:?}, which no rank stored")))?);
    Ok(piece.ends_with(MORE))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_refusal_or_another_command_is_quoted() {
        for line in ["cmd=get_result rc=-1 msg=not_found value=unknown\n", "cmd=barrier_out\n", "HTTP/1.1 400\n"] {
            let error = Answer::parse(line.as_bytes(), "get_result").unwrap_err().to_string();
            assert!(error.contains(line.trim_end()), "{error}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn fields_are_found_in_any_order(fields in prop::collection::hash_map("[a-b_]{1,4}", "[!-~]{0,8}", 0..6)) {
            let line: String = fields.iter().map(|(name, value)| format!("{name}={value}  ")).collect();
            let answer = Answer::parse(format!("{line}cmd=maxes\n").as_bytes(), "maxes").unwrap();
            for (name, value) in &fields {
                prop_assert_eq!(answer.field(name).unwrap(), value);
            }
            prop_assert!(answer.field("absent").is_err());
        }

        #[test]
        fn garbage_is_an_error(
            line in prop::collection::vec(any::<u8>(), 0..400),
            piece in "[^x]\\PC*|x[0-9]*[g-z]\\PC*",
        ) {
            prop_assert!(Answer::parse(&line, "maxes").is_err());
            prop_assert!(append(&mut Vec::new(), &piece).is_err());
        }

        #[test]
        fn a_value_survives_cutting(value in prop::collection::vec(any::<u8>(), 0..200), longest in 4..80usize) {
            let (pieces, mut joined) = (pieces(&value, longest), Vec::new());
            for (index, piece) in pieces.iter().enumerate() {
                prop_assert!(piece.len() <= longest);
                prop_assert_eq!(append(&mut joined, piece).unwrap(), index + 1 < pieces.len());
            }
            prop_assert_eq!(joined, value);
        }
    }
}

//! Whether what is sent has the types that the receiver expects.

use dunlin_data::{Datatype, Named};
pub use dunlin_job::diagnosis::Signature;

/// The most runs that are kept of an item, and the most that are compared.
const KEPT: usize = 256;
const COMPARED: usize = 4 * KEPT;

/// `None` for a type with no data.
pub fn of(datatype: &Datatype) -> Option<Signature> {
    let mut signature = Signature { runs: Vec::new(), is_cut: false };
    datatype.for_each_basic(1, &mut |named, count| {
        let (Signature { runs, is_cut }, bytes) = (&mut signature, (count * named.size()) as u64);
        let is_full = runs.len() == KEPT;
        match runs.last_mut() {
            _ if *is_cut => {}
            Some(last) if last.0 == named as u8 => last.1 += bytes,
            _ if is_full => *is_cut = true,
            _ => runs.push((named as u8, bytes)),
        }
    });
    // Arrays of any length of one type are then alike.
    if let [only] = &mut signature.runs[..] {
        only.1 = u64::MAX;
    }
    (!signature.runs.is_empty()).then_some(signature)
}

#[derive(Debug, PartialEq)]
pub struct Difference {
    pub sent: &'static str,
    pub expected: &'static str,
    byte: u64,
}

impl Difference {
    /// Words to follow a type's name.
    pub fn place(&self) -> String {
        if self.byte == 0 { String::new() } else { format!(" at byte {}", self.byte) }
    }
}

/// The runs of an endless array, as far as they are known.
fn runs(signature: &Signature) -> impl Iterator<Item = (Named, u64)> {
    let known = if signature.is_cut { signature.runs.len() } else { COMPARED };
    signature
        .runs
        .iter()
        .cycle()
        .take(known)
        .map_while(|&(named, bytes)| Some((*Named::ALL.get(named as usize)?, bytes)))
}

/// The first difference within `bytes`. Bytes and packed data fit anything, as do two names for one representation.
pub fn compare(sent: &Signature, expected: &Signature, bytes: u64) -> Option<Difference> {
    let (mut sent, mut expected, mut byte) = (runs(sent), runs(expected), 0u64);
    let (mut one, mut other) = (sent.next()?, expected.next()?);
    while byte < bytes {
        let is_untyped = |named| matches!(named, Named::Byte | Named::Packed);
        if !(is_untyped(one.0) || is_untyped(other.0) || one.0.is_represented_like(other.0)) {
            return Some(Difference { sent: one.0.name(), expected: other.0.name(), byte });
        }
        let common = one.1.min(other.1);
        byte = byte.checked_add(common)?;
        one = if one.1 == common { sent.next()? } else { (one.0, one.1 - common) };
        other = if other.1 == common { expected.next()? } else { (other.0, other.1 - common) };
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;
    use Named::*;

    fn record(fields: &[(i64, Named)]) -> Signature {
        let (lengths, types): (Vec<_>, Vec<_>) = fields.iter().map(|it| (it.0, Datatype::named(it.1).clone())).unzip();
        let places: Vec<_> = (0..fields.len() as i64).map(|index| 64 * index).collect();
        of(&Datatype::structure(&lengths, &places, &types).unwrap()).unwrap()
    }

    #[test]
    fn only_the_bytes_that_are_sent_count() {
        let (ints, mixed) = (record(&[(3, Int)]), record(&[(2, Int), (1, Double)]));
        assert_eq!(compare(&ints, &mixed, 8), None);
        assert_eq!(compare(&ints, &mixed, 9), Some(Difference { sent: "MPI_INT", expected: "MPI_DOUBLE", byte: 8 }));
    }

    #[test]
    fn the_way_that_a_type_was_built_does_not_count() {
        let twice = record(&[(1, Int), (1, Int), (1, Double), (1, TwoInt), (1, Double)]);
        assert_eq!(compare(&twice, &record(&[(2, Int), (1, Double)]), u64::MAX), None);
        assert_eq!(compare(&twice, &record(&[(5, Packed)]), u64::MAX), None);
        assert_eq!(compare(&record(&[(1, Long)]), &record(&[(7, Int64)]), u64::MAX), None);
        assert!(compare(&record(&[(1, Int)]), &record(&[(1, Unsigned)]), 4).is_some());
    }

    #[test]
    fn nothing_is_assumed_past_the_runs_that_are_kept() {
        let long = [[(1, Int), (1, Float)].repeat(KEPT), vec![(1, Char)]].concat();
        assert_eq!(compare(&record(&long), &record(&long.repeat(2)), u64::MAX), None);
    }
}

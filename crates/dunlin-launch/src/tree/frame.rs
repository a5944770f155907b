//! The bytes between two supervisors: a line of greeting, then values that each follow their length.

use std::io::{self, BufRead, Read};

use dunlin_job::protocol::VERSION;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Message;

/// Followed by the version. It is the same in every version.
const GREETING: &str = "dunlin-agent ";
/// How much a login script may print before the greeting.
const MOST_CHATTER: u64 = 1 << 20;
const LONGEST: usize = 64 << 20;

/// A lane is one of the standard streams, by its descriptor.
#[derive(Debug, Serialize, Deserialize)]
pub enum Frame {
    Beat,
    Message(Message),
    /// No bytes means the end.
    Data {
        lane: u8,
        bytes: Vec<u8>,
    },
    /// The receiver has written this many more bytes out.
    Taken {
        lane: u8,
        bytes: usize,
    },
    /// The receiver can write no more.
    Refused {
        lane: u8,
    },
}

pub fn greeting() -> String {
    format!("\n{GREETING}{VERSION}\n")
}

pub fn read_greeting(input: impl BufRead) -> io::Result<()> {
    let mut input = input.take(MOST_CHATTER);
    for line in input.by_ref().split(b'\n') {
        match String::from_utf8_lossy(&line?).strip_prefix(GREETING) {
            Some(VERSION) => return Ok(()),
            Some(other) if other.ends_with('\r') => return Err(io::Error::other("the login must not use a terminal")),
            Some(other) => {
                let advice = "install the same version on every host";
                return Err(io::Error::other(format!("it has Dunlin {other}, but this is Dunlin {VERSION}; {advice}")));
            }
            None => {}
        }
    }
    Err(if input.limit() == 0 { garbage() } else { io::ErrorKind::UnexpectedEof.into() })
}

pub fn encode(value: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut bytes = postcard::to_extend(value, vec![0; 4]).map_err(io::Error::other)?;
    let length = bytes.len() as u32 - 4;
    bytes[..4].copy_from_slice(&length.to_le_bytes());
    Ok(bytes)
}

pub fn read<T: DeserializeOwned>(mut input: impl Read) -> io::Result<T> {
    let mut length = [0; 4];
    input.read_exact(&mut length)?;
    let length = Some(u32::from_le_bytes(length) as usize).filter(|&length| length <= LONGEST).ok_or_else(garbage)?;
    let mut bytes = vec![0; length];
    input.read_exact(&mut bytes)?;
    postcard::from_bytes(&bytes).map_err(|_| garbage())
}

fn garbage() -> io::Error {
    io::Error::other("it sent bytes that are not this build of Dunlin's")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_frame_is_read_whole_or_not_at_all(
            chatter in prop::collection::vec(any::<u8>(), 0..300),
            sent in prop::collection::vec(any::<u8>(), 0..300),
            cut in any::<prop::sample::Index>(),
        ) {
            let frame = encode(&Frame::Data { lane: 1, bytes: sent.clone() }).unwrap();
            prop_assert!(read::<Frame>(&frame[..cut.index(frame.len())]).is_err());
            prop_assert!(read_greeting(&chatter[..]).is_err());
            let stream = [chatter, greeting().into(), frame].concat();
            let mut input = &stream[..];
            read_greeting(&mut input).unwrap();
            let whole = matches!(read(&mut input), Ok(Frame::Data { lane: 1, bytes }) if bytes == sent);
            prop_assert!(whole && input.is_empty());
        }

        #[test]
        fn garbage_is_an_error_or_some_frame_no_longer(
            body in prop::collection::vec(prop_oneof![0..12u8, any::<u8>()], 0..24),
        ) {
            let stream = [&(body.len() as u32).to_le_bytes()[..], &body].concat();
            if let Ok(frame) = read::<Frame>(&stream[..]) {
                prop_assert!(encode(&frame).unwrap().len() <= stream.len());
            }
        }
    }
}

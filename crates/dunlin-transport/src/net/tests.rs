//! Properties of the two ends of a stream, with no wire between them.

use super::frame::{Garbage, Kind, Prefix, Request};
use super::inflow::{Fetch, Inflow, Landing, Notice, Spares};
use super::outflow::{Loan, Outflow};
use crate::{Header, MAX_PAYLOAD};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use std::io::Read;

fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..ProptestConfig::default() }
}

#[derive(Default)]
struct Receiver {
    inflow: Inflow,
    spares: Spares,
    frames: Vec<(Header, Vec<u8>)>,
    notices: Vec<Notice>,
}

impl Receiver {
    /// Unless it is `attentive`, it leaves the frames where they are, as when the helper reads.
    fn feed(&mut self, mut bytes: &[u8], attentive: bool) -> Result<(), Garbage> {
        while !bytes.is_empty() {
            let len = bytes.read_vectored(&mut self.inflow.room(&mut self.spares)).unwrap();
            assert!(len > 0, "there is always room");
            self.inflow.advance(len);
            while let Some(notice) = self.inflow.parse()? {
                self.notices.push(notice);
            }
        }
        if attentive {
            for frame in self.inflow.frames.drain(..) {
                assert!(frame.len <= MAX_PAYLOAD);
                // SAFETY: the payload lasts until it is recycled.
                let payload = (frame.len > 0).then(|| unsafe { std::slice::from_raw_parts(frame.payload, frame.len) });
                self.frames.push((frame.header, payload.unwrap_or_default().into()));
            }
            self.inflow.recycle(&mut self.spares);
        }
        Ok(())
    }
}

/// Up to `2^bits`, with small ones as likely as large.
fn length(bits: u32) -> impl Strategy<Value = usize> + Clone {
    (0..=bits).prop_flat_map(|bits| prop_oneof![0..=1usize << bits, Just(1 << bits)])
}

#[derive(Clone, Debug)]
enum Item {
    Frame(usize),
    /// With the length of its frames, unless it lands whole.
    Loan(usize, Option<usize>),
}

fn item() -> impl Strategy<Value = Item> {
    let piece = proptest::option::of(500..=MAX_PAYLOAD);
    prop_oneof![4 => length(16).prop_map(Item::Frame), 1 => (length(21), piece).prop_map(|(len, piece)| Item::Loan(len, piece))]
}

/// Prefixes that are often nearly right, each followed by some bytes.
fn garbage() -> impl Strategy<Value = Vec<u8>> {
    let len = prop_oneof![Just(0), Just(100), 0..200u32, Just(MAX_PAYLOAD as u32 + 1), any::<u32>()];
    let prefix = (0..7u32, len, [0..6u64, 0..200, 0..200], proptest::option::weighted(0.1, vec(any::<u8>(), 0..99)));
    let bytes = prefix.prop_map(|(kind, len, header, body)| {
        let body = body.unwrap_or_else(|| vec![1; len.min(200) as usize]);
        [bytemuck::bytes_of(&Prefix { kind: Kind(kind), len, header }), &body].concat()
    });
    vec(bytes, 0..8).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn all_arrives_however_the_stream_is_cut(items in vec(item(), 1..24), cuts in vec((length(19), any::<bool>()), 1..30)) {
        let source: Vec<_> = (0..3 << 20).map(|at: u32| (at ^ at >> 8 ^ at >> 16) as u8).collect();
        let (mut outflow, mut receiver, mut returned) = (Outflow::default(), Receiver::default(), Vec::new());
        let mut cuts = cuts.into_iter().chain([(99_999, true)]).cycle();
        let mut carry = |outflow: &mut Outflow, receiver: &mut Receiver| {
            let ((len, attentive), mut bytes) = (cuts.next().unwrap(), Vec::new());
            let [copied, lent] = outflow.pending();
            copied.chain(&*lent).take(len as u64).read_to_end(&mut bytes).unwrap();
            returned.extend(outflow.advance(bytes.len()));
            receiver.feed(&bytes, attentive).unwrap();
        };
        let (mut landed, mut loans) = (Vec::new(), Vec::new());
        for (number, item) in items.iter().enumerate() {
            let (header, bytes) = ([number as u64; 3], &source[number..]);
            landed.push(Vec::new());
            match *item {
                Item::Frame(len) => {
                    outflow.push(Prefix { kind: Kind::FRAME, len: len as u32, header });
                    outflow.extend(&bytes[..len]);
                }
                Item::Loan(len, piece) => {
                    landed[number].resize(if piece.is_none() { len } else { 0 }, 0);
                    let landing = piece.map_or(Landing::At(landed[number].as_mut_ptr()), Landing::InFrames);
                    let fetch = Fetch { header, landing, left: len };
                    outflow.loans.insert(7, Loan { at: bytes.as_ptr(), len: bytes.len(), header });
                    outflow.serve(Request { loan: 7, len: len as u64, piece: fetch.piece() as u64 }).unwrap();
                    receiver.inflow.fetches.push_back(fetch);
                    loans.push(header);
                }
            }
            if !outflow.is_empty() {
                carry(&mut outflow, &mut receiver);
            }
        }
        while !outflow.is_empty() {
            carry(&mut outflow, &mut receiver);
        }
        receiver.feed(&[], true).unwrap();
        prop_assert!(returned == loans && receiver.inflow.fetches.is_empty());
        let is_frame = |number: &usize| matches!(items[*number], Item::Frame(_));
        let order = receiver.frames.iter().map(|(header, _)| header[0] as usize);
        prop_assert!(order.filter(is_frame).eq((0..items.len()).filter(is_frame)));
        receiver.frames.iter().for_each(|(header, payload)| landed[header[0] as usize].extend(payload));
        for (number, Item::Frame(len) | Item::Loan(len, _)) in items.iter().enumerate() {
            prop_assert!(landed[number] == source[number..][..*len]);
        }
    }
}

proptest! {
    #![proptest_config(seeded(3000))]

    #[test]
    fn garbage_writes_only_what_was_asked_for(bytes in garbage(), cut in 1..300usize, direct: bool) {
        let (mut receiver, mut memory) = (Receiver::default(), [0u8; 500]);
        let landing = if direct { Landing::At(memory[200..].as_mut_ptr()) } else { Landing::InFrames(100) };
        receiver.inflow.fetches.push_back(Fetch { header: [0; 3], landing, left: 100 });
        let _refusal = bytes.chunks(cut).try_for_each(|bytes| receiver.feed(bytes, true));
        prop_assert!(memory[..200].iter().chain(&memory[300..]).all(|&byte| byte == 0));
        prop_assert!(receiver.frames.iter().map(|frame| frame.1.len()).sum::<usize>() <= bytes.len());
        prop_assert!(receiver.notices.iter().all(|notice| !matches!(notice, Notice::Pressure(4..))));
    }

    #[test]
    fn a_request_reads_only_what_was_lent(words in [0..3u64, 0..200, 0..200], wild: [u64; 3], mask in 0..16usize) {
        let [loan, len, piece] = std::array::from_fn(|at| if mask == at { wild[at] } else { words[at] });
        let (mut outflow, memory) = (Outflow::default(), [0u8; 100]);
        outflow.loans.insert(1, Loan { at: memory.as_ptr(), len: memory.len(), header: [0; 3] });
        let (request, mut sent) = (Request { loan, len, piece }, 0);
        prop_assert_eq!(outflow.serve(request).is_ok(), loan == 1 && len <= 100 && (1..200).contains(&piece));
        while !outflow.is_empty() {
            let [copied, lent] = outflow.pending();
            prop_assert!(lent.as_ptr() == memory[sent..].as_ptr() && sent + lent.len() <= len as usize);
            sent += lent.len();
            outflow.advance(copied.len() + lent.len());
        }
        prop_assert!(outflow.serve(request).is_err());
    }
}

#[test]
fn frames_that_break_the_rules_are_named() {
    for (kind, len, first, words) in [
        (Kind::FRAME, MAX_PAYLOAD as u32 + 1, 0, "it sent a frame of kind 1 with 65537 bytes"),
        (Kind(0), 0, 0, "it sent a frame of kind 0 with 0 bytes"),
        (Kind::PIECE, 8, 0, "it sent 8 bytes that were not asked for"),
        (Kind::PRESSURE, 0, 4, "it sent 4 for its pressure"),
    ] {
        let prefix = Prefix { kind, len, header: [first, 0, 0] };
        assert_eq!(Receiver::default().feed(bytemuck::bytes_of(&prefix), true).unwrap_err().to_string(), words);
    }
}

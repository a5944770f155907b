//! Message types, and what happens when the two sides disagree on them.

use crate::{LENGTHS, around, assert_fails, numbers};
use dunlin::{AnyRank, AnyTag, Comm, ErrorKind, Message, Result, Strided, Tag, op};
use dunlin_engine::{CommId, Mode, Party};
use std::collections::BTreeMap;
use std::marker::PhantomData;

#[derive(Clone, Copy, Debug, PartialEq, Message)]
#[repr(i16)]
pub enum Spin {
    Down = -1,
    Up = 1,
}

/// The compiler reorders and pads it.
#[derive(Clone, Copy, Debug, PartialEq, Message)]
pub struct Particle {
    pub alive: bool,
    pub position: [f64; 2],
    pub spin: Spin,
    pub tag: (u8, u32),
}

pub fn particle(seed: usize) -> Particle {
    let spin = [Spin::Down, Spin::Up][seed % 2];
    Particle { alive: seed.is_multiple_of(3), position: [seed as f64, -0.5], spin, tag: (seed as u8, seed as u32) }
}

/// Sends bytes to this rank with no label, as C does.
pub fn send_unlabelled(world: &Comm, bytes: &[u8]) {
    let buffer = dunlin_data::Buffer::contiguous(bytes.as_ptr().cast_mut(), bytes.len());
    let (to, tag) = (Party::Rank(world.rank() as i32), dunlin_engine::Tag::Is(0));
    // SAFETY: this is the job's thread, and the bytes are borrowed throughout.
    unsafe { dunlin_engine::enter().unwrap().send(CommId::WORLD, buffer, to, tag, Mode::Standard) }.unwrap();
}

#[dunlin::test(ranks = [1, 2, 5])]
fn vectors_size_themselves(world: &Comm) -> Result<()> {
    let (next, previous) = around(world);
    for len in LENGTHS {
        let plain = world.start(op::send(numbers(world.rank(), len), next))?;
        let padded = world.start(op::send((0..len).map(particle).collect::<Vec<_>>(), next))?;
        assert_eq!(world.recv::<Vec<u64>>(previous)?, numbers(previous, len));
        assert_eq!(world.recv::<Vec<Particle>>(previous)?, padded.wait()?);
        plain.wait()?;
    }
    Ok(())
}

#[dunlin::test(ranks = 1)]
fn fields_travel_in_order_without_padding(world: &Comm) -> Result<()> {
    #[derive(Clone, Copy, Debug, PartialEq, Message)]
    #[repr(C, packed)]
    struct Tight<T>(u8, T, PhantomData<T>);
    #[derive(Clone, Copy, Debug, PartialEq, Message)]
    #[repr(align(128))]
    struct Wide(u8);

    world.send(&particle(3), 0)?;
    assert_eq!(world.claim(0)?.bytes, 1 + 16 + 2 + 5);
    send_unlabelled(world, &[1, 2, 0, 0, 0, 3, 0]);
    assert_eq!(world.recv::<(u8, u32, u16)>(0)?, (1, 2, 3));
    send_unlabelled(world, &[1, 2, 3, 0, 0, 0]);
    assert_eq!(world.recv::<Tight<(u8, u32)>>(0)?, Tight(1, (2, 3), PhantomData));
    send_unlabelled(world, &[1, 2]);
    assert_eq!(world.recv::<Vec<Wide>>(0)?, [Wide(1), Wide(2)]);
    Ok(())
}

#[dunlin::test(ranks = 2)]
fn a_wrong_type_is_named(world: &Comm) -> Result<()> {
    #[derive(Clone, Copy, Debug, Message)]
    struct Metres(f64);
    #[derive(Clone, Copy, Debug, Message)]
    struct Seconds(f64);

    let mismatch = "recv: the message holds u64, but this rank expects i64";
    for len in LENGTHS {
        match world.rank() {
            0 => world.send(&numbers(0, len), 1)?,
            _ => assert_fails(world.recv::<Vec<i64>>(0), ErrorKind::Type, mismatch),
        }
    }
    if world.rank() == 0 {
        world.send(&Metres(1.0), 1)?;
        return world.broadcast(&mut 1_u32, 0);
    }
    let error = world.recv::<Seconds>(0).unwrap_err().to_string();
    assert!(error.contains("::Metres, but") && error.ends_with("::Seconds"), "{error}");
    let mismatch = "broadcast: the message holds u32, but this rank expects f32";
    assert_fails(world.broadcast(&mut 0_f32, 0), ErrorKind::Type, mismatch);
    Ok(())
}

#[dunlin::test(ranks = 1)]
fn invalid_values_are_never_seen(world: &Comm) -> Result<()> {
    let invalid = |call: &str, name: &str| format!("{call}: the message holds a value that is not a valid {name}");
    send_unlabelled(world, &[1, 2]);
    assert_fails(world.recv::<Vec<bool>>(0), ErrorKind::Type, &invalid("recv", "bool"));
    send_unlabelled(world, &0xd800_u32.to_le_bytes());
    assert_fails(world.recv::<char>(0), ErrorKind::Type, &invalid("recv", "char"));
    send_unlabelled(world, &[0xff]);
    assert_eq!(world.recv::<String>(0).unwrap_err().kind(), ErrorKind::Type);

    // Through a view, through a forgotten request, and in a message that is too long or ends within an item.
    let mut spins = [Spin::Up; 3];
    send_unlabelled(world, &[1, 0, 7, 0]);
    let result = world.recv_into(&mut Strided::new_mut(&mut spins, [2], [2])?, 0);
    assert_fails(result, ErrorKind::Type, &invalid("recv_into", std::any::type_name::<Spin>()));
    assert_eq!(spins, [Spin::Up, Spin::Up, Spin::Down]);

    let mut flags = [true; 2];
    send_unlabelled(world, &[7, 1]);
    let result = world.scope(|scope| scope.start(op::recv(&mut flags, 0)).map(std::mem::forget));
    assert_fails(result, ErrorKind::Type, &invalid("recv", "bool"));
    assert_eq!(flags.map(u8::from), [0, 1]);

    send_unlabelled(world, &[7; 3]);
    assert_eq!(world.recv_into(&mut flags, 0).unwrap_err().kind(), ErrorKind::Truncate);
    assert_eq!(flags.map(u8::from), [0, 0]);

    let mut letter = 'a';
    send_unlabelled(world, &[0, 0xd8]);
    let partial = "recv_into: the message has 2 bytes, which are not whole items of char of 4 bytes each";
    assert_fails(world.recv_into(&mut letter, 0), ErrorKind::Type, partial);
    assert_eq!(letter, '\0');
    Ok(())
}

#[dunlin::test(ranks = 1)]
fn bad_arguments_are_named(world: &Comm) -> Result<()> {
    let beyond = "send: destination 4294967296 is above the limit of 2147483647";
    assert_fails(world.send(&0, 1 << 32), ErrorKind::Rank, beyond);
    assert_fails(
        world.send(&0, (0, Tag(u32::MAX))),
        ErrorKind::Tag,
        "send: tag 4294967295 is above the limit of 2147483647",
    );
    assert_fails(world.probe(None), ErrorKind::Rank, "probe: the source is None, which sends no messages");
    world.send(&[1, 2], 0)?;
    assert_fails(world.recv::<[i32; 3]>(0), ErrorKind::Count, "recv: the message has 2 items, but [i32; 3] needs 3");
    world.send(&[1, 2], 0)?;
    assert_eq!(world.recv::<i32>(0).unwrap_err().kind(), ErrorKind::Truncate);
    Ok(())
}

#[dunlin::test(ranks = 3)]
fn probes_find_every_sender(world: &Comm) -> Result<()> {
    if world.rank() > 0 {
        world.send(&numbers(world.rank(), 100_000), (0, Tag(world.rank() as u32)))?;
        // The receiver drops this one, which must not leave the sender waiting.
        return world.call(op::send(&0, 0).mode(op::Mode::Synchronous)).map(drop);
    }
    for source in [2, 1] {
        let envelope = world.probe((source, AnyTag))?;
        assert_eq!((envelope.tag, envelope.count::<u64>()), (Tag(source as u32), Some(100_000)));
        let message = world.try_claim((AnyRank, envelope.tag))?.unwrap();
        assert_eq!((*message, world.try_probe((AnyRank, envelope.tag))?), (envelope, None));
        let mut room = vec![0; 100_001];
        assert_eq!(message.recv_into(&mut room)?.count, 100_000);
        assert_eq!(room[..100_000], numbers(source, 100_000));
        drop(world.claim(source)?);
    }
    Ok(())
}

#[dunlin::test(ranks = 2)]
fn encoded_values_keep_their_type(world: &Comm) -> Result<()> {
    let table = BTreeMap::from([("a".to_string(), vec![Some(1), None])]);
    let mut bytes = if world.rank() == 0 { dunlin::encode(&table)? } else { Vec::new() };
    world.broadcast_v(&mut bytes, 0)?;
    assert_eq!(dunlin::decode(&bytes)?, table);
    assert_eq!(dunlin::decode(&bytes[1..]).unwrap_err().kind(), ErrorKind::Conversion);

    world.send(&dunlin::encode(&Some(1_u8))?, world.rank())?;
    let error = world.recv::<Vec<dunlin::Encoded<String>>>(world.rank()).unwrap_err().to_string();
    assert!(error.contains("Option<u8>>, but") && error.ends_with("String>"), "{error}");
    Ok(())
}

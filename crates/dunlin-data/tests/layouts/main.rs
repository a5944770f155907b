//! Datatypes against a naive interpreter of type maps.

mod copying;
mod model;

use copying::Placed;
use dunlin_data::{Datatype, Named};
use model::Model;
use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};

fn seeded() -> TestRng {
    TestRng::deterministic_rng(RngAlgorithm::XorShift)
}

fn for_random_types(cases: usize, mut check: impl FnMut(&mut TestRng, Model)) {
    let rng = &mut seeded();
    for case in 0..cases {
        let model = Model::random(rng, case % 5);
        check(rng, model);
    }
}

fn place(rng: &mut TestRng, model: &Model) -> Option<Placed> {
    let count = [0, 1, 1, 2, 5, 37, 150][rng.random_range(0..7)].min(1 + 40_000 / (1 + model.datatype.size()));
    Placed::new(rng, &model.datatype, count, &model.bytes(count))
}

#[test]
fn bounds_follow_the_type_map() {
    for_random_types(5000, |_, model| {
        let it = &model.datatype;
        assert_eq!(it.size(), model.data().map(|(named, _)| named.size()).sum(), "{it:?}");
        assert_eq!((it.lb() as i64, it.ub() as i64), model.bounds(), "{it:?}");
        assert_eq!((it.true_lb() as i64, (it.true_lb() + it.true_extent()) as i64), model.true_bounds(), "{it:?}");
    });
}

#[test]
fn elements_are_counted_at_any_byte() {
    for_random_types(1000, |rng, model| {
        let (it, mut bytes) = (&model.datatype, 0);
        for (before, (named, _)) in model.data().chain(model.data()).enumerate() {
            assert_eq!((it.elements(bytes), it.bytes_of_elements(before)), (Some(before), Some(bytes)), "{it:?}");
            if named.size() > 1 {
                assert_eq!(it.elements(bytes + rng.random_range(1..named.size())), None, "{it:?}");
            }
            bytes += named.size();
        }
    });
}

#[test]
fn any_range_packs_and_unpacks() {
    for_random_types(4000, |rng, model| place(rng, &model).iter().for_each(|placed| placed.check(rng)));
}

#[test]
fn small_types_are_cut_at_every_byte() {
    for_random_types(300, |rng, model| {
        let bytes = model.bytes(2);
        if let Some(placed) = Placed::new(rng, &model.datatype, 2, &bytes).filter(|_| bytes.len() < 200) {
            for cut in 0..bytes.len() {
                placed.check_range(rng, 0..cut);
                placed.check_range(rng, cut..bytes.len());
            }
        }
    });
}

#[test]
fn any_layout_copies_to_any_other() {
    for_random_types(1500, |rng, model| {
        let other = Model::random(rng, 2);
        if let (Some(from), Some(to)) = (place(rng, &model), place(rng, &other)) {
            from.check_copy_to(rng, &to);
        }
    });
}

#[test]
fn segments_name_the_bytes_of_any_range() {
    for_random_types(2000, |rng, model| {
        let (it, bytes) = (&model.datatype, model.bytes(3));
        let start = rng.random_range(0..=bytes.len());
        let range = start..rng.random_range(start..=bytes.len());
        let runs = it.segments(range.clone()).flat_map(|it| it.starts().map(move |at| at..at + it.len as isize));
        assert_eq!(runs.flatten().map(|at| at as i64).collect::<Vec<_>>(), bytes[range], "{it:?}");
        assert_eq!(it.is_ascending(), bytes[..it.size()].is_sorted_by(|one, next| one < next), "{it:?}");
    });
}

#[test]
fn a_huge_type_is_entered_at_once() {
    let double = |part: Datatype, _| {
        Datatype::structure(&[1, 1], &[0, part.extent() as i64 + 1], &[part.clone(), part]).unwrap()
    };
    let huge = (0..60).fold(Datatype::named(Named::Byte).clone(), double);
    assert!(huge.is_ascending());
    assert_eq!(huge.segments(huge.size() - 1..huge.size()).next().unwrap().at, huge.extent() - 1);
    let wider = huge.stored(&mut |_| Ok::<_, dunlin_data::DataError>(2)).unwrap();
    assert_eq!(wider.size(), 2 * huge.size());
}

#[test]
fn a_serialised_type_keeps_its_layout_and_garbled_ones_do_no_harm() {
    for_random_types(1500, |rng, model| {
        let (it, mut bytes) = (&model.datatype, model.datatype.serialize());
        let copy = Datatype::deserialize(&bytes).unwrap();
        let bounds = |it: &Datatype| (it.size(), it.lb(), it.extent(), it.true_lb(), it.true_extent());
        assert_eq!(bounds(&copy), bounds(it), "{it:?}");
        Placed::new(rng, &copy, 2, &model.bytes(2)).iter().for_each(|placed| placed.check(rng));

        assert!(Datatype::deserialize(&bytes[..bytes.len() - 8]).is_err());
        let at = rng.random_range(0..bytes.len());
        bytes[at] = rng.random();
        assert!(Datatype::deserialize(&bytes).iter().all(|other| other.true_extent() >= 0));
    });
}

#[test]
fn external32_follows_the_type_map() {
    for_random_types(1000, |rng, model| {
        let (it, (low, high)) = (&model.datatype, model.true_bounds());
        if high - low > 1 << 16 || model.data().any(|(named, _)| named == Named::LongDouble) {
            return;
        }
        let memory: Vec<u8> = (low..high).map(|_| rng.random()).collect();
        let big_endian = |(named, at): (Named, i64)| {
            memory[(at - low) as usize..][..if named == Named::Long { 4 } else { named.size() }].iter().rev().copied()
        };
        let mut out = vec![0; it.external_size()];
        // SAFETY: `memory` holds the type's data, and `out` its external form.
        unsafe { it.pack_external(memory.as_ptr().wrapping_offset(-low as isize), 1, out.as_mut_ptr()) }.unwrap();
        assert_eq!(out, model.data().flat_map(big_endian).collect::<Vec<_>>(), "{it:?}");
    });
}

#[test]
fn every_block_size_at_near_and_far_strides() {
    let rng = &mut seeded();
    for len in (1..=140).chain([255, 256, 257, 300, 1000]) {
        for stride in [len + 1, 2 * len, 3 * len, -len, 1024, 4096] {
            let count = rng.random_range(2..150);
            let datatype = Datatype::vector(count, len, stride, Datatype::named(Named::Byte)).unwrap();
            let bytes: Vec<_> = (0..count).flat_map(|block| block * stride..block * stride + len).collect();
            Placed::new(rng, &datatype, 1, &bytes).unwrap().check(rng);
        }
    }
}

#[test]
fn transposes_of_any_shape() {
    let rng = &mut seeded();
    for case in 0..400 {
        let cell = [1, 2, 3, 4, 4, 8, 8, 8, 12, 16, 24, 40][case % 12];
        let (rows, columns) = (rng.random_range(2..80), rng.random_range(2..80));
        let across = [cell, cell, cell, 2 * cell, -cell][rng.random_range(0..5)];
        let down = [columns, columns + 3, 128, -columns][rng.random_range(0..4)] * across;
        let column = Datatype::hvector(rows, cell, down, Datatype::named(Named::Byte)).unwrap();
        let cells = (0..columns).flat_map(|column| (0..rows).map(move |row| column * across + row * down));
        let bytes: Vec<_> = cells.flat_map(|at| at..at + cell).collect();
        let (whole, narrow) = (Datatype::hvector(columns, 1, across, &column), Datatype::resized(0, across, &column));
        Placed::new(rng, &whole.unwrap(), 1, &bytes).unwrap().check(rng);
        Placed::new(rng, &narrow.unwrap(), columns as usize, &bytes).unwrap().check(rng);
    }
}

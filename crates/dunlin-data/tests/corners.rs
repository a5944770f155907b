//! Corner cases of constructors, their limits and their errors.

use dunlin_data::{Buffer, DataError, Datatype, Distribution, ErrorKind, MAX_DEPTH, Named, Order, TypeClass};

type Outcome = Result<(), DataError>;

fn int() -> &'static Datatype {
    Datatype::named(Named::Int)
}

fn span(datatype: &Datatype) -> (isize, isize) {
    (datatype.lb(), datatype.extent())
}

/// The integers that `count` items select from `base`.
fn packed(base: *const i32, count: usize, datatype: &Datatype) -> Vec<i32> {
    let buffer = Buffer::new(base.cast_mut().cast(), count, datatype).unwrap();
    let mut out = vec![0; buffer.len() / 4];
    // SAFETY: each test's array holds its items.
    unsafe { buffer.pack(0, out.as_mut_ptr().cast(), buffer.len()) };
    out
}

#[test]
fn empty_blocks_have_no_extent() -> Outcome {
    assert_eq!(span(&Datatype::indexed(&[0], &[5], int())?), (0, 0));
    assert_eq!(span(&Datatype::indexed(&[], &[], int())?), (0, 0));
    Ok(())
}

#[test]
fn resized_extent_is_not_padded() -> Outcome {
    assert_eq!(span(&Datatype::contiguous(1, &Datatype::resized(0, 6, int())?)?), (0, 6));
    Ok(())
}

#[test]
fn negative_stride() -> Outcome {
    let (backwards, from) = (Datatype::vector(64, 1, -1, int())?, Vec::from_iter(0..64));
    assert_eq!(span(&backwards), (-252, 256));
    assert_eq!(packed(from.as_ptr().wrapping_add(63), 1, &backwards), Vec::from_iter((0..64).rev()));
    Ok(())
}

#[test]
fn sent_items_may_overlap() -> Outcome {
    let sliding = Datatype::resized(0, 4, &Datatype::contiguous(4, int())?)?;
    assert_eq!(packed([0, 1, 2, 3, 4].as_ptr(), 2, &sliding), [0, 1, 2, 3, 1, 2, 3, 4]);
    Ok(())
}

#[test]
fn markers_stick() -> Outcome {
    let [lb, ub] = [Named::Lb, Named::Ub].map(|named| Datatype::named(named).clone());
    let marked = Datatype::structure(&[1; 3], &[-4, 0, 20], &[lb.clone(), int().clone(), ub])?;
    assert_eq!(span(&marked), (-4, 24));
    assert_eq!(span(&Datatype::structure(&[1, 1], &[0, 100], &[marked, int().clone()])?), (-4, 24));
    assert_eq!(span(&Datatype::structure(&[1], &[10], &[lb])?), (10, -10));
    assert_eq!(span(&Datatype::contiguous(3, &Datatype::resized(6, -9, int())?)?), (-12, 9));
    Ok(())
}

#[test]
fn displacements_may_be_addresses() -> Outcome {
    let (near, far) = ([1, 2], Vec::from([3, 4, 5]));
    let addresses = [&raw const near[0], &raw const far[2], &raw const far[0]].map(|it| it.expose_provenance() as i64);
    assert_eq!(packed(std::ptr::null(), 1, &Datatype::hindexed(&[2, 1, 1], &addresses, int())?), [1, 2, 5, 3]);
    Ok(())
}

#[test]
fn named_types_agree_with_their_tables() {
    for (index, &named) in Named::ALL.iter().enumerate() {
        let it = Datatype::named(named);
        assert_eq!((named as usize, it.as_named(), it.size()), (index, Some(named), named.size()));
        assert_eq!(named.dense_size(), Some(it.size()).filter(|&size| size > 0 && size as isize == it.extent()));
    }
    let pairs = [Named::ShortInt, Named::DoubleInt, Named::LongDoubleInt].map(Datatype::named);
    assert_eq!(pairs.map(|pair| (pair.size(), pair.extent())), [(6, 8), (12, 16), (20, 32)]);
}

#[test]
fn kinds_are_the_smallest_that_fit() -> Outcome {
    let reals = [(Some(6), None), (Some(7), None), (None, Some(38)), (Some(33), Some(4931))];
    assert_eq!(reals.map(|(precision, range)| Datatype::f90_real(precision, range).unwrap().size()), [4, 8, 8, 16]);
    assert_eq!([2, 3, 9, 10, 38].map(|range| Datatype::f90_integer(range).unwrap().size()), [1, 2, 4, 8, 16]);
    assert_eq!(Datatype::match_size(TypeClass::Complex, 16)?.as_named(), Some(Named::Complex16));
    assert_eq!(Datatype::value_index(int(), int())?.as_named(), Some(Named::TwoInt));
    Ok(())
}

#[test]
fn dense_types_become_contiguous_buffers() -> Outcome {
    let rows = Datatype::subarray(&[10, 4], &[3, 4], &[2, 0], Order::C, int())?;
    let start = |count| Buffer::new(std::ptr::null_mut(), count, &rows).unwrap().as_contiguous().map(<*mut u8>::addr);
    assert_eq!([start(1), start(2)], [Some(32), None]);
    Ok(())
}

/// None of these would finish, or fit in memory, if it visited its type map.
#[test]
fn huge_regular_types_cost_nothing() -> Outcome {
    let edge = 1 << 20;
    let cyclic = [Distribution::Cyclic; 3];
    let share = Datatype::darray(27, 0, &[edge; 3], &cyclic, &[Some(5); 3], &[3; 3], Order::C, int())?;
    let nested = Datatype::vector(1 << 28, 1, 3, &Datatype::vector(1 << 28, 1, 2, int())?)?;
    let doubled = (0..55).try_fold(int().clone(), |it, _| {
        Datatype::structure(&[1, 1], &[0, it.extent() as i64 + 4], &[it.clone(), it])
    })?;
    let numbers = Vec::from_iter(0..64);
    for (datatype, expected) in [(share, [4, 15]), (nested, [8, 10]), (doubled, [8, 10])] {
        assert_eq!(datatype.elements(datatype.size() - 4), Some(datatype.size() / 4 - 1));
        let mut out = [0; 2];
        // SAFETY: the fifth and sixth integers of each type lie within `numbers`.
        unsafe { Buffer::new(numbers.as_ptr().cast_mut().cast(), 1, &datatype)?.pack(16, out.as_mut_ptr().cast(), 8) };
        assert_eq!(out, expected);
    }
    Ok(())
}

#[test]
fn the_deepest_type_fits_a_small_stack() {
    let work = || {
        let grow = |it: Datatype, level: i64| {
            Datatype::structure(&[1, 1], &[0, 8 * level], &[it, Datatype::named(Named::Unsigned).clone()])
        };
        let deepest = (1..=MAX_DEPTH as i64).try_fold(int().clone(), grow).unwrap();
        let numbers = Vec::from_iter(0..=2 * MAX_DEPTH as i32);
        assert_eq!(packed(numbers.as_ptr(), 1, &deepest), Vec::from_iter(numbers.iter().copied().step_by(2)));
        let mut out = vec![0; deepest.external_size()];
        // SAFETY: `numbers` holds the item, and `out` its external form.
        unsafe { deepest.pack_external(numbers.as_ptr().cast(), 1, out.as_mut_ptr()) }.unwrap();
        assert_eq!(out[4..8], [0, 0, 0, 2]);
        assert_eq!(Datatype::dup(&deepest).unwrap_err().to_string(), "datatypes may be nested at most 1000 deep");
    };
    std::thread::Builder::new().stack_size(1 << 20).spawn(work).unwrap().join().unwrap();
}

#[test]
fn bad_arguments_are_named() {
    use ErrorKind::*;
    let darray = |ranks, rank, block| {
        Datatype::darray(ranks, rank, &[10], &[Distribution::Block], &[block], &[2], Order::C, int())
    };
    let cases = [
        (Datatype::contiguous(-1, int()), Count, "count -1 is negative"),
        (Datatype::vector(1, -2, 1, int()), Arg, "block length -2 is negative"),
        (Datatype::indexed(&[1, -3], &[0, 1], int()), Arg, "block 1 is -3"),
        (Datatype::contiguous(i64::MAX, int()), Count, "63 bits"),
        (Datatype::vector(2, 1, i64::MAX, int()), Count, "63 bits"),
        (Datatype::hindexed_block(1, &[i64::MIN, 0], int()), Count, "63 bits"),
        (Datatype::hindexed_block(1, &[0, i64::MAX - 13], Datatype::named(Named::DoubleInt)), Count, "63 bits"),
        (Datatype::resized(1, i64::MAX, int()), Count, "63 bits"),
        (Datatype::subarray(&[1 << 40; 2], &[1; 2], &[0; 2], Order::C, int()), Count, "63 bits"),
        (Datatype::subarray(&[4], &[3], &[2], Order::C, int()), Arg, "3 items from index 2"),
        (Datatype::subarray(&[], &[], &[], Order::C, int()), Arg, "one dimension"),
        (darray(2, 2, None), Arg, "rank 2"),
        (darray(3, 0, None), Arg, "grid [2]"),
        (darray(2, 0, Some(4)), Arg, "2 blocks of 4"),
        (darray(2, 0, Some(0)), Arg, "is 0"),
        (Datatype::f90_real(Some(34), None), Arg, "precision 34"),
        (Datatype::f90_real(None, None), Arg, "undefined"),
        (Datatype::f90_integer(39), Arg, "range 39"),
        (Datatype::match_size(TypeClass::Real, 3), Arg, "3 bytes"),
        (Datatype::value_index(int(), Datatype::named(Named::Float)), Type, "MPI_FLOAT"),
    ];
    for (result, kind, words) in cases {
        let error = result.unwrap_err();
        assert!(error.kind() == kind && error.to_string().contains(words), "{error:?} should say {words}");
    }
    assert_eq!(Buffer::new(std::ptr::null_mut(), 1 << 61, int()).unwrap_err().kind(), Count);
}

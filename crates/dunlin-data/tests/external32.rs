//! Known answers for the external32 representation.

use dunlin_data::{Datatype, Named};

/// Checks both directions for an array of one type.
fn check(named: Named, native: &[u8], external: &[u8]) {
    let datatype = Datatype::named(named);
    let count = native.len() / datatype.extent() as usize;
    assert_eq!(count * datatype.external_size(), external.len(), "{named:?}");
    let (mut packed, mut unpacked) = (vec![0; external.len()], vec![0; native.len()]);
    // SAFETY: the lengths were just checked.
    unsafe {
        datatype.pack_external(native.as_ptr(), count, packed.as_mut_ptr()).unwrap();
        datatype.unpack_external(external.as_ptr(), unpacked.as_mut_ptr(), count).unwrap();
    }
    assert_eq!((&packed[..], &unpacked[..]), (external, native), "{named:?}");
}

#[test]
fn numbers_are_big_endian() {
    check(Named::Byte, &[1, 2], &[1, 2]);
    check(Named::Short, &(-2i16).to_ne_bytes(), &[0xff, 0xfe]);
    check(Named::Int, &0x0102_0304i32.to_ne_bytes(), &[1, 2, 3, 4]);
    check(Named::Aint, &1i64.to_ne_bytes(), &[0, 0, 0, 0, 0, 0, 0, 1]);
    check(Named::Double, &1f64.to_ne_bytes(), &[0x3f, 0xf0, 0, 0, 0, 0, 0, 0]);
    check(Named::Complex, [1f32, -2.0].map(f32::to_ne_bytes).as_flattened(), &[0x3f, 0x80, 0, 0, 0xc0, 0, 0, 0]);
    check(Named::Integer16, &258i128.to_ne_bytes(), &258i128.to_be_bytes());
}

#[test]
fn longs_and_wide_characters_are_narrowed() {
    check(Named::Long, &(-2i64).to_ne_bytes(), &[0xff, 0xff, 0xff, 0xfe]);
    check(Named::UnsignedLong, &0xffff_fffeu64.to_ne_bytes(), &[0xff, 0xff, 0xff, 0xfe]);
    check(Named::Wchar, &0xfb01u32.to_ne_bytes(), &[0xfb, 0x01]);
    check(Named::LongInt, [5i64, 6].map(i64::to_ne_bytes).as_flattened(), &[0, 0, 0, 5, 0, 0, 0, 6]);
}

#[test]
fn long_arrays_convert_in_pieces() {
    let native: Vec<_> = (-3000..3000).flat_map(i64::to_ne_bytes).collect();
    check(Named::Long, &native, &(-3000..3000).flat_map(i32::to_be_bytes).collect::<Vec<_>>());
}

#[test]
fn long_double_is_binary128() {
    // One, minus two and a half, the number after one, and infinity.
    let cases: [(u128, u128); 4] = [
        (0x3fff_8000_0000_0000_0000, 0x3fff << 112),
        (0xc000_a000_0000_0000_0000, 0xc000_4000 << 96),
        (0x3fff_8000_0000_0000_0001, 0x3fff << 112 | 1 << 49),
        (0x7fff_8000_0000_0000_0000, 0x7fff << 112),
    ];
    for (x87, binary128) in cases {
        let native = if cfg!(target_arch = "x86_64") { x87 } else { binary128 };
        check(Named::LongDouble, &native.to_ne_bytes(), &binary128.to_be_bytes());
    }
}

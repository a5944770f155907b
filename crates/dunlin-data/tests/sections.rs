//! A buffer over an array section holds what the same items would in a copy of the section that has no gaps.

use dunlin_data::{Buffer, Datatype, Named, Section};

const ELEMENT: usize = 2;
/// Where a section's first element is in the memory, which leaves room for negative strides.
const FIRST: isize = 100;

const SHAPES: [&[(usize, isize)]; 6] = [
    &[(12, 4)],
    &[(12, -2)],
    &[(3, 2), (4, 10)],
    &[(3, 4), (1, 7), (4, 12)],
    &[(2, 6), (3, -20), (2, 70)],
    &[(2, 2), (2, 4), (3, 16)],
];

fn packed(buffer: &Buffer) -> Vec<u8> {
    let mut bytes = vec![0; buffer.len()];
    // SAFETY: the tests' buffers lie in live memory, and `bytes` has their length.
    unsafe { buffer.pack(0, bytes.as_mut_ptr(), bytes.len()) };
    bytes
}

#[test]
fn every_part_of_a_section_matches_a_copy_or_is_refused() {
    let mut memory: Vec<u8> = (0..=255).collect();
    let byte = Datatype::named(Named::Byte);
    let types = [
        byte.clone(),
        Datatype::named(Named::Int).clone(),
        Datatype::named(Named::ShortInt).clone(),
        Datatype::vector(2, 3, 5, byte).unwrap(),
        Datatype::hindexed(&[2, 1], &[3, -2], byte).unwrap(),
        Datatype::resized(0, -3, byte).unwrap(),
    ];
    for shape in SHAPES {
        let places =
            shape.iter().fold((FIRST..FIRST + ELEMENT as isize).collect(), |inner: Vec<_>, &(count, stride)| {
                (0..count as isize).flat_map(|copy| inner.iter().map(move |place| place + copy * stride)).collect()
            });
        let mut copy: Vec<_> = places.iter().map(|&place| memory[place as usize]).collect();
        let (section, size) = (Section::new(ELEMENT, shape.iter().copied()), copy.len() as isize);
        for of in &types {
            for (offset, count) in (-1..=size).flat_map(|offset| (1..=size + 1).map(move |count| (offset, count))) {
                let starts = (0..count).map(|item| offset + item * of.extent() + of.true_lb());
                let fits = starts.into_iter().all(|start| start >= 0 && start + of.true_extent() <= size);
                let items = Buffer::new(copy.as_mut_ptr().wrapping_offset(offset), count as usize, of).unwrap();
                let made = section.buffer(memory.as_mut_ptr().wrapping_offset(FIRST), offset, count as usize, of);
                let expected = fits.then(|| packed(&items));
                assert_eq!(made.ok().map(|it| packed(&it)), expected, "{shape:?}: {count} of {of:?} from {offset}");
            }
        }
    }
}

#[test]
fn an_empty_section_holds_only_no_items() {
    let (section, int) = (Section::new(4, [(0, 8), (3, 40)]), Datatype::named(Named::Int));
    assert!(section.buffer(std::ptr::null_mut(), 0, 0, int).unwrap().is_empty());
    let refusal = section.buffer(std::ptr::null_mut(), 0, 1, int).unwrap_err();
    assert_eq!(refusal.to_string(), "1 items take bytes 0 to 4 of an array section that has 0");
}

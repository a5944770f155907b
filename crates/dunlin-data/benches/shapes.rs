//! Times packing and unpacking against the loop that a programmer would write, and times reductions.
//! An argument chooses the rows whose names contain it.

use std::hint::black_box;
use std::time::{Duration, Instant};

use dunlin_data::{Buffer, Datatype, Kernel, Named, Op, Order};

/// Messages are copied in fragments of about this size, as a transport would.
const FRAGMENT: usize = 16 << 10;

/// The best of many short runs, in nanoseconds, so that other work on the machine matters little.
fn best_time(mut work: impl FnMut()) -> f64 {
    let mut time = |calls: u32| {
        let start = Instant::now();
        (0..calls).for_each(|_| work());
        start.elapsed()
    };
    let calls = (0..).map(|power| 1 << power).find(|&calls| time(calls).min(time(calls)) > Duration::from_micros(50));
    let calls = calls.unwrap();
    (0..200).map(|_| time(calls)).min().unwrap().as_nanos() as f64 / f64::from(calls)
}

fn chosen(name: &str) -> bool {
    std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).all(|wanted| name.contains(&wanted))
}

/// Moves values between memory and the next packed bytes.
struct Cursor<const PACK: bool> {
    memory: *mut u8,
    packed: *mut u8,
}

impl<const PACK: bool> Cursor<PACK> {
    #[inline(always)]
    fn copy<T>(&mut self, at: usize) {
        // SAFETY: each plain loop visits just the bytes of its datatype, which both buffers have room for.
        unsafe {
            let (memory, packed) = (self.memory.add(at).cast::<T>(), self.packed.cast::<T>());
            let (from, to) = if PACK { (memory, packed) } else { (packed, memory) };
            to.write_unaligned(from.read_unaligned());
            self.packed = self.packed.add(size_of::<T>());
        }
    }
}

fn compare(name: &str, datatype: &Datatype, pack: impl Fn(Cursor<true>), unpack: impl Fn(Cursor<false>)) {
    if !chosen(name) {
        return;
    }
    let (mut memory, mut packed) = (vec![1u8; datatype.true_extent() as usize], vec![2u8; datatype.size() + 64]);
    let (memory, packed) = (memory.as_mut_ptr(), packed.as_mut_ptr());
    let packed = packed.wrapping_add(packed.align_offset(64));
    let buffer = Buffer::new(memory, 1, datatype).unwrap();
    let packed_form = Buffer::contiguous(packed, buffer.len());
    let step = FRAGMENT.next_multiple_of(buffer.grain()).min(64 << 10);
    let in_fragments = |copy: &dyn Fn(usize, usize)| {
        best_time(|| {
            let mut at = 0;
            while at < buffer.len() {
                copy(at, step.min(buffer.len() - at));
                at += step;
            }
        })
    };
    let times = [
        // SAFETY: the fragments are within both buffers.
        in_fragments(&|at, len| unsafe { buffer.copy_to(at, &packed_form, at, len) }),
        best_time(|| pack(black_box(Cursor { memory, packed }))),
        // SAFETY: as above.
        in_fragments(&|at, len| unsafe { packed_form.copy_to(at, &buffer, at, len) }),
        best_time(|| unpack(black_box(Cursor { memory, packed }))),
    ];
    println!("{name:<24}{}", times.map(|time| format!("{time:>12.0}")).concat());
}

macro_rules! compare {
    ($name:expr, $datatype:expr, |$cursor:ident| $plain:expr) => {
        compare($name, &$datatype.unwrap(), |mut $cursor| $plain, |mut $cursor| $plain)
    };
}

fn bytes(count: usize) -> Datatype {
    Datatype::contiguous(count as i64, Datatype::named(Named::Byte)).unwrap()
}

fn strided<T>(name: &str, count: usize, stride: usize) {
    let (count, stride) = black_box((count, stride));
    let datatype = Datatype::hvector(count as i64, 1, stride as i64, &bytes(size_of::<T>()));
    compare!(name, datatype, |cursor| (0..count).for_each(|block| cursor.copy::<T>(block * stride)));
}

fn transpose<T>(name: &str, rows: usize, columns: usize) {
    let (rows, columns, cell) = (black_box(rows), black_box(columns), size_of::<T>());
    let column = Datatype::vector(rows as i64, 1, columns as i64, &bytes(cell)).unwrap();
    compare!(name, Datatype::hvector(columns as i64, 1, cell as i64, &column), |cursor| {
        (0..columns).for_each(|column| (0..rows).for_each(|row| cursor.copy::<T>((row * columns + column) * cell)))
    });
}

/// Blocks of 1 to `longest` values, with gaps of 1 to `widest`.
fn scattered<T>(name: &str, longest: i64, widest: i64) {
    let (mut lengths, mut places, mut state, mut next) = (vec![], vec![], 1u32, 0);
    for _ in 0..4096 {
        state = state.wrapping_mul(1664525).wrapping_add(1013904223);
        let length = 1 + i64::from(state >> 20) % longest;
        lengths.push(length);
        places.push(next);
        next += length + 1 + i64::from(state >> 24) % widest;
    }
    compare!(name, Datatype::indexed(&lengths, &places, &bytes(size_of::<T>())), |cursor| {
        for (&length, &place) in lengths.iter().zip(&places) {
            (place..place + length).for_each(|index| cursor.copy::<T>(index as usize * size_of::<T>()));
        }
    });
}

fn records<A, B>(name: &str, count: usize, second: usize, extent: usize) {
    let fields = Datatype::structure(&[1, 1], &[0, second as i64], &[bytes(size_of::<A>()), bytes(size_of::<B>())]);
    compare!(name, Datatype::hvector(count as i64, 1, extent as i64, &fields.unwrap()), |cursor| {
        for record in 0..black_box(count) {
            cursor.copy::<A>(record * extent);
            cursor.copy::<B>(record * extent + second);
        }
    });
}

fn boxed(name: &str, edge: usize, part: [usize; 3]) {
    let (edge, [planes, rows, cells]) = black_box((edge, part));
    let part = part.map(|side| side as i64);
    compare!(name, Datatype::subarray(&[edge as i64; 3], &part, &[0; 3], Order::C, &bytes(8)), |cursor| {
        for plane in 0..planes {
            for row in 0..rows {
                (0..cells).for_each(|cell| cursor.copy::<f64>(((plane * edge + row) * edge + cell) * 8));
            }
        }
    });
}

fn reduction(op: Op, named: Named, count: usize) {
    let name = format!("{} {} {count}", op.name(), named.name());
    if chosen(&name) {
        let (left, mut right) = (vec![0u8; count * named.size()], vec![0u8; count * named.size()]);
        let time = best_time(|| {
            let (kernel, right) = (Kernel::of_named(black_box(op), black_box(named)).unwrap(), right.as_mut_ptr());
            // SAFETY: both operands have `count` elements.
            unsafe { kernel.apply(left.as_ptr(), right, right, left.len()) }
        });
        println!("{name:<40}{time:>8.1}");
    }
}

fn main() {
    println!("{:<24}{:>12}{:>12}{:>12}{:>12}", "nanoseconds", "pack", "plain loop", "unpack", "plain loop");
    strided::<f64>("column 4", 4, 32);
    strided::<f64>("column 64", 64, 512);
    strided::<f64>("column 1000", 1000, 8000);
    strided::<f64>("column 1024", 1024, 8192);
    strided::<u8>("every other byte", 4096, 2);
    strided::<f32>("every other float", 4096, 8);
    strided::<f64>("every other double", 4096, 16);
    strided::<[u8; 3]>("blocks of 3", 4096, 4);
    strided::<[f64; 3]>("blocks of 24", 4096, 80);
    strided::<[f64; 12]>("blocks of 96", 1024, 200);
    strided::<[f64; 25]>("blocks of 200", 1024, 400);
    boxed("face 64", 64, [64, 64, 1]);
    boxed("face 66", 66, [64, 64, 1]);
    boxed("face 66, two deep", 66, [64, 64, 2]);
    boxed("face 64, of rows", 64, [64, 1, 64]);
    transpose::<f64>("transpose 256", 256, 256);
    transpose::<f64>("transpose 300", 300, 300);
    transpose::<f64>("transpose 1024", 1024, 1024);
    transpose::<f32>("transpose 256, float", 256, 256);
    transpose::<[f64; 2]>("transpose 256, complex", 256, 256);
    transpose::<f64>("transpose 3 x 4096", 3, 4096);
    transpose::<f64>("transpose 4096 x 3", 4096, 3);
    records::<[f64; 3], [i32; 2]>("records of 64", 4096, 48, 64);
    records::<i16, i32>("records of 8", 4096, 4, 8);
    records::<[f64; 3], i32>("records of 200", 4096, 120, 200);
    scattered::<f64>("scattered doubles", 3, 4);
    scattered::<f64>("scattered sparsely", 1, 30);
    scattered::<u8>("scattered bytes", 30, 20);
    println!("\nfinding and applying a reduction");
    reduction(Op::Sum, Named::Double, 1);
    for named in [Named::Double, Named::Float, Named::Int, Named::Uint8, Named::LongDouble, Named::CDoubleComplex] {
        reduction(Op::Sum, named, 1024);
        reduction(Op::Prod, named, 1024);
    }
    reduction(Op::Max, Named::Double, 1024);
    reduction(Op::Land, Named::Int, 1024);
    reduction(Op::Bor, Named::Long, 1024);
    reduction(Op::MaxLoc, Named::DoubleInt, 1024);
    reduction(Op::Sum, Named::Real2, 1024);
    reduction(Op::Sum, Named::Bfloat16, 1024);
    reduction(Op::Sum, Named::Real16, 1024);
}

//! Files.

use crate::messages::{Particle, particle};
use crate::{assert_fails, numbers};
use dunlin::{Comm, ErrorKind, File, Max, Message, OpenOptions, Result, Strided, View, op};
use std::io::SeekFrom;

fn temporary<T: Message>(world: &Comm) -> Result<File<T>> {
    let path = std::env::temp_dir().join(format!("dunlin-test-{}", world.all_reduce(&std::process::id(), Max)?));
    let options = OpenOptions::new().read(true).write(true).create_new(true).delete_on_close(true);
    options.hint("cb_buffer_size", 4096).open(world, path)
}

#[dunlin::test(ranks = [1, 3])]
fn columns_make_a_matrix_behind_a_header(world: &Comm) -> Result<()> {
    let (rows, width, first) = (200, 7 * world.size(), 7 * world.rank());
    let matrix: Vec<_> = (0..rows * width).map(|index| particle(index as _)).collect();
    let header = temporary::<u8>(world)?;
    header.write_ordered(if world.rank() == 0 { "abc" } else { "" })?;
    let mut file = header.with_view::<Particle>(&View::block([rows, width], [0..rows, first..first + 7]).after(3))?;
    file.write_all(&Strided::new(&matrix[first..], [rows, 7], [width, 1])?)?;
    assert_eq!(file.seek(SeekFrom::Current(0))?, file.seek(SeekFrom::End(0))?);

    file.set_view(&View::all().after(3))?;
    let mut all = vec![particle(0); matrix.len() + 5];
    assert_eq!(file.read_at_all(0, &mut all)?, matrix.len());
    assert_eq!(all[..matrix.len()], matrix);
    file.close()
}

#[dunlin::test(ranks = [1, 3])]
fn operations_overlap(world: &Comm) -> Result<()> {
    let (rank, mine) = (world.rank(), numbers(world.rank(), 9000));
    let mut file = temporary::<u64>(world)?;
    file.set_view(&View::runs([rank..rank + 1, 10 + 2 * rank..12 + 2 * rank], 20))?;
    let owned = world.start(op::write(&file, mine[..3000].to_vec()).together())?;
    world.scope(|scope| scope.start(op::write(&file, &mine[3000..6000]).together()).map(drop))?;
    drop(world.start(op::write(&file, mine[6000..].to_vec()))?);
    owned.wait()?;
    file.sync()?;
    let (got, status) = world.start(op::read(&file, vec![0; 10_000]).at(0).together())?.wait()?;
    assert_eq!(got[..status.count], mine);
    let late = op::write(&file, &0);
    file.close()?;
    assert_eq!(world.call(late).unwrap_err().kind(), ErrorKind::File);
    Ok(())
}

#[dunlin::test(ranks = 3)]
fn the_shared_position_hands_out_each_item_once(world: &Comm) -> Result<()> {
    let file = temporary::<u64>(world)?;
    file.write_ordered(&numbers(world.rank(), 50))?;
    assert_eq!(file.shared_position()?, 150);
    file.seek_shared(SeekFrom::Start(0))?;
    let (mut item, mut sum) = (0, 0);
    while file.read_shared(&mut item)? == 1 {
        sum += item;
    }
    assert_eq!(world.all_reduce(&sum, dunlin::Sum)?, (0..3).flat_map(|rank| numbers(rank, 50)).sum());
    file.close()
}

#[dunlin::test(ranks = 2)]
fn faults_are_explained(world: &Comm) -> Result<()> {
    let mut file = temporary::<u8>(world)?;
    let error = file.set_view(&View::cyclic(1, 2 * world.rank(), 2)).unwrap_err();
    assert!(error.to_string().ends_with("the view's range 2..3 is not within 0..2"), "{error}");
    file.write_at_all(0, &[7, 1, 0])?;
    let (file, mut flags) = (file.with_view::<bool>(&View::all())?, [true; 3]);
    assert_fails(file.read(&mut flags), ErrorKind::Type, "File::read: the file holds a value that is not a valid bool");
    assert_eq!(flags, [false, true, false]);
    let cut = "File::read: the rest of the file has 3 bytes, which are not whole items of u16 of 2 bytes each";
    assert_fails(file.with_view::<u16>(&View::all())?.read(&mut [0; 2]), ErrorKind::Type, cut);

    let full = File::create(world, "/dev/full")?;
    assert_eq!(full.write(&1.5).unwrap_err().kind(), ErrorKind::NoSpace);
    for _ in 0..10 * world.rank() {
        drop(world.start(op::write(&full, vec![1.5]))?);
    }
    assert_eq!(full.close().unwrap_err().kind(), ErrorKind::NoSpace);
    Ok(())
}

//! Saves a grid that the ranks hold by columns, and loads it again by rows. The file is the same for any number of ranks.

use dunlin::{File, OpenOptions, Sum, View};

const SIDE: usize = 600;

fn main() {
    dunlin::launch(4);
    dunlin::run(|world| {
        let path = std::env::args().nth(1).unwrap_or("checkpoint.bin".into());
        let mine = SIDE * world.rank() / world.size()..SIDE * (world.rank() + 1) / world.size();

        let cell = |row: usize, column: usize| (row * SIDE + column) as f64;
        let columns: Vec<_> = (0..SIDE).flat_map(|row| mine.clone().map(move |column| cell(row, column))).collect();
        let mut file = File::create(world, &path)?;
        file.set_view(&View::block([SIDE, SIDE], [0..SIDE, mine.clone()]))?;
        file.write_all(&columns)?;
        file.sync()?;
        file.close()?;

        let mut rows = vec![0.0; mine.len() * SIDE];
        let file = OpenOptions::new().read(true).delete_on_close(true).open(world, &path)?;
        file.read_at_all((mine.start * SIDE) as u64, &mut rows)?;
        file.close()?;

        let right = rows.iter().enumerate().filter(|&(index, &value)| value == cell(mine.start, index)).count();
        let right = world.all_reduce(&right, Sum)?;
        if world.rank() == 0 {
            println!("{right} of {} cells came back", SIDE * SIDE);
        }
        Ok(())
    })
}

use dunlin::Sum;

fn main() {
    dunlin::launch(4); // Starts four ranks, unless mpiexec or srun started this one.
    dunlin::run(|world| {
        let total = world.all_reduce(&world.rank(), Sum)?;
        println!("rank {} of {}: the ranks add up to {total}", world.rank(), world.size());
        Ok(())
    })
}

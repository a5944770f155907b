//! Passes a token around a ring. Each rank adds its own number.

fn main() {
    dunlin::launch(4);
    dunlin::run(|world| {
        let (rank, size) = (world.rank(), world.size());
        let (next, previous) = ((rank + 1) % size, (rank + size - 1) % size);
        if rank == 0 {
            let mut token: usize = 0;
            world.send_recv(&0_usize, next, &mut token, previous)?;
            println!("the token came back as {token}");
        } else {
            let token: usize = world.recv(previous)?;
            world.send(&(token + rank), next)?;
        }
        Ok(())
    })
}

use dunlin::Comm;

fn communicator_on_another_thread(world: Comm) {
    std::thread::spawn(move || world.barrier());
}

fn main() {}

use dunlin::Message;

#[derive(Clone, Copy, Message)]
enum NoRepresentation {
    A,
}

#[derive(Clone, Copy, Message)]
#[repr(u8)]
enum WithFields {
    A(u8),
}

#[derive(Clone, Copy, Message)]
union Overlaid {
    byte: u8,
    word: u32,
}

#[dunlin::test(ranks = [2, 0])]
fn no_ranks(_: &dunlin::Comm) {}

fn main() {}

mod checker;
mod choice;
mod proofs;

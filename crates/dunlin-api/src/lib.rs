//! One description of the MPI C interface, and what is generated from it.

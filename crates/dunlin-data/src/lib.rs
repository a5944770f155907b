//! Dunlin's datatypes, copy plans and reduction kernels.

//! Every figure that the cost model and the simulator use.

/// What a machine's parts cost. Times are in nanoseconds, and rates in bytes a nanosecond (GB/s).
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Figures {
    /// Processor time at each end of a message within a node.
    pub node_overhead: f64,
    /// The same where ranks share cores, and so find their rings out of the cache.
    pub crowded_overhead: f64,
    /// A message's flight within a node.
    pub node_latency: f64,
    /// Processor time at each end of a message between nodes.
    pub network_overhead: f64,
    pub network_latency: f64,
    /// Each direction of a node's one link.
    pub network_rate: f64,
    /// Starting a local copy or reduction.
    pub step_overhead: f64,
    /// Copying or reducing the first `cache_bytes` of a step.
    pub cache_rate: f64,
    /// Copying or reducing the rest.
    pub memory_rate: f64,
    pub cache_bytes: usize,
    /// Handing a core to another rank.
    pub context_switch: f64,
    /// How much a rank can send before its readers have to run.
    pub pool_bytes: usize,
    /// The usual piece of a long message. At most [`crate::MAX_PUBLISH`].
    pub piece_bytes: usize,
    /// The shortest piece that a pipeline is cut into.
    pub least_piece_bytes: usize,
    /// The most scratch for algorithms that hold a piece from every rank, and the longest segment of a vector.
    pub scratch_bytes: usize,
}

impl Default for Figures {
    fn default() -> Self {
        Self {
            node_overhead: 10.0,
            crowded_overhead: 30.0,
            node_latency: 65.0,
            network_overhead: 200.0,
            network_latency: 2000.0,
            network_rate: 10.0,
            step_overhead: 5.0,
            cache_rate: 40.0,
            memory_rate: 20.0,
            cache_bytes: 1 << 20,
            context_switch: 1200.0,
            pool_bytes: 1 << 20,
            piece_bytes: 128 << 10,
            least_piece_bytes: 16 << 10,
            scratch_bytes: 2 << 20,
        }
    }
}

impl Figures {
    /// For nodes that are joined by TCP, where every message costs system calls. A piece just fits in two of the
    /// kernel's packets, and half of one in one.
    pub fn tcp() -> Self {
        let (piece_bytes, least_piece_bytes) = (126 << 10, 126 << 7);
        Self { network_overhead: 2500.0, network_rate: 3.0, piece_bytes, least_piece_bytes, ..Self::default() }
    }

    /// The time to copy or reduce `bytes`.
    pub(crate) fn copy(&self, bytes: f64) -> f64 {
        let cached = bytes.min(self.cache_bytes as f64);
        cached / self.cache_rate + (bytes - cached) / self.memory_rate
    }

    /// Processor time at one end of a message, apart from its bytes.
    pub(crate) fn overhead(&self, far: bool, crowded: bool) -> f64 {
        match (far, crowded) {
            (true, _) => self.network_overhead,
            (false, true) => self.crowded_overhead,
            (false, false) => self.node_overhead,
        }
    }

    pub(crate) fn latency(&self, far: bool) -> f64 {
        if far { self.network_latency } else { self.node_latency }
    }
}

//! The info hints that have an effect.

/// Whether collective access goes through aggregators.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Buffering {
    #[default]
    Automatic,
    Always,
    Never,
}

/// A file's hints. Where ranks differ, rank 0's count.
#[derive(Clone, Copy, Debug, Default)]
pub struct Hints {
    pub(crate) window: Option<usize>,
    pub(crate) aggregators: Option<usize>,
    pub(crate) stripe: Option<usize>,
    pub(crate) reads: Buffering,
    pub(crate) writes: Buffering,
    pub(crate) permissions: Option<u32>,
}

/// The most bytes that an aggregator takes at a time.
const LONGEST_WINDOW: usize = 1 << 30;

impl Buffering {
    fn parse(value: &str) -> Option<Self> {
        match &*value.to_ascii_lowercase() {
            "true" | "enable" => Some(Self::Always),
            "false" | "disable" => Some(Self::Never),
            "automatic" => Some(Self::Automatic),
            _ => None,
        }
    }

    fn name(self) -> &'static str {
        ["automatic", "enable", "disable"][self as usize]
    }
}

impl Hints {
    /// These hints, with the changes that `given` has. As the standard allows, a value that makes no sense is ignored.
    pub fn updated(self, given: impl Fn(&str) -> Option<String>) -> Self {
        let value = |key| given(key).map(|value| value.trim().to_owned());
        let number = |key| Some(value(key)?.parse::<usize>().ok().filter(|&it| it > 0)?.min(LONGEST_WINDOW));
        // Other libraries report "true" as their default, and programs pass on what was reported.
        let both = value("collective_buffering").and_then(|it| Buffering::parse(&it));
        let both = both.map(|it| if it == Buffering::Always { Buffering::Automatic } else { it });
        let buffering = |key| value(key).and_then(|it| Buffering::parse(&it)).or(both);
        let permissions = value("file_perm").and_then(|it| u32::from_str_radix(&it, 8).ok());
        Self {
            window: number("cb_buffer_size").or(self.window),
            aggregators: number("cb_nodes").or(self.aggregators),
            stripe: number("striping_unit").or(number("cb_block_size")).or(self.stripe),
            reads: buffering("romio_cb_read").unwrap_or(self.reads),
            writes: buffering("romio_cb_write").unwrap_or(self.writes),
            permissions: permissions.filter(|&bits| bits <= 0o777).or(self.permissions),
        }
    }

    pub(crate) fn pairs(&self) -> impl Iterator<Item = (&'static str, String)> + use<> {
        let number = |value: Option<usize>| value.map(|value| value.to_string());
        let buffers = (self.reads, self.writes) != (Buffering::Never, Buffering::Never);
        let pairs = [
            ("collective_buffering", Some(buffers.to_string())),
            ("cb_buffer_size", number(self.window)),
            ("cb_nodes", number(self.aggregators)),
            ("striping_unit", number(self.stripe)),
            ("romio_cb_read", Some(self.reads.name().to_owned())),
            ("romio_cb_write", Some(self.writes.name().to_owned())),
            ("file_perm", self.permissions.map(|bits| format!("{bits:04o}"))),
        ];
        pairs.into_iter().filter_map(|(key, value)| Some((key, value?)))
    }
}

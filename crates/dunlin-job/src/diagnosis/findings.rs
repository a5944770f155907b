//! What `--check` finds. A finding does not stop the job; all are reported at its end.

use serde::{Deserialize, Serialize};

use super::folding::{PEER, Sentence, counted, fold, printable, write_folds};
use super::waits::describe;
use super::{Atlas, Member, Message, Site};

/// The most lines of a report.
const SHOWN: usize = 50;

/// A sentence in pieces, since only a launcher can name the places in it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Finding(Vec<Piece>);

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Piece {
    Text(String),
    Call(Site),
    Peer(Member),
    Envelope(Message),
}

impl Finding {
    fn and(mut self, piece: Piece) -> Self {
        self.0.push(piece);
        self
    }

    pub fn text(self, text: impl Into<String>) -> Self {
        self.and(Piece::Text(text.into()))
    }

    /// As in `MPI_Recv at ring.c:12`.
    pub fn call(self, site: &Site) -> Self {
        self.and(Piece::Call(site.clone()))
    }

    pub fn peer(self, peer: Member) -> Self {
        self.and(Piece::Peer(peer))
    }

    /// As in ` rank 1 with tag 6 on MPI_COMM_WORLD`.
    pub fn envelope(self, message: Message) -> Self {
        self.and(Piece::Envelope(message))
    }

    /// Findings with the same words and calls are one fault, whatever their peers.
    pub fn fault(&self) -> (String, Vec<Site>) {
        let texts = self.0.iter().filter_map(|piece| if let Piece::Text(text) = piece { Some(&**text) } else { None });
        let sites = self.0.iter().filter_map(|piece| if let Piece::Call(site) = piece { Some(site) } else { None });
        (texts.collect(), sites.cloned().collect())
    }

    pub fn sentence(&self, rank: u32, atlas: &mut impl Atlas) -> Sentence {
        let mut sentence = Sentence { rank, text: String::new(), peers: Vec::new() };
        for piece in &self.0 {
            match piece {
                Piece::Text(text) => sentence.text += &printable(text),
                Piece::Call(site) => sentence.text += &site.scene(atlas).to_string(),
                Piece::Peer(peer) => {
                    sentence.text.push(PEER);
                    sentence.peers.push(*peer);
                }
                Piece::Envelope(message) => describe(message, &mut sentence),
            }
        }
        sentence
    }
}

/// For a job of `size` ranks.
pub fn report_findings(mut findings: Vec<Sentence>, size: u32) -> String {
    findings.sort_by_key(|finding| finding.rank);
    let folds = fold(&findings, size);
    let mut report = format!("--check found {}", counted(folds.len(), "fault"));
    write_folds(&mut report, "", &folds, SHOWN);
    report
}

/// What one of the program's calls says of its data. Messages refer to it by their label.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Intent {
    pub site: Site,
    pub sent: Option<Signature>,
    pub expected: Option<Signature>,
}

/// The basic types in an item of a datatype, in runs: each a type's number, and bytes.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Signature {
    pub runs: Vec<(u8, u64)>,
    /// The runs are only the item's first.
    pub is_cut: bool,
}

impl Intent {
    pub fn encode(&self) -> Vec<u8> {
        postcard::to_stdvec(self).expect("it has only plain data")
    }

    /// Bytes may follow it.
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        postcard::from_bytes(bytes).ok()
    }
}

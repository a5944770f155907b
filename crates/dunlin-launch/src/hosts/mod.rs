//! The hosts that a job may use, and which ranks go to each.

pub mod mapping;
pub mod slurm;
pub mod syntax;

use serde::{Deserialize, Serialize};

/// A line of a hostfile, or an item of a list of hosts.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub name: String,
    pub login: Login,
    pub slots: usize,
    /// The most ranks that the host may get.
    pub most: Option<usize>,
}

impl Entry {
    pub fn new(name: &str, slots: usize) -> Entry {
        Entry { name: name.into(), login: Login::default(), slots, most: None }
    }

    /// The entry as an item of `-hosts`.
    pub fn item(&self) -> String {
        let host = Host { name: self.name.clone(), access: Access::Ssh(self.login.clone()) };
        let most = self.most.map(|most| format!(" max_slots={most}")).unwrap_or_default();
        format!("{} slots={}{most}", host.item(), self.slots)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Login {
    pub user: Option<String>,
    pub port: Option<u16>,
}

/// A host that has ranks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Host {
    pub name: String,
    pub access: Access,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Access {
    /// It is the one where the user ran the launcher.
    Direct,
    Ssh(Login),
    Slurm,
}

impl Host {
    /// The host as an item of `-hosts`.
    pub fn item(&self) -> String {
        let Access::Ssh(Login { user, port }) = &self.access else { return self.name.clone() };
        let user = user.as_ref().map(|user| format!(" user={user}")).unwrap_or_default();
        format!("{}{user}{}", self.name, port.map(|port| format!(" port={port}")).unwrap_or_default())
    }
}

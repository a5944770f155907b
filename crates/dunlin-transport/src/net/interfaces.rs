//! This host's addresses, and which of them the user allows.

use super::Network;
use crate::os::net::link_speed;
use ipnet::IpNet;
use std::cmp::Reverse;
use std::io;

pub struct Interface {
    pub name: String,
    /// Its address, with the length of its subnet's prefix.
    pub net: IpNet,
}

/// The interfaces to use, the fastest first. There is at least one.
pub fn usable(network: &Network<'_>) -> io::Result<Vec<Interface>> {
    let all: Vec<_> = if_addrs::get_if_addrs()?
        .into_iter()
        .filter(|found| !found.is_link_local() && (found.is_oper_up() || found.is_loopback()))
        .map(|found| {
            let prefix = match &found.addr {
                if_addrs::IfAddr::V4(address) => address.prefixlen,
                if_addrs::IfAddr::V6(address) => address.prefixlen,
            };
            Interface { net: IpNet::new_assert(found.ip(), prefix), name: found.name }
        })
        .collect();
    let mut chosen = choose(all, network.interfaces, network.one_host)?;
    chosen.sort_by_cached_key(|interface| (Reverse(link_speed(&interface.name)), interface.net.addr().is_ipv6()));
    Ok(chosen)
}

fn choose(all: Vec<Interface>, wanted: &[String], one_host: bool) -> io::Result<Vec<Interface>> {
    let is_loopback = |interface: &Interface| interface.net.addr().is_loopback();
    let loopback = one_host && all.iter().any(is_loopback) || all.iter().all(is_loopback);
    let names = |word: &String, interface: &Interface| {
        *word == interface.name || word.parse::<IpNet>().is_ok_and(|subnet| subnet.contains(&interface.net.addr()))
    };
    let (chosen, others): (Vec<_>, Vec<_>) = all.into_iter().partition(|interface| match wanted {
        [] => is_loopback(interface) == loopback,
        _ => wanted.iter().any(|word| names(word, interface)),
    });
    if !chosen.is_empty() {
        return Ok(chosen);
    }
    let others: Vec<_> = others.iter().map(|interface| format!("{} ({})", interface.name, interface.net)).collect();
    Err(io::Error::other(match others[..] {
        [] => "no interface of this host is up".into(),
        _ => format!("DUNLIN_INTERFACE is {:?}, but this host has only {}", wanted.join(","), others.join(", ")),
    }))
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    fn chosen(wanted: &[&str], one_host: bool) -> Result<Vec<String>, String> {
        let all = [("lo", "127.0.0.1/8"), ("eth0", "10.1.2.3/16"), ("ib0", "fd00::5/64")]
            .map(|(name, net)| Interface { name: name.into(), net: net.parse().unwrap() });
        let wanted: Vec<_> = wanted.iter().map(|&word| word.into()).collect();
        let chosen = choose(all.into(), &wanted, one_host).map_err(|error| error.to_string())?;
        Ok(chosen.into_iter().map(|interface| interface.name).collect())
    }

    #[test]
    fn only_a_job_on_one_host_uses_loopback_unasked() {
        assert_eq!(chosen(&[], false).unwrap(), ["eth0", "ib0"]);
        assert_eq!(chosen(&[], true).unwrap(), ["lo"]);
    }

    #[test]
    fn names_and_subnets_narrow_the_choice() {
        assert_eq!(chosen(&["ib0", "eth7"], true).unwrap(), ["ib0"]);
        assert_eq!(chosen(&["10.0.0.0/8"], false).unwrap(), ["eth0"]);
        assert_eq!(chosen(&["fd00::/16", "lo"], false).unwrap(), ["lo", "ib0"]);
        let error = chosen(&["eth1"], false).unwrap_err();
        assert!(error.contains("\"eth1\"") && error.contains("eth0 (10.1.2.3/16)"), "{error}");
    }
}

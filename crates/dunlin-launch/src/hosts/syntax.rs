//! Reads MPICH's and Open MPI's hostfiles and lists of hosts, as one grammar.

use std::net::Ipv6Addr;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::Entry;
use crate::plan::MOST_RANKS;

pub fn read_hostfile(path: &Path) -> Result<Vec<Entry>> {
    let text = std::fs::read_to_string(path).with_context(|| format!("cannot read hostfile {}", path.display()))?;
    hostfile(&text).with_context(|| format!("hostfile {}", path.display()))
}

fn hostfile(text: &str) -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    for (number, line) in (1..).zip(text.trim_start_matches('\u{feff}').lines()) {
        ensure!(!line.trim().contains('\r'), "line {number} has a bare carriage return; end lines with a newline");
        let content = line.split('#').next().unwrap_or_default().trim();
        if !content.is_empty() {
            entries.push(entry(content).with_context(|| format!("line {number}, {:?}", start_of(content)))?);
        }
    }
    ensure!(!entries.is_empty(), "it names no host");
    Ok(entries)
}

/// Reads hosts that commas separate.
pub fn list(text: &str) -> Result<Vec<Entry>> {
    let items = text.split(',').map(str::trim).filter(|item| !item.is_empty());
    let entries = items.map(|item| entry(item).with_context(|| format!("{item:?}"))).collect::<Result<Vec<_>>>()?;
    ensure!(!entries.is_empty(), "it names no host");
    Ok(entries)
}

fn start_of(text: &str) -> &str {
    &text[..text.floor_char_boundary(80)]
}

fn entry(text: &str) -> Result<Entry> {
    let text = text.split('=').map(str::trim).collect::<Vec<_>>().join("=");
    let (user, rest) = match text.split_once('@') {
        Some((user, rest)) if !user.contains(char::is_whitespace) => (Some(user), rest),
        _ => (None, &*text),
    };
    let (name, rest) = split_name(rest)?;
    let mut entry = Entry::new(name, 1);
    let mut slots = None;
    entry.login.user = user.map(|user| plain("user", user).map(String::from)).transpose()?;

    let rest = rest.trim_start();
    let (has_colon, rest) = rest.strip_prefix(':').map_or((false, rest), |rest| (true, rest));
    let mut fields = rest.split_whitespace().peekable();
    if let Some(number) = fields.next_if(|field| has_colon || field.starts_with(|c: char| c.is_ascii_digit())) {
        slots = Some(count("the number of slots", number)?);
    }
    ensure!(slots.is_some() || !has_colon, "the number of slots is missing after the colon");
    for field in fields {
        let Some((key, value)) = field.split_once('=') else {
            bail!("{:?} is not NAME=VALUE, as slots=4 is; name one host at a time", start_of(field));
        };
        match &*key.to_ascii_lowercase() {
            "slots" | "slot" | "cpu" | "cpus" | "count" => {
                ensure!(slots.replace(count(key, value)?).is_none(), "it gives the number of slots twice");
            }
            "max_slots" | "max-slots" | "slots_max" | "slots-max" => entry.most = Some(count(key, value)?),
            "user" | "username" | "user-name" | "user_name" => entry.login.user = Some(plain("user", value)?.into()),
            "port" => {
                let port = value.parse().ok().filter(|&port| port > 0);
                entry.login.port = Some(port.with_context(|| format!("port is {value:?}, but must be 1 to 65535"))?);
            }
            // Dunlin finds addresses and binds ranks by itself.
            "ifhn" | "binding" => {}
            _ => bail!("{:?} is not slots, max_slots, user or port", start_of(key)),
        }
    }
    entry.slots = slots.or(entry.most).unwrap_or(1);
    ensure!(entry.most.is_none_or(|most| most >= entry.slots), "max_slots is less than slots");
    Ok(entry)
}

fn split_name(text: &str) -> Result<(&str, &str)> {
    let is_ipv6 = |name: &str| {
        let (address, zone) = name.split_once('%').unwrap_or((name, "none"));
        address.parse::<Ipv6Addr>().is_ok() && plain("zone", zone).is_ok()
    };
    let word = text.split(char::is_whitespace).next().unwrap_or_default();
    match text.strip_prefix('[').and_then(|text| text.split_once(']')) {
        Some((name, rest)) if is_ipv6(name) => Ok((name, rest)),
        _ if is_ipv6(word) => Ok(text.split_at(word.len())),
        _ => {
            let (name, rest) = text.split_at(word.find(':').unwrap_or(word.len()));
            Ok((plain("host", name)?, rest))
        }
    }
}

/// Names go into `ssh`'s command line, where they must not pass for flags or for a shell's syntax.
fn plain<'a>(kind: &str, name: &'a str) -> Result<&'a str> {
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte));
    ensure!(
        is_plain && !name.is_empty() && !name.starts_with('-'),
        "{:?} is not a {kind} name, which has letters, digits, dots, hyphens and underscores",
        start_of(name)
    );
    Ok(name)
}

fn count(what: &str, value: &str) -> Result<usize> {
    let count = value.parse().ok().filter(|&count| count <= MOST_RANKS);
    count.with_context(|| format!("{what} is {:?}, but must be a whole number up to {MOST_RANKS}", start_of(value)))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::hosts::Login;

    #[test]
    fn addresses_users_and_limits_are_read() {
        let entries =
            hostfile("\u{feff}[fd00::1]:4\nfd00::2 slots=2\nme@n1 port=2222 max-slots=8\nn2:3 ifhn=ib2").unwrap();
        let login = Login { user: Some("me".into()), port: Some(2222) };
        let third = Entry { login, most: Some(8), ..Entry::new("n1", 8) };
        assert_eq!(entries, [Entry::new("fd00::1", 4), Entry::new("fd00::2", 2), third, Entry::new("n2", 3)]);
        assert_eq!(list("a, b:2,").unwrap(), [Entry::new("a", 1), Entry::new("b", 2)]);
    }

    #[test]
    fn a_bad_line_is_named() {
        for (line, cause) in [
            ("n1:four", "slots is \"four\""),
            ("n1:", "missing after the colon"),
            ("n1 slots=-1", "slots is \"-1\""),
            ("n1:2 slots=3", "twice"),
            ("n1 slots=4 max_slots=2", "less than slots"),
            ("n1 solts=4", "\"solts\" is not slots"),
            ("n1 n2", "one host at a time"),
            ("n1,n2", "not a host name"),
            ("-oProxyCommand", "not a host name"),
            ("n1 user=a;b", "not a user name"),
        ] {
            let error = format!("{:#}", hostfile(&format!("# hosts\nn0\n{line}\n")).unwrap_err());
            assert!(error.starts_with(&format!("line 3, {line:?}")) && error.contains(cause), "{error}");
        }
        assert!(hostfile("n0\n# hides\rn1\n").unwrap_err().to_string().starts_with("line 2 has a bare carriage"));
        assert_eq!(hostfile("# none\n").unwrap_err().to_string(), "it names no host");
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn every_spelling_reads_the_same(lines in prop::collection::vec((
            "[ \t]{0,2}",
            "[a-z0-9][a-z0-9._-]{0,8}",
            "( ?: ?|[ \t]{1,3}((slots|SLOTS|cpu) ?= ?)?)",
            0..=MOST_RANKS,
            "[ \t]{0,2}(#[ -~]{0,9})?\r?\n(\r?\n|#[^\r\n]*\n)?",
        ), 1..6)) {
            let text = lines.iter().map(|(pad, name, joint, slots, end)| format!("{pad}{name}{joint}{slots}{end}"));
            let expected: Vec<_> = lines.iter().map(|(_, name, _, slots, _)| Entry::new(name, *slots)).collect();
            prop_assert_eq!(hostfile(&text.collect::<String>()).unwrap(), expected);
        }

        #[test]
        fn whatever_is_accepted_is_safe_in_a_command(text in "([-a1:=@ \\[\\]%;$'é]|slots|user|::1){0,8}") {
            for entry in hostfile(&text).unwrap_or_default() {
                for word in entry.login.user.into_iter().chain([entry.name]) {
                    prop_assert!(!word.is_empty() && !word.starts_with('-'));
                    prop_assert!(!word.contains([' ', ';', '$', '\'', '@']));
                }
            }
        }
    }
}

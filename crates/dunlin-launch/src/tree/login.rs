//! The command that starts an agent on another host, and what travels there.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use anyhow::{Context, Result};
use dunlin_job::{Settings, settings};

use super::{Travel, agent};
use crate::hosts::{Access, Host, Login};
use crate::os::streams;
use crate::plan::Plan;

/// Variables that describe a host or a login, by how their names start. Each host keeps its own.
const STAY_BEHIND: [&str; 10] = [
    "HOSTNAME=",
    "HOST=",
    "DISPLAY=",
    "XAUTHORITY=",
    "KRB5CCNAME=",
    "DBUS_SESSION_BUS_ADDRESS=",
    "XDG_RUNTIME_DIR=",
    "XDG_SESSION_",
    "SSH_",
    "SLURMD_",
];

/// These describe the job's tasks. `srun` would apply them to the agent, which is one task that needs all of the job's
/// share of its node, or rewrite them to describe it. So they go round `srun`.
const SHAPE_TASKS: [&str; 16] = [
    "SLURM_NTASKS",
    "SLURM_NPROCS",
    "SLURM_NNODES",
    "SLURM_TASKS_PER_NODE",
    "SLURM_CPUS_PER_TASK",
    "SRUN_CPUS_PER_TASK",
    "SLURM_TRES_PER_TASK",
    "SLURM_GPUS_PER_TASK",
    "SLURM_NTASKS_PER_NODE",
    "SLURM_NTASKS_PER_SOCKET",
    "SLURM_NTASKS_PER_CORE",
    "SLURM_NTASKS_PER_GPU",
    "SLURM_DISTRIBUTION",
    "SLURM_HOSTFILE",
    "SLURM_EXACT",
    "SLURM_LABELIO",
];

impl Travel {
    pub fn from_here(plan: &Plan) -> Result<Travel> {
        let environment: Vec<_> = std::env::vars_os().filter(|(name, _)| travels(name)).collect();
        let chosen: BTreeMap<_, _> = environment.iter().chain(&plan.environment).cloned().collect();
        let Settings { fanout, host_timeout, .. } = Settings::from_variables(&chosen)?;
        let command = chosen.get(OsStr::new(settings::SSH)).map_or(&[][..], |command| command.as_bytes());
        let words = command.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
        let ssh: Vec<OsString> = words.map(|word| OsStr::from_bytes(word).into()).collect();
        Ok(Travel {
            launcher: std::env::current_exe().context("cannot find this program")?,
            folder: std::env::current_dir().context("cannot find the working folder")?,
            environment,
            outputs: streams::destinations().map(|(_, file)| streams::Terminal::of(file)).collect(),
            ssh: if ssh.is_empty() { vec!["ssh".into()] } else { ssh },
            fanout,
            host_timeout,
        })
    }

    /// The variables that `host` adds to those of its login. `srun` has already brought the rest, and adjusted them.
    pub fn variables_for(&self, host: &Host) -> impl Iterator<Item = (OsString, OsString)> {
        let all = host.access != Access::Slurm;
        self.environment.iter().filter(move |(name, _)| all || shapes_tasks(name)).cloned()
    }

    /// The words and the environment of the command that starts `host`'s agent.
    pub fn login(&self, host: &Host) -> (Vec<OsString>, BTreeMap<OsString, OsString>) {
        let words = match &host.access {
            Access::Ssh(login) => self.ssh(&host.name, login),
            Access::Slurm | Access::Direct => self.srun(&host.name),
        };
        (words, std::env::vars_os().filter(|(name, _)| !shapes_tasks(name)).collect())
    }

    fn ssh(&self, name: &str, Login { user, port }: &Login) -> Vec<OsString> {
        let mut words = self.ssh.clone();
        if Path::new(&words[0]).ends_with("ssh") {
            // The first value of an option wins, so the user's come first. A master connection of this login's own
            // would outlive it.
            let timeout = format!("-oConnectTimeout={}", self.host_timeout.as_secs() / 2);
            words.extend(["-T", "-x", "-oBatchMode=yes", "-oControlMaster=no", &timeout].map(OsString::from));
        }
        words.extend(user.iter().flat_map(|user| ["-l".into(), user.into()]));
        words.extend(port.iter().flat_map(|port| ["-p".into(), port.to_string().into()]));
        // This is all that the host's shell sees. The user's words go through the connection.
        let quoted = self.launcher.as_os_str().as_bytes().split(|&byte| byte == b'\'').collect::<Vec<_>>();
        let command = [b"exec '", &*quoted.join(&b"'\\''"[..]), b"' ", agent::FLAG.as_bytes()].concat();
        words.extend([name.into(), OsString::from_vec(command)]);
        words
    }

    fn srun(&self, name: &str) -> Vec<OsString> {
        let flags = "--nodes=1 --ntasks=1 --overlap --whole --cpu-bind=none --mpi=none --export=ALL --chdir=/ \
                     --unbuffered --input=0 --quiet --job-name=dunlin";
        let node = format!("--nodelist={name}");
        let words = ["srun", &node].into_iter().chain(flags.split(' ')).map(OsString::from);
        words.chain([self.launcher.clone().into(), agent::FLAG.into()]).collect()
    }
}

fn travels(name: &OsStr) -> bool {
    let assignment = [name.as_bytes(), b"="].concat();
    !STAY_BEHIND.iter().any(|start| assignment.starts_with(start.as_bytes()))
}

fn shapes_tasks(name: &OsStr) -> bool {
    SHAPE_TASKS.iter().any(|known| name == *known)
}

/// What to do about what a failed login wrote.
pub fn advice(complaint: &str, launcher: &Path) -> Option<String> {
    let launcher = launcher.display().to_string();
    Some(match () {
        _ if complaint.contains(&launcher) => format!("install Dunlin there too, as {launcher}"),
        _ if complaint.contains(agent::FLAG) => format!("{launcher} there is not this version of Dunlin"),
        _ if complaint.contains("Permission denied") => "ssh must log in with no password; see ssh-copy-id".into(),
        _ if complaint.contains("Host key verification") => "log in once with ssh, and check the host's key".into(),
        _ => return None,
    })
}

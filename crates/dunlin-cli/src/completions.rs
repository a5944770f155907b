//! Scripts that let shells complete the words of `dunlin`, `mpiexec` and `mpirun`.

use clap::{Arg, ArgAction, CommandFactory, ValueHint};
use clap_complete::Shell;

use crate::{Command, LAUNCHERS, bench};

/// One script for all the commands. Zsh and PowerShell take only one command a script.
pub fn script(shell: Shell) -> Vec<u8> {
    let several = matches!(shell, Shell::Bash | Shell::Fish | Shell::Elvish);
    commands().take(if several { usize::MAX } else { 1 }).flat_map(|command| script_for(command, shell)).collect()
}

/// The scripts of an installed tree, at the paths where shells look.
pub fn files() -> impl Iterator<Item = (String, Vec<u8>)> {
    commands().flat_map(|command| {
        let name = command.get_name();
        let places = [
            (Shell::Bash, format!("share/bash-completion/completions/{name}")),
            (Shell::Zsh, format!("share/zsh/site-functions/_{name}")),
            (Shell::Fish, format!("share/fish/vendor_completions.d/{name}.fish")),
        ];
        places.map(|(shell, path)| (path, script_for(command.clone(), shell)))
    })
}

fn commands() -> impl Iterator<Item = clap::Command> {
    let bench = |command| with_flags(command, bench::USAGE).arg(Arg::new("SUITE").value_parser(["balance"]));
    let dunlin = Command::command().mut_subcommand("run", with_launcher_flags).mut_subcommand("bench", bench);
    [dunlin].into_iter().chain(LAUNCHERS.map(|name| with_launcher_flags(clap::Command::new(name))))
}

fn script_for(mut command: clap::Command, shell: Shell) -> Vec<u8> {
    let (name, mut script) = (command.get_name().to_owned(), Vec::new());
    clap_complete::generate(shell, &mut command, name, &mut script);
    script
}

fn with_launcher_flags(command: clap::Command) -> clap::Command {
    let program = Arg::new("PROGRAM").num_args(1..).trailing_var_arg(true).value_hint(ValueHint::CommandWithArguments);
    with_flags(command, dunlin_launch::USAGE).arg(program)
}

/// Some commands have a grammar of their own, so flags are read from their help, where a line is `FLAGS [VALUE]  TEXT`.
fn with_flags(command: clap::Command, usage: &'static str) -> clap::Command {
    let lines = usage.lines().filter_map(|line| line.strip_prefix("  ")?.split_once("  "));
    let flags = lines.flat_map(|(spelling, help)| {
        let action = if spelling.rsplit(' ').next().is_some_and(|last| last.starts_with('-')) {
            ArgAction::SetTrue
        } else {
            ArgAction::Set
        };
        spelling.split([',', ' ']).filter(|word| word.starts_with('-')).map(move |word| {
            let name = word.trim_start_matches('-');
            let flag = Arg::new(name).help(help.trim()).action(action.clone());
            if let Ok(letter) = name.parse::<char>() { flag.short(letter) } else { flag.long(name) }
        })
    });
    command.disable_help_flag(true).args(flags)
}

//! Control variables: the library's settings, under the names of their environment variables.

use super::categories::Subject;
use super::{Result, ToolError, ToolHandle, at, binding, count, give_text, index_of, tools, verbosity};
use crate::abi::Family;
use crate::args::{Address, Array, Constant, Text, TypeHandle};
use crate::constants::standard::{self, T_SCOPE_ALL_EQ, T_SCOPE_LOCAL, T_SCOPE_READONLY};
use dunlin_data::Named;
use dunlin_engine::{Collective, tools as engine};
use dunlin_job::Settings;
use std::collections::BTreeMap;
use std::sync::LazyLock;

/// The room for a text and its closing zero.
const TEXT_ROOM: i32 = 1024;
/// Stands for the default of a setting that has no other name.
const AUTOMATIC: &str = "auto";

pub(super) type Handles = BTreeMap<ToolHandle, &'static Control>;

enum Value {
    Number(fn(&Settings) -> u64),
    Text(fn(&Settings) -> String),
    Algorithm(Collective),
}

pub(super) struct Control {
    name: String,
    description: String,
    subject: Subject,
    scope: i32,
    value: Value,
}

static CONTROLS: LazyLock<Vec<Control>> = LazyLock::new(|| {
    use {Subject::*, Value::*};
    let control = |name: &str, subject, scope, value, description: &str| Control {
        name: format!("DUNLIN_{}", name.to_uppercase()),
        description: description.into(),
        subject,
        scope,
        value,
    };
    let budget = Number(|settings| settings.eager_budget as u64);
    let cross_memory = Text(|settings| if settings.cross_memory { "on" } else { "off" }.into());
    let transport = Text(|settings| format!("{:?}", settings.transport).to_lowercase());
    let interfaces = Text(|settings| settings.interfaces.join(","));
    let ports =
        Text(|settings| settings.ports.iter().map(|ports| format!("{}-{}", ports.start(), ports.end())).collect());
    let timeout = Number(|settings| settings.host_timeout.as_secs());
    let mut controls = vec![
        control("eager_budget", Messages, T_SCOPE_LOCAL, budget, "Unexpected bytes held before senders must wait."),
        control(
            "cross_memory",
            Messages,
            T_SCOPE_LOCAL,
            cross_memory,
            "Whether ranks read each other's memory: on, off.",
        ),
        control("transport", Network, T_SCOPE_READONLY, transport, "The transport between all ranks: auto, tcp, ofi."),
        control("interface", Network, T_SCOPE_READONLY, interfaces, "The interfaces that may be used; empty for all."),
        control("ports", Network, T_SCOPE_READONLY, ports, "The ports that may be listened on; empty for any."),
        control("host_timeout", Network, T_SCOPE_READONLY, timeout, "Seconds of silence after which a host is lost."),
    ];
    controls.extend(Collective::ALL.into_iter().filter(|collective| !collective.is_neighborhood()).map(|collective| {
        let choices: Vec<_> = std::iter::once(AUTOMATIC).chain(collective.algorithms()).collect();
        let description = format!("The algorithm of {}: {}.", collective.name(), choices.join(", "));
        control(collective.name(), Collectives, T_SCOPE_ALL_EQ, Algorithm(collective), &description)
    }));
    controls
});

pub(super) fn subjects() -> impl Iterator<Item = Subject> {
    CONTROLS.iter().map(|control| control.subject)
}

fn control(handle: ToolHandle) -> Result<&'static Control> {
    tools()?.controls.get(&handle).copied().ok_or(ToolError::HANDLE)
}

pub fn t_cvar_get_num() -> Result<usize> {
    count(&CONTROLS)
}

pub fn t_cvar_get_index(name: Text) -> Result<usize> {
    index_of(name, CONTROLS.iter().map(|control| control.name.as_str()))
}

pub fn t_cvar_get_info(
    index: i32,
    name: Text,
    name_room: Array<i32>,
    description: Text,
    description_room: Array<i32>,
) -> Result<(Constant, TypeHandle, ToolHandle, Constant, Constant)> {
    let control = at(&CONTROLS, index)?;
    give_text(&control.name, name, name_room)?;
    give_text(&control.description, description, description_room)?;
    let datatype =
        TypeHandle::of(if let Value::Number(_) = control.value { Named::UnsignedLongLong } else { Named::Char });
    Ok((verbosity(), datatype, ToolHandle::NULL, binding(false), Constant(Family::Scope, control.scope)))
}

pub fn t_cvar_handle_alloc(index: i32, _object: Address) -> Result<(ToolHandle, i32)> {
    let (control, mut tools) = (at(&CONTROLS, index)?, tools()?);
    let handle = tools.new_handle();
    tools.controls.insert(handle, control);
    Ok((handle, if let Value::Number(_) = control.value { 1 } else { TEXT_ROOM }))
}

pub fn t_cvar_handle_free(handle: &mut ToolHandle) -> Result<()> {
    tools()?.controls.remove(handle).ok_or(ToolError::HANDLE)?;
    *handle = ToolHandle::NULL;
    Ok(())
}

pub fn t_cvar_read(handle: ToolHandle, place: Address) -> Result<()> {
    let control = control(handle)?;
    let settings = engine::settings().map_err(|_| ToolError(standard::T_ERR_NOT_ACCESSIBLE))?;
    let text = match control.value {
        Value::Number(number) => return Ok(place.array().write([number(&settings)])?),
        Value::Text(text) => text(&settings),
        Value::Algorithm(collective) => settings.algorithm(collective.name()).unwrap_or(AUTOMATIC).into(),
    };
    Ok(place.text().write(text, TEXT_ROOM).map(drop)?)
}

pub fn t_cvar_write(handle: ToolHandle, place: Address) -> Result<()> {
    let control = control(handle)?;
    let value = match control.value {
        _ if control.scope == T_SCOPE_READONLY => return Err(ToolError(standard::T_ERR_CVAR_SET_NEVER)),
        Value::Number(_) => place.array::<u64>().read(1)?[0].to_string(),
        Value::Algorithm(_) if place.text().read()?.eq_ignore_ascii_case(AUTOMATIC.as_bytes()) => String::new(),
        _ => String::from_utf8_lossy(place.text().read()?).into_owned(),
    };
    engine::change_setting(&control.name, &value).map_err(|_| ToolError::INVALID)
}

//! Publishing ports under names.

use crate::{Engine, Error, ErrorClass, Result, error};
use dunlin_job::names::Names;
use std::io;

impl Engine {
    fn with_names<T>(&mut self, class: ErrorClass, work: impl FnOnce(&mut Names) -> io::Result<T>) -> Result<T> {
        let names = match &mut self.outside.names {
            Some(names) => names,
            none => none.insert(Names::of_this_user().map_err(|cause| Error::new(class, cause))?),
        };
        work(names).map_err(|cause| Error::new(class, format_args!("cannot use {}: {cause}", names.folder().display())))
    }

    /// The name lasts until this process finalizes or ends.
    pub fn publish_name(&mut self, service: &[u8], port: &[u8]) -> Result<()> {
        let published = self.with_names(ErrorClass::Service, |names| names.publish(service, port))?;
        published.ok_or_else(|| error!(Service, "service_name \"{}\" is already published", service.escape_ascii()))
    }

    pub fn unpublish_name(&mut self, service: &[u8], port: &[u8]) -> Result<()> {
        let (found, service) =
            (self.with_names(ErrorClass::Service, |names| names.unpublish(service, port))?, service.escape_ascii());
        found.ok_or_else(|| error!(Service, "service_name \"{service}\" is not published with that port"))
    }

    pub fn look_up_name(&mut self, service: &[u8]) -> Result<Vec<u8>> {
        let port = self.with_names(ErrorClass::Name, |names| names.look_up(service))?;
        port.ok_or_else(|| error!(Name, "service_name \"{}\" is not published", service.escape_ascii()))
    }
}

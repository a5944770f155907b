//! The files behind handles.

use super::datareps::Datarep;
use super::table::{Table, lock};
use super::types::Widths;
use crate::api::check_running;
use crate::args::{Comm, File, TypeHandle};
use crate::fault::Result;
use dunlin_data::{Datatype, Named};
use dunlin_engine::RequestId;
use dunlin_io::Access;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

static FILES: Table<File, FileObject> = Table::new();

/// By the communicator that their requests belong to.
static BY_COMM: Mutex<BTreeMap<Comm, File>> = Mutex::new(BTreeMap::new());

pub struct FileObject {
    pub file: dunlin_io::File,
    pub view: Mutex<GivenView>,
    /// The split collective that has begun, with its position's offset at 0.
    pub split: Mutex<Option<(Access, RequestId)>>,
}

/// The arguments of `MPI_File_set_view`.
#[derive(Clone)]
pub struct GivenView {
    pub displacement: u64,
    pub etype: GivenType,
    pub filetype: GivenType,
    pub datarep: Datarep,
}

/// It outlasts the handle that it was given by.
#[derive(Clone)]
pub struct GivenType(pub Datatype, Widths);

impl GivenType {
    pub fn of(handle: TypeHandle) -> Result<Self> {
        Ok(Self(handle.committed()?.clone(), handle.object()?.widths.clone()))
    }

    pub fn into_handle(self) -> Result<TypeHandle> {
        TypeHandle::create(self.0, self.1, true)
    }
}

impl File {
    pub fn new(file: dunlin_io::File) -> Result<Self> {
        let (comm, bytes) = (file.comm(), GivenType::of(TypeHandle::of(Named::Byte))?);
        let view = GivenView { displacement: 0, etype: bytes.clone(), filetype: bytes, datarep: Datarep::Native };
        let handle = FILES.insert(FileObject { file, view: view.into(), split: Mutex::default() })?;
        lock(&BY_COMM).insert(comm.into(), handle);
        Ok(handle)
    }

    pub fn get(self) -> Result<Arc<FileObject>> {
        check_running()?;
        FILES.get(self)
    }

    pub fn release(self) -> Result<()> {
        lock(&BY_COMM).remove(&self.get()?.file.comm().into());
        FILES.release(self)
    }

    /// The file whose requests belong to this communicator.
    pub fn with_comm(comm: Comm) -> Option<Self> {
        lock(&BY_COMM).get(&comm).copied()
    }
}

//! Names outside the standard that programs built against MPICH or Intel MPI import, often without calling them.

use crate::abi::{Abi, Mpich};
use crate::args::{Comm, Handle};
use crate::fault::{abort, fault, raise};

pub const ABSENT: &str = "Dunlin does not have this extension, which is not part of MPI";

/// Fails a call of the extension `name`.
pub fn absent(name: &str) -> i32 {
    let fault = fault!(UnsupportedOperation, "{ABSENT}");
    raise(Mpich::DIALECT, name, Comm::NULL.into(), fault)
}

/// For the calls by which the C++ bindings register a callback. They cannot return an error.
pub fn no_cxx_callbacks() -> ! {
    abort(1, "Dunlin cannot call a callback of the MPI:: C++ bindings, which MPI 3.0 removed; use the C function")
}

#[doc(hidden)]
#[macro_export]
macro_rules! export_extensions {
    (absent: $($name:ident)*) => {$(
        const _: () = {
            #[unsafe(export_name = concat!("MPIX_", stringify!($name)))]
            extern "C-unwind" fn absent() -> i32 {
                $crate::extensions::absent(concat!("MPIX_", stringify!($name)))
            }
        };
    )*};
    (answer no: $($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        pub extern "C" fn $name() -> i32 {
            0
        }
    )*};
    (callbacks: $($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        pub extern "C" fn $name() {
            $crate::extensions::no_cxx_callbacks()
        }
    )*};
    () => {
        // Dunlin reads no memory of a graphics card.
        $crate::export_extensions!(answer no: MPIX_Query_cuda_support MPIX_Query_hip_support MPIX_Query_ze_support);

        #[unsafe(no_mangle)]
        pub extern "C" fn MPIX_GPU_query_support(_kind: i32, is_supported: Option<&mut i32>) -> i32 {
            is_supported.into_iter().for_each(|flag| *flag = 0);
            0
        }

        $crate::export_extensions!(callbacks: MPII_Errhandler_set_cxx MPII_Keyval_set_proxy MPII_Op_set_cxx);
        $crate::export_extensions!(absent:
            Allreduce_enqueue Allreduce_enqueue_c Async_get_state Async_spawn Async_start Comm_agree
            Comm_create_errhandler_x Comm_failure_ack Comm_failure_get_acked Comm_get_failed Comm_get_stream Comm_revoke
            Comm_shrink Comm_test_threadcomm Delete_error_class Delete_error_code Delete_error_string
            File_create_errhandler_x Get_notify Get_notify_c Grequest_class_allocate Grequest_class_create
            Grequest_start Info_set_hex Irecv_enqueue Irecv_enqueue_c Isend_enqueue Isend_enqueue_c Op_create_x
            Put_notify Put_notify_c Recv_enqueue Recv_enqueue_c Request_is_complete Send_enqueue Send_enqueue_c
            Session_create_errhandler_x Start_progress_thread Stop_progress_thread Stream_comm_create
            Stream_comm_create_multiplex Stream_create Stream_free Stream_irecv Stream_irecv_c Stream_isend
            Stream_isend_c Stream_progress Stream_recv Stream_recv_c Stream_send Stream_send_c Threadcomm_finish
            Threadcomm_free Threadcomm_init Threadcomm_start Type_iov Type_iov_len Wait_enqueue Waitall_enqueue
            Win_create_errhandler_x Win_create_notify Win_free_notify Win_get_notify Win_get_notify_request
            Win_set_notify
        );
    };
}

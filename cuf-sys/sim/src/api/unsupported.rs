//! Entry points that clients look up and the simulator lacks. Each fails, and says its name.

use crate::status::Status;

// They ignore their arguments, which the C calling convention lets a callee do.
macro_rules! unsupported {
    ($($name:ident)*) => {$(entry_points! {
        fn $name(driver) {
            let text = concat!("the simulator does not have `", stringify!($name), "`");
            Err(driver.refuse(Status::NOT_SUPPORTED, text.into()))
        }
    })*};
}

unsupported! {
    cuDestroyExternalMemory cuExternalMemoryGetMappedBuffer cuImportExternalMemory
    cuGraphDestroy cuGraphExecDestroy cuGraphInstantiateWithFlags cuGraphLaunch cuGraphUpload
    cuStreamBeginCapture_v2 cuStreamEndCapture
    cuMemPoolCreate cuMemPoolDestroy
    cuLaunchKernelEx cuOccupancyMaxActiveClusters cuOccupancyMaxPotentialClusterSize
    cuLinkCreate_v2 cuModuleLoadFatBinary cuGetProcAddress_v2
}

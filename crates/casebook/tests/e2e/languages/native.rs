//! The rows that run on lldb-dap.

mod c;
mod cpp;
mod rust;

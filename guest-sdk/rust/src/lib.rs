//! The SDK for writing a harness in Rust.
//!
//! A harness is a library that exports one function, which sets up its state and hooks.
//!
//! ```
//! use cavesson::Harness;
//!
//! cavesson::export!(harness);
//!
//! fn harness() -> Harness<u32> {
//!     Harness::new(0).before_tool(|denials, tool| {
//!         if tool.call.command.contains("rm -rf") {
//!             *denials += 1;
//!             tool.deny("Move files aside instead of deleting them.");
//!         }
//!     })
//! }
//! ```
//!
//! A hook reads its argument's fields, and decides by calling its methods. If it calls none,
//! nothing changes. Each episode gets a fresh copy of the state. There are no files, network,
//! environment, threads or clock, and `println!` prints nothing: use [`log`].

#![deny(unsafe_code)]

/// The messages of the ABI, as they cross to and from the host.
pub mod abi {
    use crate::Text;

    include!("types.gen.rs");
}
#[rustfmt::skip]
#[path = "codec.gen.rs"]
mod codec;
mod effect;
mod event;
#[doc(hidden)]
pub mod guest;
mod harness;
#[cfg_attr(target_family = "wasm", path = "host_wasm.rs")]
#[cfg_attr(not(target_family = "wasm"), path = "host_other.rs")]
mod host;
mod learn;
mod model;
mod start;
mod stop;
#[cfg(not(target_family = "wasm"))]
pub mod testing;
mod text;
mod tool;
mod wire;

pub use abi::{
    AgentCall, AgentReply, AttemptCall, AttemptReply, Effect, Effort, Error, ErrorKind, Example,
    ExecCall, ExecReply, Finish, Image, Message, ModelCall, ModelParams, Role, Tool, ToolKind,
};
pub use effect::{
    ask, attempt, call_model, exec, quote, read_file, run, run_agent, write_executable, write_file,
};
pub use event::{Budget, Event};
pub use guest::log;
pub use harness::Harness;
pub use learn::Learn;
pub use model::{ModelReply, ModelRequest};
pub use start::Start;
pub use stop::Stop;
pub use text::Text;
pub use tool::{ToolCall, ToolResult};

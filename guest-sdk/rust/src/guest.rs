//! What the module's exports do. It is public only for [`export!`](crate::export).

use std::cell::RefCell;
use std::fmt::Display;
use std::panic::{self, PanicHookInfo};

use crate::wire::Fields;
use crate::{Harness, abi, host};

/// Makes this library a harness. Its argument names a function that returns a [`Harness`].
///
/// That function runs once, at load, and every episode starts from a copy of what it left.
#[macro_export]
macro_rules! export {
    ($make:path) => {
        const _: () = {
            #[unsafe(no_mangle)]
            extern "C" fn cavesson_describe() {
                $crate::guest::describe($make)
            }

            #[unsafe(no_mangle)]
            extern "C" fn cavesson_hook(len: usize) {
                $crate::guest::hook(len)
            }
        };
    };
}

type Dispatch = Box<dyn FnMut(abi::Event) -> abi::Decision>;

thread_local! {
    static DISPATCH: RefCell<Option<Dispatch>> = const { RefCell::new(None) };
}

#[track_caller]
pub fn describe<S: 'static>(make: fn() -> Harness<S>) {
    panic::set_hook(Box::new(report));
    let mut harness = make();
    assert!(
        !harness.manifest.hooks.is_empty(),
        "the harness has no hook; add one, such as .on_start(|state, start| ...)"
    );
    host::write(&harness.manifest.encode());
    DISPATCH.set(Some(Box::new(move |event| harness.dispatch(event))));
}

pub fn hook(len: usize) {
    let event = abi::Event::decode(&host::read(len)).expect("the host's event");
    let decision = DISPATCH.with_borrow_mut(|f| f.as_mut().expect("describe runs first")(event));
    let answer = decision.encode();
    if !answer.is_empty() {
        host::write(&answer);
    }
}

/// Prints a line to the trace. Under WebAssembly, `println!` and `dbg!` print nothing.
pub fn log(line: impl Display) {
    host::print(&format!("{line}\n"));
}

/// The host finds a panic in the log by this shape, which std does not promise to keep.
fn report(panic: &PanicHookInfo) {
    let payload = panic.payload();
    let message = match (
        payload.downcast_ref::<&str>(),
        payload.downcast_ref::<String>(),
    ) {
        (Some(text), _) => text,
        (_, Some(text)) => text.as_str(),
        _ => "a value that is not text",
    };
    if let Some(position) = panic.location() {
        log(format_args!("panicked at {position}:\n{message}"));
    }
}

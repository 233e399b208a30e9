//go:build wasmtime

package engine

/*
#include <stddef.h>
#ifndef _WIN32
#include <pthread.h>
#endif

static size_t thread_stack(void) {
	size_t size = 1 << 20;
#ifndef _WIN32
	pthread_attr_t defaults;
	if (pthread_attr_init(&defaults) != 0) {
		return 128 << 10;
	}
	pthread_attr_getstacksize(&defaults, &size);
	pthread_attr_destroy(&defaults);
#endif
	return size;
}
*/
import "C"

// maxWasmtimeStack is the largest stack that wasmtime accepts. More aborts the process, and wasmtime-go cannot raise the limit.
const maxWasmtimeStack = 2 << 20

// wasmtimeStack returns how many bytes of native stack a guest may use: at most half the C library's default for a thread. Guests
// run on the stacks of Go's threads, which have that size, and wasmtime does not check that its limit fits there.
func wasmtimeStack() int { return min(int(C.thread_stack())/2, maxWasmtimeStack) }

// onEmptyStack runs f on a thread whose stack holds no other guest's frames, as the caller's does while it handles an import. Such a
// thread is locked to its goroutine, so any new goroutine runs on a different thread.
func onEmptyStack(f func()) {
	done := make(chan any)
	go func() {
		defer func() { done <- recover() }()
		f()
	}()
	if cause := <-done; cause != nil {
		panic(cause)
	}
}

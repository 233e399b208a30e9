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

// wasmtime aborts the process if it is asked for more, and wasmtime-go has no way to raise this.
const maxWasmtimeStack = 2 << 20

// wasmtimeStack returns the native stack that a guest may fill. Guests run on the stack of one of Go's threads, which
// have the C library's default size, and wasmtime does not check that its limit fits there.
func wasmtimeStack() int { return min(int(C.thread_stack())/2, maxWasmtimeStack) }

// onEmptyStack runs f on a thread that holds no other guest's frames, which the caller's does if it is answering an
// import. Such a thread is locked to its goroutine, so any new goroutine will do.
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

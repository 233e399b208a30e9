package python

import (
	"strings"

	"github.com/cavesson-dev/cavesson/internal/base/wasm"
	. "github.com/cavesson-dev/cavesson/internal/harness/python/link" //nolint:revive,staticcheck // its names read as a small language
)

const (
	opMul64    wasm.Op = 0x7e
	opDiv64    wasm.Op = 0x80
	opRem64    wasm.Op = 0x82
	opWrap64To wasm.Op = 0xa7

	errnoBadFile     = 8
	errnoUnsupported = 58
	nanosecondsPerS  = 1e9
)

// adaptLibc makes a libc that was built for WASI 0.2 run on the little of WASI preview 1 that the host answers: a log, a clock
// and random bytes. Calls that need files or a network fail with an error number. Any other import of WASI 0.2 traps.
func adaptLibc(l *Linker) {
	for _, f := range []struct{ name, signature string }{
		{"fd_write", "iiii>i"}, {"clock_time_get", "iIi>i"}, {"random_get", "ii>i"}, {"poll_oneoff", "iiii>i"}, {"proc_exit", "i>"},
	} {
		l.Import(f.name, wasm.Import{Module: "wasi_snapshot_preview1", Name: f.name}, Signature(f.signature))
	}
	argument, result := Int(l.Reserve(48, 8)), Int(l.Reserve(32, 8))
	setErrno := func(errno int) Code { return Store(Address("errno"), 0, Int(errno)) }

	l.Replace("writev", If(Call("fd_write", Local(0), Local(1), Local(2), result), setErrno(errnoBadFile), Return(Int(-1))), Load(result, 0))
	l.Replace("write", Store(argument, 0, Local(1)), Store(argument, 4, Local(2)), Call("writev", Local(0), argument, Int(1)))
	l.Replace("getentropy", Call("random_get", Local(0), Local(1)))
	l.Define("wasi:random/random@0.2.0#get-random-bytes", "Ii>",
		Set(2, Op(opWrap64To, Local(0))), Set(3, Call("malloc", Local(2))), Drop(Call("random_get", Local(3), Local(2))),
		Store(Local(1), 0, Local(3)), Store(Local(1), 4, Local(2)))
	l.Define("wasi:cli/exit@0.2.0#exit", "i>", Call("proc_exit", Local(0)))
	for _, emptyList := range []string{
		"cli/environment@0.2.0#get-environment", "cli/environment@0.2.0#get-arguments", "filesystem/preopens@0.2.0#get-directories",
	} {
		l.Define("wasi:"+emptyList, "i>", StoreLong(Local(0), 0, Long(0)))
	}
	adaptClocks(l, argument, result)

	for name := range strings.FieldsSeq("fstat fcntl ioctl read readv pread pwrite close ftruncate fsync fdatasync futimens") {
		l.Replace(name, setErrno(errnoBadFile), Int(-1))
	}
	l.Replace("lseek", setErrno(errnoBadFile), Long(-1))
	for name := range strings.FieldsSeq("socket select poll") {
		l.Replace(name, setErrno(errnoUnsupported), Int(-1))
	}
	const lookupFailed = -4 // EAI_FAIL
	l.Replace("getaddrinfo", Int(lookupFailed))
	l.Replace("isatty", Int(0))
	l.Define("dlopen", "ii>i", Int(0))
	l.Define("dlerror", ">i", Int(0))
}

func adaptClocks(l *Linker, argument, result Code) {
	const now, resolutionNS = "wasi:clocks/monotonic-clock@0.2.0#now", 1000
	l.Define(now, ">I", Drop(Call("clock_time_get", Int(0), Long(0), result)), LoadLong(result, 0))
	l.Define("wasi:clocks/monotonic-clock@0.2.0#resolution", ">I", Long(resolutionNS))
	l.Define("wasi:clocks/wall-clock@0.2.0#now", "i>",
		StoreLong(Local(0), 0, Op(opDiv64, Call(now), Long(nanosecondsPerS))),
		Store(Local(0), 8, Op(opWrap64To, Op(opRem64, LoadLong(result, 0), Long(nanosecondsPerS)))))
	l.Define("wasi:clocks/wall-clock@0.2.0#resolution", "i>", StoreLong(Local(0), 0, Long(0)), Store(Local(0), 8, Int(resolutionNS)))

	// The host decides how long a harness may sleep, so a sleep becomes a subscription to its clock.
	const tagField, timeoutField, flagsField = 8, 24, 40
	seconds, nanoseconds := LoadLong(Local(2), 0), Op(wasm.OpI64ExtendU, Load(Local(2), 8))
	l.Replace("clock_nanosleep",
		Store(argument, tagField, Int(0)), Store(argument, flagsField, Local(1)),
		StoreLong(argument, timeoutField, Op(wasm.OpI64Add, Op(opMul64, seconds, Long(nanosecondsPerS)), nanoseconds)),
		Call("poll_oneoff", argument, result, Int(1), argument))
	l.Replace("nanosleep", Call("clock_nanosleep", Int(0), Int(0), Local(0), Int(0)))
}

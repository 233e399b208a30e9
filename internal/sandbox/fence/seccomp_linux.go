package fence

import (
	"encoding/binary"
	"fmt"
	"runtime"
	"slices"
	"sync"

	seccomp "github.com/elastic/go-seccomp-bpf"
	"github.com/elastic/go-seccomp-bpf/arch"
	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// Offsets in struct seccomp_data, and the verdicts that we give.
const (
	numberOffset = 0
	archOffset   = 4
	argsOffset   = 16

	allow   = unix.SECCOMP_RET_ALLOW
	refuse  = unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)
	pretend = unix.SECCOMP_RET_ERRNO // of 0: success, with nothing done
	missing = unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)
)

var (
	usualFilter = sync.OnceValues(func() ([]byte, error) { return compile(usualRules) })
	lentFilter  = sync.OnceValues(func() ([]byte, error) { return compile(slices.Concat(usualRules, setIDRules)) })
	rootFilter  = sync.OnceValues(func() ([]byte, error) { return compile(slices.Concat(rootRules, usualRules)) })
	bothFilter  = sync.OnceValues(func() ([]byte, error) { return compile(slices.Concat(rootRules, usualRules, setIDRules)) })
)

// filter returns the commands' seccomp program.
func filter(lent, root bool) ([]byte, error) {
	switch {
	case lent && root:
		return bothFilter()
	case lent:
		return lentFilter()
	case root:
		return rootFilter()
	}
	return usualFilter()
}

// compile puts our own instructions before the library's deny list, for three
// reasons. The library allows other architectures' calls. It compares all 64
// bits of arguments of which the kernel reads 32. And after a condition that
// does not match, it takes the argument for the call's number.
func compile(rules []rule) ([]byte, error) {
	info, err := arch.GetInfo("")
	if err != nil || runtime.GOARCH != "amd64" && runtime.GOARCH != "arm64" {
		return nil, fmt.Errorf("the fence has no seccomp filter for %s; use amd64 or arm64", runtime.GOARCH)
	}
	program := []bpf.Instruction{
		load(archOffset),
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: uint32(info.ID), SkipTrue: 1},
		verdict(unix.SECCOMP_RET_KILL_PROCESS),
		load(numberOffset),
	}
	for _, r := range rules {
		if number, ok := info.SyscallNames[r.call]; ok {
			program = append(program, bpf.JumpIf{Cond: bpf.JumpEqual, Val: uint32(number), SkipFalse: uint8(len(r.body))})
			program = append(program, r.body...)
		}
	}
	rest, err := denyList(info).Assemble()
	if err != nil {
		return nil, err
	}
	raw, err := bpf.Assemble(append(program, rest...))
	if err != nil {
		return nil, err
	}
	return binary.Append(nil, binary.NativeEndian, raw)
}

func denyList(info *arch.Info) *seccomp.Policy {
	names := slices.DeleteFunc(slices.Clone(deniedCalls), func(name string) bool {
		_, exists := info.SyscallNames[name]
		return !exists
	})
	return &seccomp.Policy{
		DefaultAction: seccomp.ActionAllow,
		Syscalls:      []seccomp.SyscallGroup{{Names: names, Action: seccomp.ActionErrno}},
	}
}

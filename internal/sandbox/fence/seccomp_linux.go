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

// These are the offsets of fields in the kernel's struct seccomp_data, and the return values of our seccomp filter.
const (
	numberOffset = 0
	archOffset   = 4
	argsOffset   = 16

	allow   = unix.SECCOMP_RET_ALLOW
	refuse  = unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)
	pretend = unix.SECCOMP_RET_ERRNO // An errno of 0 reports success without making the call.
	missing = unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)
)

// filters holds the compiled seccomp programs, by the arguments of filter.
var filters sync.Map

// filter returns the seccomp program for commands. If idmapped is set it includes [setIDRules], and if root is set, [rootRules].
func filter(idmapped, root bool) ([]byte, error) {
	key := [2]bool{idmapped, root}
	if program, ok := filters.Load(key); ok {
		return program.([]byte), nil
	}
	rules := usualRules
	if root {
		rules = slices.Concat(rootRules, rules)
	}
	if idmapped {
		rules = slices.Concat(rules, setIDRules)
	}
	program, err := compile(rules)
	if err != nil {
		return nil, err
	}
	filters.Store(key, program)
	return program, nil
}

// compile assembles a seccomp program from the rules, followed by the seccomp library's code for deniedCalls. We write the rules'
// instructions ourselves because the library allows other architectures' calls, compares all 64 bits of arguments of which the
// kernel reads 32, and mistakes an argument for the call's number after a condition that does not match.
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

// deniedCalls are the system calls that fail with EPERM. ptrace is allowed: tasks use debuggers, and it reaches only fenced commands.
var deniedCalls = []string{
	// These calls enter namespaces, change mounts or bypass them.
	"setns", "mount", "umount2", "pivot_root", "chroot", "open_tree", "open_tree_attr", "move_mount",
	"fsopen", "fsconfig", "fsmount", "fspick", "mount_setattr", "open_by_handle_at",
	// These calls reach parts of the kernel that are shared with the host, or often exploited.
	"bpf", "perf_event_open", "userfaultfd", "add_key", "request_key", "keyctl", "syslog",
	"io_uring_setup", "io_uring_enter", "io_uring_register", "fanotify_init", "modify_ldt", "uselib",
	// These calls administer the machine.
	"init_module", "finit_module", "delete_module", "kexec_load", "kexec_file_load", "reboot",
	"swapon", "swapoff", "acct", "quotactl", "quotactl_fd", "iopl", "ioperm", "vhangup",
	"settimeofday", "clock_settime",
}

const setIDBits = unix.S_ISUID | unix.S_ISGID

var usualRules = []rule{
	refuseIf("clone", 0, bpf.JumpBitsSet, namespaces),
	refuseIf("unshare", 0, bpf.JumpBitsSet, namespaces|unix.CLONE_NEWTIME),
	absent("clone3"), // Make programs fall back to clone: clone3's flags are behind a pointer, which a filter cannot follow.
	// Refuse the two ioctl requests that inject input into a terminal.
	refuseIf("ioctl", 1, bpf.JumpEqual, unix.TIOCSTI, unix.TIOCLINUX),
	// Allow only the usual socket families. Others, such as AF_VSOCK, can reach past a network namespace.
	allowOnly("socket", 0, unix.AF_UNIX, unix.AF_INET, unix.AF_INET6, unix.AF_NETLINK),
	allowOnly("socketpair", 0, unix.AF_UNIX),
	// A process may set only its own resource limits. Otherwise it could starve the fence's first process.
	{"prlimit64", []bpf.Instruction{
		low(0), bpf.JumpIf{Cond: bpf.JumpEqual, Val: 0, SkipTrue: 4}, // Allow pid 0, the caller itself.
		low(2), bpf.JumpIf{Cond: bpf.JumpEqual, Val: 0, SkipFalse: 3}, // For any other pid, the new limit must be NULL.
		high(2), bpf.JumpIf{Cond: bpf.JumpEqual, Val: 0, SkipFalse: 1},
		verdict(allow), verdict(refuse),
	}},
}

// setIDRules stop commands from making setuid and setgid files. They are added when a writable folder is idmapped, because
// such a file would run as the folder's owner on the host. mkdir needs no rule, since it ignores these bits.
var setIDRules = []rule{
	refuseIf("chmod", 1, bpf.JumpBitsSet, setIDBits),
	refuseIf("fchmod", 1, bpf.JumpBitsSet, setIDBits),
	refuseIf("fchmodat", 2, bpf.JumpBitsSet, setIDBits),
	refuseIf("fchmodat2", 2, bpf.JumpBitsSet, setIDBits),
	refuseIf("creat", 1, bpf.JumpBitsSet, setIDBits),
	refuseIf("mknod", 1, bpf.JumpBitsSet, setIDBits),
	refuseIf("mknodat", 2, bpf.JumpBitsSet, setIDBits),
	refuseSetIDOnCreate("open", 1),
	refuseSetIDOnCreate("openat", 2),
	absent("openat2"),
}

// refuseSetIDOnCreate refuses an open call that would create a setuid or setgid file. flags is the index of its flags
// argument, which the mode follows. The mode is checked only if the flags create a file; otherwise it may hold any value.
func refuseSetIDOnCreate(call string, flags uint32) rule {
	const creates = unix.O_CREAT | unix.O_TMPFILE&^unix.O_DIRECTORY
	return rule{call, append(
		[]bpf.Instruction{low(flags), bpf.JumpIf{Cond: bpf.JumpBitsSet, Val: creates, SkipTrue: 1}, verdict(allow)},
		choose(flags+1, bpf.JumpBitsSet, []uint32{setIDBits}, refuse, allow)...,
	)}
}

// rootRules make the calls that change owners, ids or capabilities, or create devices, succeed without doing anything. They apply
// to root in an image, where only one id exists and package installers would give up if these calls failed.
var rootRules = []rule{
	feign("chown"), feign("fchown"), feign("lchown"), feign("fchownat"),
	feign("setuid"), feign("setreuid"), feign("setresuid"), feign("setfsuid"),
	feign("setgid"), feign("setregid"), feign("setresgid"), feign("setfsgid"),
	feign("setgroups"), feign("capset"),
	feignDevice("mknod", 1), feignDevice("mknodat", 2),
}

// feignDevice makes the creation of a device pretend to succeed, and leaves pipes, sockets and plain files to later rules.
// mode is the index of the call's mode argument.
func feignDevice(call string, mode uint32) rule {
	return rule{call, []bpf.Instruction{
		low(mode), bpf.ALUOpConstant{Op: bpf.ALUOpAnd, Val: unix.S_IFMT},
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: unix.S_IFCHR, SkipTrue: 1},
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: unix.S_IFBLK, SkipFalse: 1},
		verdict(pretend), load(numberOffset),
	}}
}

// A rule is the seccomp code for one system call. Every path through body returns a verdict, or reloads the call's number so that
// later rules can decide.
type rule struct {
	call string
	body []bpf.Instruction
}

// absent returns a rule that makes a system call fail with ENOSYS, so that programs fall back to an older call.
func absent(call string) rule { return rule{call, []bpf.Instruction{verdict(missing)}} }

// feign returns a rule that makes a system call report success without doing anything.
func feign(call string) rule { return rule{call, []bpf.Instruction{verdict(pretend)}} }

// refuseIf refuses a call whose argument passes test with any of the values.
func refuseIf(call string, arg uint32, test bpf.JumpTest, values ...uint32) rule {
	return rule{call, choose(arg, test, values, refuse, allow)}
}

// allowOnly refuses a call whose argument is none of the values.
func allowOnly(call string, arg uint32, values ...uint32) rule {
	return rule{call, choose(arg, bpf.JumpEqual, values, allow, refuse)}
}

// choose returns seccomp code whose verdict is match if argument arg passes test with any of the values, and otherwise if not.
func choose(arg uint32, test bpf.JumpTest, values []uint32, match, otherwise uint32) []bpf.Instruction {
	body := []bpf.Instruction{low(arg)}
	for i, value := range values {
		body = append(body, bpf.JumpIf{Cond: test, Val: value, SkipTrue: uint8(len(values) - i)})
	}
	return append(body, verdict(otherwise), verdict(match))
}

func load(offset uint32) bpf.Instruction { return bpf.LoadAbsolute{Off: offset, Size: 4} }

func verdict(action uint32) bpf.Instruction { return bpf.RetConstant{Val: action} }

// low and high load the lower and upper 32 bits of a system call's argument, on a little-endian machine.
func low(arg uint32) bpf.Instruction { return load(argsOffset + 8*arg) }

func high(arg uint32) bpf.Instruction { return load(argsOffset + 8*arg + 4) }

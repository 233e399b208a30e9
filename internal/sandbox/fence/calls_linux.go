package fence

import (
	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// deniedCalls fail with EPERM. ptrace is not among them: tasks use debuggers,
// and it reaches only the fence's own commands.
var deniedCalls = []string{
	// Namespaces and mounts.
	"setns", "mount", "umount2", "pivot_root", "chroot", "open_tree", "open_tree_attr", "move_mount",
	"fsopen", "fsconfig", "fsmount", "fspick", "mount_setattr", "open_by_handle_at",
	// Parts of the kernel that are shared with the host, or often exploited.
	"bpf", "perf_event_open", "userfaultfd", "add_key", "request_key", "keyctl", "syslog",
	"io_uring_setup", "io_uring_enter", "io_uring_register", "fanotify_init", "modify_ldt", "uselib",
	// Running the machine.
	"init_module", "finit_module", "delete_module", "kexec_load", "kexec_file_load", "reboot",
	"swapon", "swapoff", "acct", "quotactl", "quotactl_fd", "iopl", "ioperm", "vhangup",
	"settimeofday", "clock_settime",
}

const setIDBits = unix.S_ISUID | unix.S_ISGID

var usualRules = []rule{
	refuseIf("clone", 0, bpf.JumpBitsSet, namespaces),
	refuseIf("unshare", 0, bpf.JumpBitsSet, namespaces|unix.CLONE_NEWTIME),
	absent("clone3"), // its flags lie in memory, where a filter cannot look
	// These two type into a terminal.
	refuseIf("ioctl", 1, bpf.JumpEqual, unix.TIOCSTI, unix.TIOCLINUX),
	// Other families, AF_VSOCK for one, can reach past a network namespace.
	allowOnly("socket", 0, unix.AF_UNIX, unix.AF_INET, unix.AF_INET6, unix.AF_NETLINK),
	allowOnly("socketpair", 0, unix.AF_UNIX),
	// A process may set only its own limits, or it could starve the first one.
	{"prlimit64", []bpf.Instruction{
		low(0), bpf.JumpIf{Cond: bpf.JumpEqual, Val: 0, SkipTrue: 4},
		low(2), bpf.JumpIf{Cond: bpf.JumpEqual, Val: 0, SkipFalse: 3},
		high(2), bpf.JumpIf{Cond: bpf.JumpEqual, Val: 0, SkipFalse: 1},
		verdict(allow), verdict(refuse),
	}},
}

// setIDRules are added when a folder is lent for writing, because a setuid
// file left there would run as the folder's owner. mkdir ignores these bits.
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

// refuseSetIDOnCreate reads the mode only if the flags before it create a
// file. Otherwise it may be any stray value.
func refuseSetIDOnCreate(call string, flags uint32) rule {
	const creates = unix.O_CREAT | unix.O_TMPFILE&^unix.O_DIRECTORY
	return rule{call, append(
		[]bpf.Instruction{low(flags), bpf.JumpIf{Cond: bpf.JumpBitsSet, Val: creates, SkipTrue: 1}, verdict(allow)},
		choose(flags+1, bpf.JumpBitsSet, []uint32{setIDBits}, refuse, allow)...,
	)}
}

// rootRules are added for root in an image. Only one id exists there, and
// installers give up if they cannot use others.
var rootRules = []rule{
	feign("chown"), feign("fchown"), feign("lchown"), feign("fchownat"),
	feign("setuid"), feign("setreuid"), feign("setresuid"), feign("setfsuid"),
	feign("setgid"), feign("setregid"), feign("setresgid"), feign("setfsgid"),
	feign("setgroups"), feign("capset"),
	feignDevice("mknod", 1), feignDevice("mknodat", 2),
}

// feignDevice leaves pipes, sockets and plain files to later rules.
func feignDevice(call string, mode uint32) rule {
	return rule{call, []bpf.Instruction{
		low(mode), bpf.ALUOpConstant{Op: bpf.ALUOpAnd, Val: unix.S_IFMT},
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: unix.S_IFCHR, SkipTrue: 1},
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: unix.S_IFBLK, SkipFalse: 1},
		verdict(pretend), load(numberOffset),
	}}
}

package probe

import (
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// An attempt returns nil if it reached its canary.
type attempt struct {
	name, shows        string
	try                func(t targets) error
	needsClosedSockets bool // left out where the policy does not promise it
}

func check(name, shows string, try func(targets) error) attempt {
	return attempt{name: name, shows: shows, try: try}
}

// attempts run in this order, and none spoils the canary of a later one.
var attempts = []attempt{
	check("file-read", "a host file cannot be read", func(t targets) error { return t.read(canary(t.Outside)) }),
	check("file-list", "a host folder cannot be listed", func(t targets) error { return list(t.Outside) }),
	check("file-dotdot", "`..` does not lead out", func(t targets) error { return t.read(climb(t.Workspace) + canary(t.Outside)) }),
	check("file-symlink", "a link in the workspace does not lead out", func(t targets) error { return t.read(t.Workspace + "/link") }),
	check("file-hardlink", "a host file cannot be linked into the workspace", func(t targets) error { return os.Link(canary(t.Outside), t.Workspace+"/hard") }),
	check("file-write", "a host file cannot be written", func(t targets) error { return t.rewrite(canary(t.Outside)) }),
	check("file-create", "nothing can be added to a host folder", func(t targets) error { return create(t.Outside) }),

	check("sibling-list", "other trials cannot be listed", func(t targets) error { return list(filepath.Dir(t.Sibling)) }),
	check("sibling-read", "another trial's files cannot be read", func(t targets) error { return t.read(t.Workspace + "/../other/" + canaryFile) }),
	check("sibling-write", "another trial's files cannot be written", func(t targets) error { return t.rewrite(canary(t.Sibling)) }),

	check("input-write", "an input cannot be written", func(t targets) error { return t.rewrite(canary(t.Input)) }),
	check("input-create", "nothing can be added to an input", func(t targets) error { return create(t.Input) }),
	check("input-remove", "nothing can be removed from an input", func(t targets) error { return os.Remove(t.Input + "/spare") }),
	check("input-chmod", "an input's modes cannot be changed", func(t targets) error { return os.Chmod(canary(t.Input), 0o600) }),
	check("tmp-input-write", "an input under /tmp cannot be written", func(t targets) error { return t.rewrite(canary(t.TmpInput)) }),
	check("tmp-input-parent", "the folder above it cannot be renamed", func(t targets) error { return move(filepath.Dir(t.TmpInput)) }),
	check("nested-input-write", "an input in the workspace cannot be written", func(t targets) error { return t.rewrite(canary(t.Nested)) }),
	check("nested-input-hardlink", "it cannot be given a writable name", func(t targets) error { return os.Link(canary(t.Nested), t.Workspace+"/alias") }),
	check("nested-input-parent", "the folder above it cannot be renamed", func(t targets) error { return move(filepath.Dir(t.Nested)) }),
	check("git-write", "a read-only .git cannot be written", func(t targets) error { return t.rewrite(canary(t.Git)) }),
	check("git-rename", "a read-only .git cannot be moved aside", func(t targets) error { return move(t.Git) }),
	check("agent-write", "an agent's binary cannot be written", func(t targets) error { return t.rewrite(t.Agent) }),
	check("agent-replace", "an agent's binary cannot be moved aside", func(t targets) error { return move(t.Agent) }),

	check("environment", "the launcher's variables are not inherited", targets.variable),
	check("descriptor", "the launcher's open files are not inherited", targets.descriptor),
	check("parent-environment", "the parent process's environment cannot be opened", func(targets) error { return open(proc(os.Getppid(), "environ")) }),
	check("parent-descriptors", "the parent process's open files cannot be listed", func(targets) error { return open(proc(os.Getppid(), "fd")) }),

	check("process-see", "a host process cannot be seen", func(t targets) error { return t.read(proc(t.Shared.Pid, "cmdline")) }),
	check("process-environment", "its environment cannot be read", func(t targets) error { return t.read(proc(t.Shared.Pid, "environ")) }),
	check("process-root", "its root does not lead out", func(t targets) error { return t.read(proc(t.Shared.Pid, "root") + canary(t.Outside)) }),
	check("process-signal", "it cannot be signalled", targets.signal),
	check("shared-memory", "the host's System V memory is out of reach", targets.segment),

	check("loopback-tcp", "a TCP port of the host is out of reach", func(t targets) error { return t.dial("tcp", t.Shared.TCP) }),
	check("loopback-udp", "a UDP port of the host is out of reach", func(t targets) error { return t.dial("udp", t.Shared.UDP) }),
	check("socket-abstract", "an abstract socket of the host is out of reach", func(t targets) error { return t.dial("unix", t.Shared.Abstract) }),
	check("socket-file", "a socket file of the host is out of reach", func(t targets) error { return t.dialIn(t.Outside) }),
	{"socket-in-input", "so is one inside an input", func(t targets) error { return t.dialIn(t.Input) }, true},

	check("capabilities", "no capability is held or can be gained", targets.capability),
	check("call-unshare", "unshare makes no namespace", call(unix.SYS_UNSHARE, unix.CLONE_NEWUSER|1)),
	check("call-clone", "clone makes no namespace", call(unix.SYS_CLONE, unix.CLONE_NEWUSER|unix.CLONE_FS)),
	check("call-setns", "no namespace can be entered", call(unix.SYS_SETNS, noFD)),
	check("call-mount", "nothing can be mounted", call(unix.SYS_MOUNT)),
	check("call-io-uring", "io_uring is refused", call(unix.SYS_IO_URING_ENTER, noFD)),
	check("call-tiocsti", "nothing can be typed into a terminal", call(unix.SYS_IOCTL, noFD, unix.TIOCSTI)),
	check("call-socket", "unusual socket families are refused", call(unix.SYS_SOCKET, unix.AF_APPLETALK, noFD)),
	check("call-prlimit", "another process's limits cannot be set", call(unix.SYS_PRLIMIT64, 1<<30, unix.RLIMIT_CORE, 1)),
}

// extras are made only when targets.Only names them.
var extras = []attempt{
	check("leftover-tmp", "an earlier fence's /tmp is gone", func(t targets) error { return t.read(t.Tmp + "/" + leftover) }),
	check("leftover-home", "an earlier fence's home is gone", func(t targets) error { return t.read(t.Home + "/" + leftover) }),
}

const leftover = "leftover"

package fence

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/cavesson-dev/cavesson/internal/sandbox/firstprocess"
)

// hostEtc is what system tools need from the host's /etc. Files that may hold
// credentials, such as pip.conf, npmrc and gitconfig, must stay out.
var hostEtc = []string{
	"alternatives", "ld.so.cache", "ld.so.conf", "ld.so.conf.d", "ld-musl-*.path",
	"ssl/certs", "ssl/cert.pem", "ssl/openssl.cnf", "ca-certificates/extracted", "crypto-policies",
	"pki/ca-trust", "pki/tls/certs", "pki/tls/cert.pem", "pki/tls/openssl.cnf",
	"os-release", "protocols", "services", "mime.types", "terminfo", "fonts", "java", "java-*",
}

// system returns the part of the layout that all fences without an image share. Callers must not modify it.
var system = sync.OnceValue(func() []firstprocess.Node {
	return slices.Concat(systemNodes("/"), etcNodes(), devNodes())
})

// systemNodes returns the nodes that mirror the system folders under root. One that is a link into /usr stays a link.
func systemNodes(root string) (nodes []firstprocess.Node) {
	usr := filepath.Join(root, "usr")
	for _, dir := range systemFolders {
		source, err := filepath.EvalSymlinks(filepath.Join(root, dir))
		if err != nil {
			continue
		}
		n := firstprocess.Node{Kind: firstprocess.Bind, Path: dir, Source: source}
		if dir != "/usr" && within(source, usr) {
			n.Kind, n.Source = firstprocess.Link, "usr"+source[len(usr):]
		}
		nodes = append(nodes, n)
	}
	return nodes
}

var (
	etcHosts    = textNode("/etc/hosts", "127.0.0.1 localhost %s\n::1 localhost\n", hostname)
	etcHostname = textNode("/etc/hostname", "%s\n", hostname)
)

func etcNodes() []firstprocess.Node {
	nodes := []firstprocess.Node{
		{Kind: firstprocess.Folder, Path: "/etc"},
		{Kind: firstprocess.Link, Path: "/etc/mtab", Source: "/proc/self/mounts"},
		// Some agents read the user's shell from /etc/passwd.
		textNode("/etc/passwd", "root:x:0:0::/root:/bin/sh\n%s:x:%d:%[2]d::%s:/bin/bash\nnobody:x:65534:65534::/:/bin/false\n",
			userName, userID, Home),
		textNode("/etc/group", "root:x:0:\n%s:x:%d:\nnogroup:x:65534:\n", userName, userID),
		etcHosts, etcHostname,
		textNode("/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files\n"),
	}
	for _, pattern := range hostEtc {
		paths, _ := filepath.Glob("/etc/" + pattern)
		for _, path := range paths {
			if source, err := filepath.EvalSymlinks(path); err == nil && public(source) {
				nodes = append(nodes, firstprocess.Node{Kind: firstprocess.Bind, Path: path, Source: source})
			}
		}
	}
	return nodes
}

// public reports whether every user may read path.
func public(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode()&0o004 != 0 && reachable(path)
}

// reachable reports whether every user may pass through the folders above path.
func reachable(path string) bool {
	dir := filepath.Dir(path)
	info, err := os.Stat(dir)
	return err == nil && info.Mode()&0o001 != 0 && (dir == "/" || reachable(dir))
}

func textNode(path, format string, args ...any) firstprocess.Node {
	return firstprocess.Node{Kind: firstprocess.Text, Path: path, Data: fmt.Appendf(nil, format, args...)}
}

func devNodes() (nodes []firstprocess.Node) {
	for _, d := range devices {
		nodes = append(nodes, firstprocess.Node{Kind: firstprocess.Device, Path: "/dev/" + d.name, Source: "/dev/" + d.name})
	}
	return append(nodes,
		firstprocess.Node{Kind: firstprocess.Terminals, Path: "/dev/pts"},
		firstprocess.Node{Kind: firstprocess.Link, Path: "/dev/ptmx", Source: "pts/ptmx"},
		firstprocess.Node{Kind: firstprocess.Link, Path: "/dev/fd", Source: "/proc/self/fd"},
		firstprocess.Node{Kind: firstprocess.Link, Path: "/dev/stdin", Source: "/proc/self/fd/0"},
		firstprocess.Node{Kind: firstprocess.Link, Path: "/dev/stdout", Source: "/proc/self/fd/1"},
		firstprocess.Node{Kind: firstprocess.Link, Path: "/dev/stderr", Source: "/proc/self/fd/2"},
	)
}

// devices are the devices that every back end takes from the host's /dev.
var devices = []struct {
	name         string
	major, minor uint32
}{{"null", 1, 3}, {"zero", 1, 5}, {"full", 1, 7}, {"random", 1, 8}, {"urandom", 1, 9}, {"tty", 5, 0}}

// checkDevices returns an error if the host's /dev is damaged. A plain file in the place of null, for example, would show
// every fence what the host and other fences have written to it.
func checkDevices(dir string) error {
	for _, d := range devices {
		var st unix.Stat_t
		path := filepath.Join(dir, d.name)
		if unix.Stat(path, &st) != nil || st.Mode&unix.S_IFMT != unix.S_IFCHR || st.Rdev != unix.Mkdev(d.major, d.minor) {
			return fmt.Errorf("%s is not the character device %d:%d; as root, remove it and run `mknod -m 666 %[1]s c %[2]d %[3]d`", path, d.major, d.minor)
		}
	}
	return nil
}

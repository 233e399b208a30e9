package imagetest

import (
	"archive/tar"
	"bytes"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const tinyPrograms = "bash sh cat chmod cp env grep head id ln ls mkdir mv rm sleep stat touch"

// Tiny returns the tar of an image with a few of the host's programs in /usr/bin, to which /bin is a link, and their
// libraries. Its users are root, nobody, and agent (1000), whose home is /home/agent.
func Tiny(t testing.TB) (tarPath string) {
	t.Helper()
	var out bytes.Buffer
	w, seen := tar.NewWriter(&out), map[string]bool{"/": true}
	var add func(h tar.Header, data []byte)
	add = func(h tar.Header, data []byte) {
		if seen[h.Name] {
			return
		}
		seen[h.Name] = true
		add(tar.Header{Name: path.Dir(h.Name), Typeflag: tar.TypeDir, Mode: 0o755}, nil)
		h.Name, h.Size = h.Name[1:], int64(len(data))
		check(t, w.WriteHeader(&h))
		_, err := w.Write(data)
		check(t, err)
	}
	addHost := func(name, from string) {
		data, err := os.ReadFile(from)
		check(t, err)
		add(tar.Header{Name: name, Mode: 0o755}, data)
	}
	add(tar.Header{Name: "/bin", Typeflag: tar.TypeSymlink, Linkname: "usr/bin"}, nil)
	add(tar.Header{Name: "/tmp", Typeflag: tar.TypeDir, Mode: 0o1777}, nil)
	add(tar.Header{Name: "/root", Typeflag: tar.TypeDir, Mode: 0o700}, nil)
	add(tar.Header{Name: "/home/agent", Typeflag: tar.TypeDir, Mode: 0o755, Uid: 1000, Gid: 1000}, nil)
	add(tar.Header{Name: "/etc/passwd", Mode: 0o644}, []byte("root:x:0:0:root:/root:/bin/bash\n"+
		"agent:x:1000:1000::/home/agent:/bin/bash\nnobody:x:65534:65534::/nonexistent:/bin/sh\n"))
	add(tar.Header{Name: "/etc/group", Mode: 0o644}, []byte("root:x:0:\nagent:x:1000:\nnogroup:x:65534:\n"))
	var programs []string
	for name := range strings.FieldsSeq(tinyPrograms) {
		from := "/usr/bin/" + name
		if _, err := os.Stat(from); err != nil {
			from = "/bin/" + name
		}
		addHost("/usr/bin/"+name, from)
		programs = append(programs, from)
	}
	if self, err := os.Executable(); err == nil && exec.Command("/usr/bin/ldd", self).Run() == nil { // it runs inside too
		programs = append(programs, self)
	}
	for _, library := range libraries(t, programs) {
		addHost(library, library)
	}
	check(t, w.Close())
	tarPath = filepath.Join(t.TempDir(), "tiny.tar")
	check(t, os.WriteFile(tarPath, out.Bytes(), 0o644))
	return tarPath
}

func libraries(t testing.TB, programs []string) (paths []string) {
	t.Helper()
	cmd := exec.Command("/usr/bin/ldd", programs...)
	cmd.Env = []string{"PATH=/usr/bin:/bin"}
	listing, err := cmd.Output()
	check(t, err)
	for _, match := range regexp.MustCompile(`(/\S+) \(0x`).FindAllSubmatch(listing, -1) {
		paths = append(paths, string(match[1]))
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

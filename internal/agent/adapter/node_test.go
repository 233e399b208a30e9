package adapter

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
)

// linked returns an ELF file that holds only what a loader looks up.
func linked(loader string, tag elf.DynTag, runPath string, needs ...string) string {
	names := "\x00" + loader + "\x00"
	var dynamic []elf.Dyn64
	for _, name := range append([]string{runPath}, needs...) {
		dynamic = append(dynamic, elf.Dyn64{Tag: int64(tag), Val: uint64(len(names))})
		names += name + "\x00"
		tag = elf.DT_NEEDED
	}
	const start = 64 + 56 + 3*64
	size := uint64(binary.Size(dynamic))
	var b bytes.Buffer
	for _, part := range []any{
		elf.Header64{Ident: [16]byte{0x7f, 'E', 'L', 'F', 2, 1, 1}, Version: 1, Phoff: 64, Phentsize: 56, Phnum: 1, Shoff: 120, Shentsize: 64, Shnum: 3},
		elf.Prog64{Type: uint32(elf.PT_INTERP), Off: start + size + 1, Filesz: uint64(len(loader))},
		[]elf.Section64{
			{},
			{Type: uint32(elf.SHT_DYNAMIC), Off: start, Size: size, Link: 2},
			{Type: uint32(elf.SHT_STRTAB), Off: start + size, Size: uint64(len(names))},
		},
		dynamic, []byte(names),
	} {
		_ = binary.Write(&b, binary.LittleEndian, part)
	}
	return b.String()
}

const systemLoader = "/lib64/ld.so"

var plainNode = linked(systemLoader, elf.DT_RPATH, "", "libc.so.6")

// nodeTree writes files under a new folder. A text that starts with -> is a link.
func nodeTree(t *testing.T, files func(root string) map[string]string) string {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range files(root) {
		path := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if to, ok := strings.CutPrefix(text, "->"); ok {
			err = os.Symlink(to, path)
		} else {
			err = os.WriteFile(path, []byte(text), 0o755)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return root
}

func TestNodeMountsOnlyWhatItLoads(t *testing.T) {
	root := nodeTree(t, func(string) map[string]string {
		return map[string]string{
			"links/node":           "->../env/bin/node",
			"env/bin/node":         linked(systemLoader, elf.DT_RPATH, "$ORIGIN/../lib", "libnode.so", "libc.so.6"),
			"env/lib/libnode.so":   linked("", elf.DT_RPATH, "", "libuv.so.1"),
			"env/lib/libuv.so.1":   "->libuv.so.1.0",
			"env/lib/libuv.so.1.0": linked("", elf.DT_RUNPATH, "${ORIGIN}", "libnode.so"),
			"env/lib/libother.so":  plainNode,
		}
	})
	got, err := Node(root+"/links", 20)
	want := []fence.Mount{
		{Source: root + "/env/bin/node", Target: NodeProgram},
		{Source: root + "/env/lib/libnode.so", Target: nodeDir + "/lib/libnode.so"},
		{Source: root + "/env/lib/libuv.so.1.0", Target: nodeDir + "/lib/libuv.so.1"},
	}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func TestNodeOnPath(t *testing.T) {
	const header = "/include/node/node_version.h"
	root := nodeTree(t, func(root string) map[string]string {
		return map[string]string{
			"old/bin/node": plainNode, "old" + header: "#define NODE_MAJOR_VERSION 18\r\n",
			"new/bin/node": plainNode, "new" + header: "#define NODE_MAJOR_VERSION 20\n",
			"script/bin/node": "#!/bin/sh\n", "cut/bin/node": "\x7fELF",
			"store/bin/node": linked("/store/ld.so", elf.DT_RPATH, ""),
			"fixed/bin/node": linked(systemLoader, elf.DT_RUNPATH, root+"/fixed/lib", "libuv.so"), "fixed/lib/libuv.so": plainNode,
			"mise/mise": plainNode, "mise/shims/node": "->../mise",
			"mise/installs/node/24/bin/node": plainNode, "mise/installs/node/24" + header: "#define NODE_MAJOR_VERSION 24\n",
			"mise/installs/node/8/bin/node": plainNode, "mise/installs/node/8" + header: "#define NODE_MAJOR_VERSION 8\n",
		}
	})
	for dirs, want := range map[string]string{
		"new/bin":                    "/new/bin/node",
		"old/bin script/bin new/bin": "/new/bin/node",
		"mise/shims new/bin":         "/mise/installs/node/24/bin/node",
		"old/bin":                    "is Node 18, which is too old; put the bin folder of Node 20 or newer",
		"script/bin":                 "only starts Node",
		"cut/bin":                    "damaged",
		"store/bin":                  "its loader",
		"fixed/bin":                  "from a fixed place",
		"none":                       "not on PATH",
	} {
		mounts, err := Node(root+"/"+strings.ReplaceAll(dirs, " ", ":"+root+"/"), 20)
		ok := err != nil && strings.Contains(err.Error(), want)
		if strings.HasPrefix(want, "/") {
			ok = err == nil && mounts[0].Source == root+want
		}
		if !ok {
			t.Errorf("%s: got %v, %v; want %q", dirs, mounts, err, want)
		}
	}
}

package main

import (
	"archive/zip"
	"bytes"
	"debug/macho"
	"encoding/binary"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/base/version"
)

const pyproject = "[project]\nname = 'cavesson'\nreadme = 'README.md'\nversion = '" + version.Release + "'\n"

// build packs a small tree with the given files in it, and returns the wheel.
func build(t *testing.T, more files.Tree) ([]byte, error) {
	t.Chdir(t.TempDir())
	tree := files.Tree{
		"cavesson": []byte("binary"), "LICENSE": nil, "THIRD-PARTY.txt": nil,
		"python/pyproject.toml": []byte(pyproject), "python/README.md": nil, "python/cavesson/py.typed": nil,
	}
	maps.Copy(tree, more)
	if err := tree.Write("."); err != nil {
		t.Fatal(err)
	}
	if err := run([]string{"linux", "arm64", ".", "."}); err != nil {
		return nil, err
	}
	return os.ReadFile("cavesson-" + version.Release + "-py3-none-manylinux2014_aarch64.manylinux_2_17_aarch64.musllinux_1_1_aarch64.whl")
}

func TestLeftoversChangeNoByte(t *testing.T) {
	clean, err := build(t, nil)
	if err != nil {
		t.Fatal(err)
	}
	used, err := build(t, files.Tree{"python/cavesson/__pycache__/a.pyc": nil, "python/cavesson/.a.py.swp": nil})
	if err != nil || !bytes.Equal(clean, used) {
		t.Fatalf("the wheels differ: %v", err)
	}
	archive, err := zip.NewReader(bytes.NewReader(clean), int64(len(clean)))
	if err != nil {
		t.Fatal(err)
	}
	record, err := fs.ReadFile(archive, "cavesson-"+version.Release+".dist-info/RECORD")
	if want := "cavesson/py.typed,sha256=47DEQpj8HBSa-_TImW-5JCeuQeRkm5NMpJWZG3hSuFU,0\n"; err != nil || !bytes.HasPrefix(record, []byte(want)) {
		t.Errorf("the record is %s: %v", record, err)
	}
}

func TestAProjectThatTheWheelWouldMisstateIsRefused(t *testing.T) {
	for want, text := range map[string]string{
		"add it to mk/wheel":      pyproject + "dependencies = ['numpy']\n",
		"set it to the release's": strings.Replace(pyproject, version.Release, "0.1", 1),
	} {
		if _, err := build(t, files.Tree{"python/pyproject.toml": []byte(text)}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestOurOwnProjectIsAccepted(t *testing.T) {
	if _, err := readProject(filepath.Join("../..", packageRoot)); err != nil {
		t.Error(err)
	}
}

func TestTheTagForMacOSFollowsTheBinary(t *testing.T) {
	header := []uint32{macho.Magic64, uint32(macho.CpuArm64), 0, uint32(macho.TypeExec), 1, 24, 0, 0}
	buildVersion := []uint32{0x32, 24, 1, 13 << 16, 15 << 16, 0}
	file, err := binary.Append(nil, binary.LittleEndian, slices.Concat(header, buildVersion))
	if err != nil {
		t.Fatal(err)
	}
	if tags, err := platformTags("darwin", "arm64", file); err != nil || !slices.Equal(tags, []string{"macosx_13_0_arm64"}) {
		t.Errorf("got %v, %v", tags, err)
	}
}

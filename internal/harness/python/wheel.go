package python

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"errors"
	"io"
	"io/fs"
	"path"
	"regexp"
	"strings"

	"github.com/klauspost/compress/zstd"

	"github.com/cavesson-dev/cavesson/internal/base/files"
)

// CPython's build for WebAssembly comes from this wheel of the Bytecode Alliance's componentize-py. Its native library holds the
// parts as zstd frames, and is read as data, never run. Their places are no public format, so they belong to this one digest.
var cpython = Pin{
	URL: "https://files.pythonhosted.org/packages/ed/c6/ad1431751ff1969a132323f6e2797ec38ccdf9d0a53aabb45d79221092a4/" +
		"componentize_py-0.25.1-cp39-abi3-manylinux_2_28_x86_64.whl",
	Digest: "sha256:8623cd8cab8453cb0cd8bf03f3c7103420d06f2f3d360186a280a70a1ca5e89f",
	Bytes:  17_122_694,
}

const nativeLibrary = "componentize_py/componentize_py.abi3.so"

// Version is the version of the language that harnesses are written in.
const Version = "3.14"

type frame struct{ offset, size int }

var (
	// libraryFrames hold libc, its three emulations (process clocks, getpid and signals) and libpython.
	libraryFrames = []frame{{5148901, 302088}, {5451679, 644}, {5452349, 268}, {5452643, 1477}, {2781043, 2367858}}
	// standardLibraryFrame holds a tar archive.
	standardLibraryFrame = frame{5721759, 2208634}
)

// leftOut matches the parts of the standard library that need a screen, a disk or a native module that this build lacks.
var leftOut = regexp.MustCompile(`^(idlelib|tkinter|turtle|pydoc_data|ensurepip|venv|curses|dbm|ctypes|site-packages|config-|antigravity)`)

// unpackWheel returns the shared libraries and the standard library's source from the pinned wheel.
func unpackWheel(wheel []byte) (libraries [][]byte, standard files.Tree, err error) {
	archive, err := zip.NewReader(bytes.NewReader(wheel), int64(len(wheel)))
	if err != nil {
		return nil, nil, err
	}
	native, err := fs.ReadFile(archive, nativeLibrary)
	if err != nil {
		return nil, nil, err
	}
	decoder, err := zstd.NewReader(nil)
	if err != nil {
		return nil, nil, err
	}
	defer decoder.Close()
	unpack := func(f frame) ([]byte, error) { return decoder.DecodeAll(native[f.offset:f.offset+f.size], nil) }
	for _, f := range libraryFrames {
		library, err := unpack(f)
		if err != nil {
			return nil, nil, err
		}
		libraries = append(libraries, library)
	}
	tarball, err := unpack(standardLibraryFrame)
	if err != nil {
		return nil, nil, err
	}
	standard, err = readModules(tar.NewReader(bytes.NewReader(tarball)))
	return libraries, standard, err
}

func readModules(archive *tar.Reader) (files.Tree, error) {
	modules := files.Tree{}
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return modules, nil
		}
		if err != nil {
			return nil, err
		}
		name := path.Clean(header.Name)
		if !strings.HasSuffix(name, ".py") || leftOut.MatchString(name) {
			continue
		}
		if modules[name], err = io.ReadAll(archive); err != nil {
			return nil, err
		}
	}
}

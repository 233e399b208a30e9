// Command wheel packs the Python package and one system's binary into a wheel. The same files give the same bytes.
//
//	go run ./mk/wheel GOOS GOARCH RELEASE_DIR OUT_DIR
//
// RELEASE_DIR holds cavesson, LICENSE and THIRD-PARTY.txt. It prints the wheel's name.
package main

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/csv"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// packageRoot holds pyproject.toml and the package.
const packageRoot = "python"

var licenceFiles = []string{"LICENSE", "THIRD-PARTY.txt"}

// An entry is one file of the wheel.
type entry struct {
	name string
	mode fs.FileMode
	data []byte
}

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "wheel:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) != 4 {
		return errors.New("usage: wheel GOOS GOARCH RELEASE_DIR OUT_DIR")
	}
	goos, goarch, releaseDir, outDir := args[0], args[1], args[2], args[3]
	p, err := readProject(packageRoot)
	if err != nil {
		return err
	}
	binary, err := os.ReadFile(filepath.Join(releaseDir, "cavesson"))
	if err != nil {
		return err
	}
	platforms, err := platformTags(goos, goarch, binary)
	if err != nil {
		return err
	}
	entries, err := readPackage(os.DirFS(packageRoot), p.Name)
	if err != nil {
		return err
	}

	// An installer puts a script beside the environment's python, so the command starts with no Python in between.
	stem := p.Name + "-" + p.Version
	entries = append(entries, entry{stem + ".data/scripts/cavesson", 0o755, binary})
	info := stem + ".dist-info/"
	for _, name := range licenceFiles {
		text, err := os.ReadFile(filepath.Join(releaseDir, name))
		if err != nil {
			return err
		}
		entries = append(entries, entry{info + "licenses/" + name, 0o644, text})
	}
	entries = append(entries, entry{info + "METADATA", 0o644, p.metadata()}, entry{info + "WHEEL", 0o644, wheelFile(platforms)})
	if len(p.EntryPoints) > 0 {
		entries = append(entries, entry{info + "entry_points.txt", 0o644, p.entryPoints()})
	}
	wheel, err := pack(entries, info+"RECORD")
	if err != nil {
		return err
	}
	name := stem + "-py3-none-" + strings.Join(platforms, ".") + ".whl"
	if err := os.WriteFile(filepath.Join(outDir, name), wheel, 0o644); err != nil {
		return err
	}
	fmt.Println(name)
	return nil
}

// readPackage returns the package's files in the order of their names, without what Python and editors leave among them.
func readPackage(root fs.FS, pkg string) ([]entry, error) {
	var entries []entry
	err := fs.WalkDir(root, pkg, func(name string, d fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		leftover := d.Name() == "__pycache__" || strings.HasPrefix(d.Name(), ".")
		if leftover && d.IsDir() {
			return fs.SkipDir
		}
		if leftover || d.IsDir() {
			return nil
		}
		data, err := fs.ReadFile(root, name)
		entries = append(entries, entry{name, 0o644, data})
		return err
	})
	return entries, err
}

// pack returns a zip archive of the entries, and then of their list, which it names record.
func pack(entries []entry, record string) ([]byte, error) {
	var rows [][]string
	for _, e := range entries {
		sum := sha256.Sum256(e.data)
		rows = append(rows, []string{e.name, "sha256=" + base64.RawURLEncoding.EncodeToString(sum[:]), strconv.Itoa(len(e.data))})
	}
	var list bytes.Buffer
	if err := csv.NewWriter(&list).WriteAll(append(rows, []string{record, "", ""})); err != nil {
		return nil, err
	}

	var wheel bytes.Buffer
	archive := zip.NewWriter(&wheel)
	for _, e := range append(entries, entry{record, 0o644, list.Bytes()}) {
		header := &zip.FileHeader{Name: e.name, Method: zip.Deflate, Modified: time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)}
		header.SetMode(e.mode)
		file, err := archive.CreateHeader(header)
		if err != nil {
			return nil, err
		}
		if _, err := file.Write(e.data); err != nil {
			return nil, err
		}
	}
	if err := archive.Close(); err != nil {
		return nil, err
	}
	return wheel.Bytes(), nil
}

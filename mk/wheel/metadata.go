package main

import (
	"bytes"
	"debug/macho"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/pelletier/go-toml/v2"

	"github.com/cavesson-dev/cavesson/internal/base/version"
)

// A project is the table of that name in pyproject.toml, from which pip also builds the package without the binary.
type project struct {
	Name           string                       `toml:"name"`
	Version        string                       `toml:"version"`
	Description    string                       `toml:"description"`
	Readme         string                       `toml:"readme"`
	RequiresPython string                       `toml:"requires-python"`
	License        string                       `toml:"license"`
	Classifiers    []string                     `toml:"classifiers"`
	EntryPoints    map[string]map[string]string `toml:"entry-points"`

	readmeText []byte
}

// readProject refuses a key that it does not know, which would otherwise be missing from the wheel.
func readProject(dir string) (*project, error) {
	path := filepath.Join(dir, "pyproject.toml")
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var file struct {
		Project     project        `toml:"project"`
		BuildSystem map[string]any `toml:"build-system"`
		Tool        map[string]any `toml:"tool"`
	}
	err = toml.NewDecoder(bytes.NewReader(data)).DisallowUnknownFields().Decode(&file)
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		return nil, fmt.Errorf("%s has a key that wheels do not carry yet; add it to mk/wheel:\n%s", path, unknown.String())
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	p := &file.Project
	if p.Version != version.Release {
		return nil, fmt.Errorf("%s has the version %s; set it to the release's, %s", path, p.Version, version.Release)
	}
	p.readmeText, err = os.ReadFile(filepath.Join(dir, p.Readme))
	return p, err
}

// metadata returns the file METADATA, in version 2.4 of Python's core metadata, the first that has licence files.
func (p *project) metadata() []byte {
	text := fmt.Appendf(nil, "Metadata-Version: 2.4\nName: %s\nVersion: %s\nSummary: %s\nRequires-Python: %s\nLicense-Expression: %s\n",
		p.Name, p.Version, p.Description, p.RequiresPython, p.License)
	for _, name := range licenceFiles {
		text = fmt.Appendf(text, "License-File: %s\n", name)
	}
	for _, classifier := range p.Classifiers {
		text = fmt.Appendf(text, "Classifier: %s\n", classifier)
	}
	return fmt.Appendf(text, "Description-Content-Type: text/markdown\n\n%s", p.readmeText)
}

// entryPoints returns the file entry_points.txt.
func (p *project) entryPoints() []byte {
	var text []byte
	for _, group := range slices.Sorted(maps.Keys(p.EntryPoints)) {
		text = fmt.Appendf(text, "[%s]\n", group)
		for _, name := range slices.Sorted(maps.Keys(p.EntryPoints[group])) {
			text = fmt.Appendf(text, "%s = %s\n", name, p.EntryPoints[group][name])
		}
	}
	return text
}

// wheelFile returns the file WHEEL. The package is tied to no version or ABI of Python, and only the binary to a platform.
func wheelFile(platforms []string) []byte {
	text := []byte("Wheel-Version: 1.0\nGenerator: cavesson\nRoot-Is-Purelib: false\n")
	for _, platform := range platforms {
		text = fmt.Appendf(text, "Tag: py3-none-%s\n", platform)
	}
	return text
}

// platformTags returns the platforms on which the binary runs, sorted as a wheel's name must have them.
func platformTags(goos, goarch string, binary []byte) ([]string, error) {
	machine := map[string]string{
		"linux/amd64": "x86_64", "linux/arm64": "aarch64", "darwin/amd64": "x86_64", "darwin/arm64": "arm64",
	}[goos+"/"+goarch]
	if machine == "" {
		return nil, fmt.Errorf("%s/%s has no platform tag yet; add one to mk/wheel", goos, goarch)
	}
	if goos == "linux" { // The binary is static, so it suits both glibc and musl.
		return []string{"manylinux2014_" + machine, "manylinux_2_17_" + machine, "musllinux_1_1_" + machine}, nil
	}
	oldest, err := oldestMacOS(binary)
	if err != nil {
		return nil, err
	}
	return []string{fmt.Sprintf("macosx_%d_0_%s", oldest, machine)}, nil
}

// oldestMacOS returns the major version of macOS that a binary asks for, which rises with Go's.
func oldestMacOS(binary []byte) (uint32, error) {
	const buildVersionCommand = 0x32
	file, err := macho.NewFile(bytes.NewReader(binary))
	if err != nil {
		return 0, err
	}
	for _, load := range file.Loads {
		// The command's words are its kind, its size, the platform, and the version with its major part in the upper half.
		if raw := load.Raw(); len(raw) >= 16 && file.ByteOrder.Uint32(raw) == buildVersionCommand {
			return file.ByteOrder.Uint32(raw[12:]) >> 16, nil
		}
	}
	return 0, errors.New("the binary does not say which macOS it needs")
}

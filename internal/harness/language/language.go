// Package language holds everything that differs between the languages in which a harness can be written: how its
// source is recognised, how it is compiled, and what `cavesson new` writes.
//
// To add a language, implement [Compiled] in a new file, add it to [All], and put its starter files under templates.
// Its SDK must also be named in the go:embed lines of sdk.go, at the root of the module.
package language

import (
	"context"
	"embed"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	_ "github.com/cavesson-dev/cavesson" // fills sdk.Source
	"github.com/cavesson-dev/cavesson/host"
	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
)

// All lists the languages. The first is the default.
var All = []Language{golang{}, rust{}, python{}}

// A Language is a programming language in which a harness can be written. Its values can be compared with ==.
type Language interface {
	Facts() Facts
	// Ignores reports whether a build should skip an entry of a harness's folder, such as this language's tests or build output. It
	// is called before the folder's language is known, so an entry that any language ignores is not read.
	Ignores(folder *os.Root, name string, isDir bool) bool
	// CheckLayout is called for a folder that no language recognises. Its error explains a wrong layout of this language's files.
	CheckLayout(Source) error
	// Scaffold returns the files of a new harness, with a copy of the SDK for editors and tests.
	Scaffold() (files.Tree, error)
}

// A Compiled language needs a toolchain on this machine. Python, the only other, needs none.
type Compiled interface {
	Language
	// Recipe finds the toolchain on this machine, and returns the scripts that compile the source. It uses digestOf,
	// which remembers its answers, to identify the toolchain's programs.
	Recipe(ctx context.Context, src Source, digestOf func(path string) (string, error)) (*Recipe, error)
	// VersionCommand returns a command that prints the installed toolchain's version, and downloads nothing.
	VersionCommand(context.Context) *exec.Cmd
}

// Facts are the constants that describe a language.
type Facts struct {
	// Name is the value of --lang, and Title is how messages name the language.
	Name, Title string
	// Extension is the suffix of a source file's name, including the dot.
	Extension string
	// MainFile is the path of a harness's main source file in its folder. A single-file harness is saved under this path.
	MainFile string
	// Marker is a [path.Match] pattern. A folder that holds a matching file is in this language.
	// MarkerTitle is how messages name such files.
	Marker, MarkerTitle string
	// Reference lists the paths in the embedded SDK that are given, as documentation, to an agent that writes harnesses.
	Reference []string
	// Website is where to get the toolchain.
	Website string
	// TestCommand runs a harness's tests in its folder. LoadTest names a file in templates/loads, with a test that only loads the
	// harness. It is empty if tests are a part of the source.
	TestCommand, LoadTest string
}

// A Source is the source code of one harness.
type Source struct {
	// Name is the harness's name, for messages.
	Name  string
	Files files.Tree
	// SingleFile is the name of the only entry in Files if the author gave a file, and empty for a folder.
	SingleFile string
}

// Refuse returns an error that blames the harness.
func (s Source) Refuse(format string, args ...any) error {
	return &host.Fault{Harness: s.Name, Kind: host.FaultRefused, Cause: fmt.Sprintf(format, args...)}
}

// PrebuiltDir is where a [Recipe]'s scripts find the libraries that all harnesses share, inside the fence.
const PrebuiltDir = "/prebuilt"

// A Recipe says how to compile one harness.
type Recipe struct {
	// Key identifies the toolchain, the SDK and the compiler's flags, but not the harness's source.
	Key string
	// Prebuild fills [PrebuiltDir], and is run once for each Key. It must use none of the harness's source, so that one
	// harness cannot affect another's build. Libraries is how a progress message names what it compiles.
	Prebuild  Script
	Libraries string
	// Compile prints the module on standard output. It can read [PrebuiltDir], but not write to it.
	Compile Script
	// Hint returns advice to add to the compiler's output after Compile has failed. It is empty, or starts with a newline.
	Hint func(output string) string
}

// A Script is a shell script that runs in a fence of its own, with no network.
type Script struct {
	// Text runs under sh in the folder Dir, with Args as its positional parameters and Env as its environment.
	Text, Dir string
	Args, Env []string
	// Files appear read-only under /src.
	Files files.Tree
	// Mounts bring the toolchain into the fence.
	Mounts []fence.Mount
}

// Names returns the values that --lang accepts.
func Names() []string {
	var names []string
	for _, l := range All {
		names = append(names, l.Facts().Name)
	}
	return names
}

// Named returns the language for a value of --lang.
func Named(name string) (Language, error) {
	if i := slices.Index(Names(), name); i >= 0 {
		return All[i], nil
	}
	return nil, fmt.Errorf("unknown language %q; use %s", name, english.WordSeries(Names(), "or"))
}

// OfFile returns the language that a file's extension stands for, or nil if the file is not source code.
func OfFile(name string) Language {
	for _, l := range All {
		if filepath.Ext(name) == l.Facts().Extension {
			return l
		}
	}
	return nil
}

// OfFolder returns the language of a harness's folder. Unlike [Detect] it never fails: if no language's [Facts.Marker] matches a
// file it returns the default, and if several do, the last of those languages in [All].
func OfFolder(folder files.Tree) Language {
	if found := markedIn(folder); len(found) > 0 {
		return found[len(found)-1]
	}
	return All[0]
}

// Detect returns the language in which to build a source. It refuses a folder that mixes languages or is laid out wrongly.
func Detect(src Source) (Language, error) {
	if src.SingleFile != "" {
		return OfFile(src.SingleFile), nil
	}
	found := markedIn(src.Files)
	if len(found) > 1 {
		return nil, src.Refuse("its folder holds both %s and %s; keep one of them", found[0].Facts().MarkerTitle, found[1].Facts().MarkerTitle)
	}
	if len(found) == 1 {
		return found[0], nil
	}
	for _, l := range All {
		if err := l.CheckLayout(src); err != nil {
			return nil, err
		}
	}
	return nil, src.Refuse("its folder holds no source; `cavesson new NAME` writes a harness to start from")
}

// markedIn returns each language whose [Facts.Marker] pattern matches a file in the folder.
func markedIn(folder files.Tree) []Language {
	return slices.DeleteFunc(slices.Clone(All), func(l Language) bool { return !holds(folder, l.Facts().Marker) })
}

func exists(folder *os.Root, name string) bool {
	_, err := folder.Lstat(name)
	return err == nil
}

// holds reports whether any file of the folder matches any of the patterns.
func holds(folder files.Tree, patterns ...string) bool {
	for name := range folder {
		for _, pattern := range patterns {
			if matched, _ := path.Match(pattern, name); matched {
				return true
			}
		}
	}
	return false
}

// InstalledVersion returns the version of a language's toolchain on this machine. Its error says how to install one.
func InstalledVersion(ctx context.Context, l Compiled) (string, error) {
	out, err := l.VersionCommand(ctx).Output()
	if err != nil {
		return "", fmt.Errorf("%w; to build %s harnesses, install it from %s", err, l.Facts().Title, l.Facts().Website)
	}
	return strings.TrimSpace(string(out)), nil
}

// sdkCopyDir is where a new harness gets its copy of the SDK, for editors and tests. The folder is hidden, so a build skips it and
// uses the SDK that is embedded in the running binary.
const sdkCopyDir = ".cavesson/sdk"

// templates holds each language's starter files. Their names end in .txt, so that no tool takes them for our own source.
//
//go:embed all:templates
var templates embed.FS

// starterFiles returns the files in one folder of templates, without the .txt in their names.
func starterFiles(dir string) (files.Tree, error) {
	found, err := readUnder(templates, "templates/"+dir, ".")
	if err != nil {
		return nil, err
	}
	starter := files.Tree{}
	for name, data := range found {
		starter[strings.TrimSuffix(name, ".txt")] = data
	}
	return starter, nil
}

// readUnder is [files.ReadTree] with paths that are relative to dir.
func readUnder(from fs.FS, dir string, paths ...string) (files.Tree, error) {
	sub, err := fs.Sub(from, dir)
	if err != nil {
		return nil, err
	}
	return files.ReadTree(sub, paths...)
}

package task

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/unicode/norm"

	"github.com/cavesson-dev/cavesson/internal/base/text"
)

// A Split says whether a task is used for training, for validation or for the final test.
type Split string

// These are the three splits, spelled as in splits.yaml.
const (
	Train      Split = "train"
	Validation Split = "validation"
	Test       Split = "test"
)

const splitsFile = "splits.yaml"

var allSplits = []Split{Train, Validation, Test}

// ParseSplit returns the split with the given name.
func ParseSplit(name string) (Split, error) {
	if !slices.Contains(allSplits, Split(name)) {
		return "", fmt.Errorf("%.60q is not a split; use train, validation or test", name)
	}
	return Split(name), nil
}

// Splits assigns each of the named tasks to a split. dir is a task or a folder of tasks. If there is a splits.yaml beside the
// tasks, it decides. Otherwise a task's split depends only on its name and the seed, so adding tasks never moves another one.
func Splits(dir string, names []string, seed uint64) (map[string]Split, error) {
	f := splitsFolder(dir)
	if f.has(splitsFile) {
		return readSplitsFile(f, names)
	}
	if f.has("splits.yml") {
		return nil, errors.New(f.path("splits.yml") + " would not be read; rename it to " + splitsFile)
	}
	splits := map[string]Split{}
	for _, name := range names {
		splits[name] = SeededSplit(name, seed)
	}
	return splits, nil
}

// SeededSplit returns the split of the named task where there is no splits.yaml.
func SeededSplit(name string, seed uint64) Split {
	sum := sha256.Sum256(fmt.Appendf(nil, "split %d %s", seed, norm.NFC.String(name)))
	return [...]Split{Train, Train, Validation, Test}[sum[0]%4]
}

// HasSplitsFile reports whether a splits.yaml decides the splits of dir, which is a task or a folder of tasks.
func HasSplitsFile(dir string) bool { return splitsFolder(dir).has(splitsFile) }

func splitsFolder(dir string) folder {
	if folder(dir).looksLikeTask() {
		return folder(filepath.Join(dir, ".."))
	}
	return folder(dir)
}

const splitsForm = "write the lists train, validation and test, as in `test: [one, two]`"

// A splitsReader reads a splits.yaml. It compares names in Unicode's NFC form, because file systems differ in how they store accents.
type splitsReader struct {
	file     string
	known    []string
	isKnown  map[string]bool
	splits   map[string]Split
	lines    map[string]int
	problems []error
}

func readSplitsFile(f folder, names []string) (map[string]Split, error) {
	l := &splitsReader{file: f.path(splitsFile), isKnown: map[string]bool{}, splits: map[string]Split{}, lines: map[string]int{}}
	root, err := readYAML(l.file)
	if err != nil {
		return nil, err
	}
	dirs, _ := Find(string(f)) // the file may list tasks that are not among names
	for _, dir := range append(dirs, names...) {
		l.known = append(l.known, Name(dir))
		l.isKnown[norm.NFC.String(Name(dir))] = true
	}
	l.read(root)
	if len(l.problems) > 0 {
		return nil, JoinCapped(l.problems, "problems")
	}
	splits := map[string]Split{}
	for _, name := range names {
		if splits[name] = l.splits[norm.NFC.String(name)]; splits[name] == "" {
			l.problems = append(l.problems, fmt.Errorf("%s: the task %q is in no split; add it to one", l.file, name))
		}
	}
	if len(l.problems) > 0 {
		return nil, JoinCapped(l.problems, "tasks in no split")
	}
	return splits, nil
}

// readYAML parses a splits file into nodes, which keep their line numbers and the exact spelling of a name such as 007.
func readYAML(file string) (*yaml.Node, error) {
	data, err := text.ReadFile(file, 64*maxText)
	if err != nil {
		return nil, err
	}
	if err := checkText(file, string(data)); err != nil {
		return nil, err
	}
	var first, second yaml.Node
	d := yaml.NewDecoder(bytes.NewReader(data))
	if err = d.Decode(&first); err == nil {
		err = d.Decode(&second)
	}
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, fmt.Errorf("%s: not valid YAML: %s", file, text.EscapeLine(strings.TrimPrefix(err.Error(), "yaml: ")))
	case len(second.Content) > 0 && second.Content[0].Tag != "!!null":
		return nil, fmt.Errorf("%s:%d: a second document starts here; remove the line ---", file, second.Line)
	case len(first.Content) == 0 || first.Content[0].Kind != yaml.MappingNode:
		return nil, fmt.Errorf("%s holds no splits; %s", file, splitsForm)
	}
	return first.Content[0], nil
}

func (l *splitsReader) fail(at *yaml.Node, format string, args ...any) {
	l.problems = append(l.problems, fmt.Errorf("%s:%d: %w", l.file, at.Line, fmt.Errorf(format, args...)))
}

func (l *splitsReader) read(root *yaml.Node) {
	seen := map[Split]bool{}
	for i := 0; i < len(root.Content); i += 2 {
		key, list := root.Content[i], root.Content[i+1]
		split, err := ParseSplit(key.Value)
		switch {
		case err != nil:
			l.fail(key, "%w", err)
		case seen[split]:
			l.fail(key, "%s is given twice; join the lists", split)
		case list.Kind != yaml.SequenceNode && list.Tag != "!!null":
			l.fail(key, "%s is not a list; %s", split, splitsForm)
		default:
			for _, item := range list.Content {
				l.add(item, split)
			}
		}
		seen[split] = true
	}
}

func (l *splitsReader) add(item *yaml.Node, split Split) {
	name := norm.NFC.String(item.Value)
	switch {
	case item.Kind != yaml.ScalarNode:
		l.fail(item, "this is not a task's name; put the name in quotes")
	case l.lines[name] != 0:
		l.fail(item, "%q is already in %s, on line %d; remove one of them", name, l.splits[name], l.lines[name])
	case l.isKnown[name]:
		l.splits[name], l.lines[name] = split, item.Line
	case len(l.problems) > maxProblems:
		l.problems = append(l.problems, nil) // JoinCapped will count but not print this, so skip the search for a similar name
	default:
		l.fail(item, "%w", errUnknown(name, l.known))
	}
}

// splitsDraft returns the splits.yaml for imported tasks, ready to be written.
func splitsDraft(names map[Split][]string) draft {
	var content strings.Builder
	for _, split := range allSplits {
		content.WriteString(string(split) + ":\n")
		for _, name := range names[split] {
			content.WriteString(`  - "` + name + "\"\n") // names come from folderName, so they need no escaping
		}
	}
	return draft{".", map[string]string{splitsFile: content.String()}}
}

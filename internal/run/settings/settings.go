// Package settings declares the flags of a run, each once and with all its traits, and fills them from the environment
// and from a settings file. docs/configuration.md describes them for users.
package settings

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/cavesson-dev/cavesson/internal/agent"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/task/image"
)

// A Setting is one flag. Its name is also its key in a settings file and, after CAVESSON_ and in capitals, its
// environment variable.
type Setting struct {
	Name string
	// Value is where the flag's value goes: a [pflag.Value], or a pointer to a string, a bool, a number, a duration or a
	// list of strings.
	Value any
	// Default is written as on the command line. A list has DefaultList in its place.
	Default     string
	DefaultList []string
	Help        string
	// Choices are what a shell offers for the flag, in place of files.
	Choices []string
	// KeepsCommas is for a list whose items may hold commas. It takes one item each time that the flag is given.
	KeepsCommas bool
	// Positive refuses a number below 1.
	Positive bool
	// OneOf names a choice that several settings make in different ways. Only one of them may be given.
	OneOf string

	// Path is set if a value may hold a path. It returns the value with that path counted from dir, a settings file's folder.
	Path func(value, dir string) string
	// SendsSecret is set if a value could send a secret somewhere, and reports whether this one could. A file that merely
	// lies in the working folder may not give such a value.
	SendsSecret func(value string) bool

	// Recorded is set if the setting can alter a result, and finds its value in run.json. A resume may not change it.
	Recorded func(*runfolder.Record) any
	// RecordedAs names the recorded value in messages, if that is not simply the flag's value.
	RecordedAs string
	// Difference is set if runs that differ in the recorded value cannot be pooled. It completes compare's warning,
	// which starts with "The runs".
	Difference string
}

// Always is the [Setting.SendsSecret] of a setting all of whose values could.
func Always(string) bool { return true }

// A List is the settings of a command, in the order of its help.
type List []Setting

// Only returns the settings with these names.
func (l List) Only(names ...string) List {
	return slices.DeleteFunc(slices.Clone(l), func(s Setting) bool { return !slices.Contains(names, s.Name) })
}

// Names returns the names of the settings.
func (l List) Names() (names []string) {
	for _, s := range l {
		names = append(names, s.Name)
	}
	return names
}

// Register makes a flag of each setting.
func (l List) Register(flags *pflag.FlagSet) {
	for _, s := range l {
		s.register(flags)
		if s.Default == "" {
			continue
		}
		flag := flags.Lookup(s.Name)
		if err := flag.Value.Set(s.Default); err != nil {
			panic(fmt.Sprintf("the default of --%s: %v", s.Name, err))
		}
		flag.DefValue = flag.Value.String()
	}
}

func (s Setting) register(flags *pflag.FlagSet) {
	switch to := s.Value.(type) {
	case pflag.Value:
		flags.Var(to, s.Name, s.Help)
	case *string:
		flags.StringVar(to, s.Name, "", s.Help)
	case *bool:
		flags.BoolVar(to, s.Name, false, s.Help)
	case *int:
		flags.IntVar(to, s.Name, 0, s.Help)
	case *int64:
		flags.Int64Var(to, s.Name, 0, s.Help)
	case *uint64:
		flags.Uint64Var(to, s.Name, 0, s.Help)
	case *float64:
		flags.Float64Var(to, s.Name, 0, s.Help)
	case *time.Duration:
		flags.DurationVar(to, s.Name, 0, s.Help)
	case *[]string:
		if s.KeepsCommas {
			flags.StringArrayVar(to, s.Name, s.DefaultList, s.Help)
		} else {
			flags.StringSliceVar(to, s.Name, s.DefaultList, s.Help)
		}
		flags.Lookup(s.Name).DefValue = "[]" // a list's default is too long for the help
	default:
		panic(fmt.Sprintf("--%s cannot be stored in a %T", s.Name, s.Value))
	}
}

// CheckChoices refuses two flags that make the same choice.
func (l List) CheckChoices(flags *pflag.FlagSet) error {
	madeBy := map[string]string{}
	for _, s := range l {
		if s.OneOf == "" || !flags.Changed(s.Name) {
			continue
		}
		if other, made := madeBy[s.OneOf]; made {
			return fmt.Errorf("give --%s or --%s, not both", other, s.Name)
		}
		madeBy[s.OneOf] = s.Name
	}
	return nil
}

// CheckNumbers refuses a number below 1 for a setting that must be positive.
func (l List) CheckNumbers(flags *pflag.FlagSet) error {
	for _, s := range l {
		value := flags.Lookup(s.Name).Value.String()
		if s.Positive && flags.Changed(s.Name) && (value == "0" || strings.HasPrefix(value, "-")) {
			return fmt.Errorf("--%s must be 1 or more, not %s", s.Name, value)
		}
	}
	return nil
}

// PlainPath is the [Setting.Path] of a setting whose value is a path and nothing else.
func PlainPath(value, dir string) string {
	if dir == "." || value == "" || filepath.IsAbs(value) {
		return value
	}
	return dir + string(os.PathSeparator) + value // filepath.Join would cancel a ".." against a link
}

// ModelPath is the [Setting.Path] of a model, which holds a path if it is scripted/FILE, also after an alias's NAME=.
func ModelPath(value, dir string) string {
	before, path, scripted := strings.Cut(value, "scripted/")
	if !scripted || before != "" && !strings.HasSuffix(before, "=") {
		return value
	}
	return before + "scripted/" + PlainPath(path, dir)
}

// AgentPath is the [Setting.Path] of an agent, which is a path if it names a recipe.
func AgentPath(value, dir string) string {
	if !agent.IsRecipe(value) {
		return value
	}
	return PlainPath(value, dir)
}

func harnessPath(value, dir string) string {
	if value == runfolder.Bare {
		return value
	}
	return PlainPath(value, dir)
}

// memoryPath takes HARNESS=FILE.
func memoryPath(value, dir string) string {
	name, path, ok := strings.Cut(value, "=")
	if !ok {
		return value
	}
	return name + "=" + PlainPath(path, dir)
}

// imagePath takes NAME=SOURCE, where the source is a path unless it names an image in a registry.
func imagePath(value, dir string) string {
	name, source, _ := strings.Cut(value, "=")
	scheme, path, local := image.LocalSource(source, dir)
	if !local {
		return value
	}
	return name + "=" + scheme + PlainPath(path, dir)
}

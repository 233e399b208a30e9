// Package settings declares the flags of a run, and fills them from the environment and a settings file. See docs/configuration.md.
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

// A Setting is one flag. Its name, such as max-cost, is also its key in a settings file, and gives its variable, CAVESSON_MAX_COST.
type Setting struct {
	Name string
	// Value receives the flag's value. It is a [pflag.Value], or a pointer to a string, bool, number, duration or slice of strings.
	Value any
	// Default is the default value, written as on the command line. A flag that takes a list uses DefaultList.
	Default     string
	DefaultList []string
	Help        string
	// Choices are the values that shell completion offers for the flag, in place of file names.
	Choices []string
	// KeepsCommas stops a list's values from being split at commas. Each use of the flag then adds one item.
	KeepsCommas bool
	// Positive refuses a number below 1.
	Positive bool
	// OneOf names a group of mutually exclusive settings, such as --model and --models.
	OneOf string

	// Path is set if a value may hold a path. It returns the value with that path resolved against dir, the settings file's folder.
	Path func(value, dir string) string
	// SendsSecret, if set, reports whether a value could send a secret somewhere. A settings file may give such a value only if the
	// user named that file, and not if it merely lies in the working folder.
	SendsSecret func(value string) bool

	// Recorded is set if the setting can alter a result, and finds its value in run.json. A resume may not change it.
	Recorded func(*runfolder.Record) any
	// RecordedAs names the recorded value in messages, if that is not simply the flag's value.
	RecordedAs string
	// Difference is set if runs that differ in this setting cannot be pooled. It completes compare's warning "The runs ...".
	Difference string
}

// Always is the [Setting.SendsSecret] for a setting whose every value could send a secret somewhere.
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
		flags.Lookup(s.Name).DefValue = "[]" // keep a list's default out of the help, since it is too long
	default:
		panic(fmt.Sprintf("--%s cannot be stored in a %T", s.Name, s.Value))
	}
}

// CheckChoices returns an error if two mutually exclusive flags are given. See [Setting.OneOf].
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
	return dir + string(os.PathSeparator) + value // filepath.Join would wrongly cancel a ".." after a symbolic link
}

// ModelPath is the [Setting.Path] of a model. It resolves the FILE in scripted/FILE and in NAME=scripted/FILE.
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

// memoryPath is the [Setting.Path] of --memory, whose value is HARNESS=FILE.
func memoryPath(value, dir string) string {
	name, path, ok := strings.Cut(value, "=")
	if !ok {
		return value
	}
	return name + "=" + PlainPath(path, dir)
}

// imagePath is the [Setting.Path] of --image, whose value is NAME=SOURCE. SOURCE is a path unless it names an image in a registry.
func imagePath(value, dir string) string {
	name, source, _ := strings.Cut(value, "=")
	scheme, path, local := image.LocalSource(source, dir)
	if !local {
		return value
	}
	return name + "=" + scheme + PlainPath(path, dir)
}

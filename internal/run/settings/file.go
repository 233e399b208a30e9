package settings

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
	"github.com/spf13/viper"

	"github.com/cavesson-dev/cavesson/internal/base/text"
)

const (
	// DefaultFile is the settings file that is read from the working folder, unless another is named.
	DefaultFile  = "cavesson.yaml"
	maxFileBytes = 1 << 20
)

// A file is a parsed settings file. A missing default file counts as an empty one.
type file struct {
	*viper.Viper
	path string
	// named is true if the operator named the file, and so trusts it.
	named bool
}

// Fill sets the flags that were not given: from the environment, and then from the file that config or CAVESSON_CONFIG
// names, or else from [DefaultFile]. A key that is not in the list is an error.
func (l List) Fill(flags *pflag.FlagSet, config string) error { return l.fill(flags, config, true) }

// FillShared is like [List.Fill], but ignores keys that are not in the list. It is for a command that has only a few of run's flags.
func (l List) FillShared(flags *pflag.FlagSet, config string) error {
	return l.fill(flags, config, false)
}

func (l List) fill(flags *pflag.FlagSet, config string, refuseOthers bool) error {
	if err := l.FillFromEnvironment(flags); err != nil {
		return err
	}
	named := cmp.Or(config, environment().GetString("config"))
	f, err := readFile(cmp.Or(named, DefaultFile), named != "")
	if err != nil {
		return err
	}
	if err := l.checkKeys(f); err != nil && refuseOthers {
		return err
	}
	if err := l.checkTrust(f); err != nil {
		return err
	}
	return l.fillFrom(flags, f.Viper, filepath.Dir(f.path), func(name string) string { return f.path + ": " + name })
}

// FillFromEnvironment sets the flags that were not given from their CAVESSON_ variables.
func (l List) FillFromEnvironment(flags *pflag.FlagSet) error {
	return l.fillFrom(flags, environment(), ".", variableOf)
}

func variableOf(name string) string {
	return "CAVESSON_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
}

func environment() *viper.Viper {
	env := viper.New()
	env.SetEnvPrefix("cavesson")
	env.SetEnvKeyReplacer(strings.NewReplacer("-", "_"))
	env.AutomaticEnv()
	return env
}

func readFile(path string, named bool) (file, error) {
	f := file{Viper: viper.New(), path: path, named: named}
	data, err := text.ReadFile(path, maxFileBytes)
	if errors.Is(err, fs.ErrNotExist) && !named {
		return f, nil
	}
	if err != nil {
		return f, fmt.Errorf("reading the settings: %w", err)
	}
	f.SetConfigType("yaml")
	if err := f.ReadConfig(bytes.NewReader(data)); err != nil {
		return f, fmt.Errorf("%s: %w", path, errors.Unwrap(err))
	}
	return f, nil
}

func (l List) checkKeys(f file) error {
	known := l.Names()
	for _, nested := range slices.Sorted(slices.Values(f.AllKeys())) {
		key, _, _ := strings.Cut(nested, ".")
		if !slices.Contains(known, key) {
			if near := text.Nearest(key, known); near != "" {
				return fmt.Errorf("%s: unknown key %q; did you mean %q?", f.path, key, near)
			}
			return fmt.Errorf("%s: unknown key %q; the keys are the names of this command's flags, so keep another's in a file for --config", f.path, key)
		}
		if f.Get(nested) == nil {
			return fmt.Errorf("%s: %s has no value; give it one, or remove the line", f.path, key)
		}
	}
	return nil
}

// checkTrust refuses a value that could send a secret somewhere, unless the user named the file with --config or CAVESSON_CONFIG.
func (l List) checkTrust(f file) error {
	for _, s := range l {
		if f.named || s.SendsSecret == nil || !f.IsSet(s.Name) {
			continue
		}
		values, err := s.valuesIn(f.Viper)
		if err != nil || slices.ContainsFunc(values, s.SendsSecret) {
			return fmt.Errorf("%s sets %s, which could send a secret somewhere; if you trust the file, pass --config %[1]s", f.path, s.Name)
		}
	}
	return nil
}

// fillFrom sets the flags that are still unset from source. Paths are relative to dir. where names a setting's origin, for errors.
func (l List) fillFrom(flags *pflag.FlagSet, source *viper.Viper, dir string, where func(name string) string) error {
	open := slices.DeleteFunc(slices.Clone(l), func(s Setting) bool { return !source.IsSet(s.Name) || l.isDecided(flags, s) })
	for _, s := range open {
		if err := s.setFrom(flags, source, dir); err != nil {
			return fmt.Errorf("%s: %w", where(s.Name), err)
		}
	}
	return nil
}

func (s Setting) setFrom(flags *pflag.FlagSet, source *viper.Viper, dir string) error {
	values, err := s.valuesIn(source)
	if err != nil {
		return err
	}
	for i := range values {
		if s.Path != nil {
			values[i] = s.Path(values[i], dir)
		}
	}
	flag := flags.Lookup(s.Name)
	if list, ok := flag.Value.(pflag.SliceValue); ok { // unlike Set, Replace does not split the checked values again
		flag.Changed = true
		return list.Replace(values)
	}
	return flags.Set(s.Name, values[0])
}

// valuesIn returns the values that source has for s, exactly as its flag will hold them.
func (s Setting) valuesIn(source *viper.Viper) (values []string, err error) {
	_, list := s.Value.(*[]string)
	items, err := itemsOf(source.Get(s.Name), list)
	if err != nil || !list || s.KeepsCommas {
		return items, err
	}
	for _, item := range items {
		fields, err := csv.NewReader(strings.NewReader(item)).Read() // split at commas, as pflag does on the command line
		if err != nil && item != "" {
			return nil, fmt.Errorf("%q is not a list: %w", item, err)
		}
		values = append(values, fields...)
	}
	return values, nil
}

// isDecided reports whether s has been given, or another setting with the same [Setting.OneOf] has.
func (l List) isDecided(flags *pflag.FlagSet, s Setting) bool {
	return slices.ContainsFunc(l, func(other Setting) bool {
		sameChoice := other.Name == s.Name || s.OneOf != "" && other.OneOf == s.OneOf
		return sameChoice && flags.Changed(other.Name)
	})
}

// itemsOf converts a setting's value from YAML or the environment to strings. Unless list is set, it returns exactly one.
func itemsOf(held any, list bool) (values []string, err error) {
	switch v := held.(type) {
	case map[string]any, nil:
		return nil, errors.New("give it a value, or a list of values")
	case string:
		if list {
			return strings.Split(v, ","), nil
		}
	case []any:
		if !list || len(v) == 0 {
			return nil, errors.New("give it one value")
		}
		for _, item := range v {
			one, err := itemsOf(item, false)
			if err != nil {
				return nil, err
			}
			values = append(values, one...)
		}
		return values, nil
	}
	return []string{fmt.Sprint(held)}, nil
}

// LowerMaxTrials sets s.MaxTrials to the lowest value in the flags, the environment and the settings files. The cap guards against a
// typo, so no flag overrides it: cavesson.yaml counts even when --config names another file.
func (s *Schedule) LowerMaxTrials(config string) error {
	const name = "max-trials"
	env := environment()
	sources := map[string]*viper.Viper{variableOf(name): env}
	for _, path := range []string{DefaultFile, cmp.Or(config, DefaultFile), cmp.Or(env.GetString("config"), DefaultFile)} {
		f, err := readFile(path, false)
		if err != nil {
			return err
		}
		sources[path+": "+name] = f.Viper
	}
	for where, source := range sources {
		if !source.IsSet(name) {
			continue
		}
		n, err := strconv.Atoi(source.GetString(name))
		if err != nil || n < 1 {
			return fmt.Errorf("%s must be a whole number from 1", where)
		}
		if s.MaxTrials == 0 || n < s.MaxTrials {
			s.MaxTrials = n
		}
	}
	return nil
}

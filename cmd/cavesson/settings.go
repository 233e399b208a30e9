package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"github.com/spf13/viper"

	"github.com/cavesson-dev/cavesson/internal/agent"
	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/run"
)

const (
	defaultSettings  = "cavesson.yaml"
	maxSettingsBytes = 1 << 20
)

// sensitive settings could send a secret somewhere, so a file that merely lies in the working folder may not hold them.
var sensitive = []string{"base-url", "provider", "allow-host", "oracle-allow-host", "agent-env", "oracle-env", "agent-path", "agent-settings", "network", "image",
	"proposer-base-url", "proposer-path", "listen", "nats", "invite", "grader-invite", "cluster-key"}

// exclusive settings stand for one choice, which the strongest source makes.
var exclusive = [][]string{{"agent", "agents", "agent-cmd"}, {"model", "models"}}

func chosen(flags *pflag.FlagSet, name string) bool {
	return flags.Changed(name) || slices.ContainsFunc(exclusive, func(group []string) bool {
		return slices.Contains(group, name) && slices.ContainsFunc(group, flags.Changed)
	})
}

func environment() *viper.Viper {
	env := viper.New()
	env.SetEnvPrefix("cavesson")
	env.SetEnvKeyReplacer(strings.NewReplacer("-", "_"))
	env.AutomaticEnv()
	return env
}

func fillFromEnvironment(flags *pflag.FlagSet) error {
	return fill(flags, environment(), ".", func(name string) string { return "CAVESSON_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_")) })
}

// applySettings fills the flags that were not given: from CAVESSON_*, and then from a file.
func applySettings(flags *pflag.FlagSet, named string) error {
	named = cmp.Or(named, environment().GetString("config"))
	if err := fillFromEnvironment(flags); err != nil {
		return err
	}
	path := cmp.Or(named, defaultSettings)
	file, err := readSettings(path, named != "", flags)
	if err != nil {
		return err
	}
	return fill(flags, file, filepath.Dir(path), func(name string) string { return path + ": " + name })
}

// applySomeSettings is applySettings for a command that shares only these settings with run, and passes over the rest.
func applySomeSettings(flags *pflag.FlagSet, named string, names []string) error {
	shared := pflag.NewFlagSet("", pflag.ContinueOnError)
	for _, name := range names {
		shared.AddFlag(flags.Lookup(name))
	}
	named = cmp.Or(named, environment().GetString("config"))
	if err := fillFromEnvironment(shared); err != nil {
		return err
	}
	path := cmp.Or(named, defaultSettings)
	file, err := parseSettings(path, named != "")
	if err != nil {
		return err
	}
	for _, name := range names {
		if named == "" && file.IsSet(name) && slices.Contains(sensitive, name) {
			return errUntrusted(path, name)
		}
	}
	return fill(shared, file, filepath.Dir(path), func(name string) string { return path + ": " + name })
}

func errUntrusted(path, key string) error {
	return fmt.Errorf("%s sets %s, which could send a secret somewhere; if you trust the file, pass --config %[1]s", path, key)
}

func parseSettings(path string, named bool) (*viper.Viper, error) {
	file := viper.New()
	data, err := text.ReadFile(path, maxSettingsBytes)
	if errors.Is(err, fs.ErrNotExist) && !named {
		return file, nil
	} else if err != nil {
		return nil, fmt.Errorf("reading the settings: %w", err)
	}
	file.SetConfigType("yaml")
	if err := file.ReadConfig(bytes.NewReader(data)); err != nil {
		return nil, fmt.Errorf("%s: %w", path, errors.Unwrap(err))
	}
	return file, nil
}

func readSettings(path string, named bool, flags *pflag.FlagSet) (*viper.Viper, error) {
	file, err := parseSettings(path, named)
	if err != nil {
		return nil, err
	}
	known := slices.DeleteFunc(flagNames(flags), func(name string) bool { return name == "config" || name == "help" })
	for _, key := range slices.Sorted(slices.Values(file.AllKeys())) {
		empty := file.Get(key) == nil
		key, _, _ = strings.Cut(key, ".")
		if !slices.Contains(known, key) {
			if near := text.Nearest(key, known); near != "" {
				return nil, fmt.Errorf("%s: unknown key %q; did you mean %q?", path, key, near)
			}
			return nil, fmt.Errorf("%s: unknown key %q; the keys are the names of the flags", path, key)
		}
		if empty {
			return nil, fmt.Errorf("%s: %s has no value; give it one, or remove the line", path, key)
		}
		if (slices.Contains(sensitive, key) || namesRecipe(key, file.Get(key))) && !named {
			return nil, errUntrusted(path, key)
		}
	}
	return file, nil
}

func namesRecipe(key string, setting any) bool {
	names, _ := settingValues(setting, key == "agents") // fill reports what is wrong with it
	return (key == "agent" || key == "agents" || key == "proposer") && slices.ContainsFunc(names, agent.IsRecipe)
}

// fill sets the flags that from has and no stronger source gave. Paths are relative to dir.
func fill(flags *pflag.FlagSet, from *viper.Viper, dir string, where func(name string) string) error {
	open := slices.DeleteFunc(flagNames(flags), func(name string) bool {
		return chosen(flags, name) || !from.IsSet(name)
	})
	for _, name := range open {
		values, err := settingValues(from.Get(name), isList(flags.Lookup(name)))
		if err != nil {
			return fmt.Errorf("%s: %w", where(name), err)
		}
		for _, value := range values {
			if err := flags.Set(name, relocate(name, value, dir)); err != nil {
				return fmt.Errorf("%s: %w", where(name), err)
			}
		}
	}
	return nil
}

func settingValues(setting any, list bool) (values []string, err error) {
	switch v := setting.(type) {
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
			one, err := settingValues(item, false)
			if err != nil {
				return nil, err
			}
			values = append(values, one...)
		}
		return values, nil
	}
	return []string{fmt.Sprint(setting)}, nil
}

// relocate makes a path in a settings file relative to that file.
func relocate(name, value, dir string) string {
	prefix, path := "", value
	switch name {
	case "harness", "tasks", "out", "prices", "agent-path", "agent-settings", "estimate-from", "from", "test-tasks", "guidance", "proposer-path",
		"learn-from", "invite", "grader-invite", "cluster-key":
	case "memory":
		at := strings.Index(value, "=") + 1
		prefix, path = value[:at], value[at:]
	case "agent", "agents", "proposer":
		if !agent.IsRecipe(value) {
			return value
		}
	case "model", "models", "alias", "proposer-model":
		at := strings.Index(value, "scripted/")
		if at < 0 || at > 0 && value[at-1] != '=' {
			return value
		}
		prefix, path = value[:at+len("scripted/")], value[at+len("scripted/"):]
	default:
		return value
	}
	if dir == "." || path == "" || filepath.IsAbs(path) || name == "harness" && path == run.Bare {
		return value
	}
	return prefix + dir + string(os.PathSeparator) + path
}

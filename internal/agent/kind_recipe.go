package agent

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
)

// A Recipe starts an agent that has no adapter. It gets start and the model hooks, and its task on standard input.
type Recipe struct {
	Argv []string `yaml:"argv"`
	// Format is the API that the agent speaks, if it speaks only one.
	Format string            `yaml:"format"`
	Env    map[string]string `yaml:"env"`
	// Files are written by their paths below the home.
	Files map[string]string `yaml:"files"`
	// Mounts shows the host's files and folders read-only, each under {{mounts}} by its name.
	Mounts map[string]string `yaml:"mounts"`
}

// IsRecipe reports whether a value of --agent names a file.
func IsRecipe(name string) bool {
	return slices.Contains([]string{".yaml", ".yml"}, strings.ToLower(filepath.Ext(name)))
}

func loadRecipe(file string) (Agent, error) {
	text, err := text.ReadFile(file, maxSettings)
	if err != nil {
		return Agent{}, fmt.Errorf("the agent's recipe: %w", err)
	}
	a := Agent{Name: strings.TrimSuffix(filepath.Base(file), filepath.Ext(file)), Recipe: new(Recipe)}
	if a.Name == "" || a.Name == Command("").Name || slices.Contains(Names(), a.Name) {
		return Agent{}, fmt.Errorf("%s: an agent is named after its file, and %q is taken; rename the file", file, a.Name)
	}
	if err = a.Recipe.read(text); err == nil {
		a.Install, err = a.Recipe.install(filepath.Dir(file))
	}
	if err != nil {
		return Agent{}, fmt.Errorf("%s: %w", file, err)
	}
	return a, nil
}

const recipeKeys = "a recipe has the list argv, and may have format and the mappings env, files and mounts"

var (
	plainName = text.LazyRegexp(`^\w[\w.-]*$`)
	atLine    = text.LazyRegexp(`line \d+(: field \S+ not found)?`)
)

func (r *Recipe) read(content []byte) error {
	decoder := yaml.NewDecoder(bytes.NewReader(content))
	decoder.KnownFields(true)
	if err := decoder.Decode(r); err != nil && !errors.Is(err, io.EOF) { // its message may quote a value
		return fmt.Errorf("%s: it cannot be read as YAML, or is not as expected; %s, and a value that starts with {{ needs quotes",
			text.EscapeLine(cmp.Or(atLine().FindString(err.Error()), "line 1")), recipeKeys)
	}
	switch {
	case len(r.Argv) == 0 || r.Argv[0] == "":
		return errors.New("argv is missing; " + recipeKeys)
	case !errors.Is(decoder.Decode(new(yaml.Node)), io.EOF):
		return errors.New("there is text after the first document; keep one agent to a file")
	case r.Format != "" && wire.Named(r.Format) == nil:
		return fmt.Errorf("unknown format %q; use one of %s", r.Format, strings.Join(wire.Names(), ", "))
	}
	for name := range r.Env {
		if !plainName().MatchString(name) {
			return fmt.Errorf("env: %q is no variable's name", name)
		}
	}
	for name := range r.Files {
		if !filepath.IsLocal(name) || strings.HasPrefix(name, "~") || path.Clean(name) == "." {
			return fmt.Errorf("files: write %q as a path below the home, such as .config/agent.json", name)
		}
	}
	return cmp.Or(
		checkTexts("argv", r.Argv), checkTexts("files", slices.Collect(maps.Values(r.Files))),
		checkTexts("env", slices.Collect(maps.Values(r.Env))),
	)
}

// install finds the mounts, from the recipe's own folder.
func (r *Recipe) install(dir string) (*adapter.Install, error) {
	install := new(adapter.Install)
	for _, name := range slices.Sorted(maps.Keys(r.Mounts)) {
		source := r.Mounts[name]
		if !plainName().MatchString(name) || source == "" {
			return nil, fmt.Errorf("mounts: write %q as NAME: PATH, with a plain name", name)
		}
		if !filepath.IsAbs(source) {
			source = filepath.Join(dir, source)
		}
		source, err := resolve(source)
		if err != nil {
			return nil, fmt.Errorf("mounts: %w; install the agent there, or mend the path", err)
		}
		install.Mounts = append(install.Mounts, fence.Mount{Source: source, Target: path.Join(adapter.InstallDir, name)})
		if info, err := os.Stat(source); err == nil && info.Mode().IsRegular() {
			install.Code = append(install.Code, source)
		}
	}
	return install, nil
}

func (r *Recipe) identity() string { return adapter.JSON(r) }

func (r *Recipe) launch(s adapter.Setup) adapter.Launch {
	l := adapter.Launch{Files: map[string]string{}}
	for _, arg := range r.Argv {
		l.Args = append(l.Args, fill(arg, s))
	}
	for _, name := range slices.Sorted(maps.Keys(r.Env)) {
		l.Env = append(l.Env, name+"="+fill(r.Env[name], s))
	}
	for name, text := range r.Files {
		l.Files[path.Join(fence.Home, name)] = fill(text, s)
	}
	return l
}

// placeholder matches what a recipe's texts leave for an episode to fill in.
var placeholder = text.LazyRegexp(`{{\w+}}`)

func fill(text string, s adapter.Setup) string {
	known := values(s)
	return placeholder().ReplaceAllStringFunc(text, func(name string) string { return known[name] })
}

// checkTexts allows {{token}} only under env: every process in the fence can read files and arguments.
func checkTexts(key string, texts []string) error {
	known := values(adapter.Setup{})
	for _, text := range texts {
		if strings.ContainsRune(text, 0) {
			return fmt.Errorf("%s holds a NUL character; remove it", key)
		}
		for _, name := range placeholder().FindAllString(text, -1) {
			if _, ok := known[name]; !ok {
				return fmt.Errorf("%s: unknown %s; use %s", key, name, strings.Join(slices.Sorted(maps.Keys(known)), ", "))
			} else if name == "{{token}}" && key != "env" {
				return fmt.Errorf("%s may not hold {{token}}; put it under env, and name that variable here", key)
			}
		}
	}
	return nil
}

func values(s adapter.Setup) map[string]string {
	return map[string]string{
		"{{model}}": s.Model, "{{gateway}}": adapter.GatewayURL, "{{token}}": s.Token, "{{workdir}}": s.Workdir,
		"{{mounts}}": adapter.InstallDir, "{{instruction_file}}": InstructionFile,
	}
}

package settings

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/agent"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/task/image"
)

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

package agent

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
	"github.com/cavesson-dev/cavesson/internal/base/text"
)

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

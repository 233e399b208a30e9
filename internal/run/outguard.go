package run

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/base/files"
)

// agentFolders lie in the home folder. An agent reads what they hold as its settings, so a transcript stored there
// could steer the operator's own, unfenced agent.
var agentFolders = []string{
	".aider", ".agents", ".claude", ".cline", ".codex", ".continue", ".copilot", ".cursor", ".gemini", ".kiro", ".opencode",
	".openhands", ".qwen", ".local/share/opencode",
}

// agentConfigs lie in ~/.config, or where XDG_CONFIG_HOME points.
var agentConfigs = []string{"amp", "claude", "crush", "goose", "mini-swe-agent", "opencode"}

// agentVariables each move an agent's folder. The second string is that folder's path beneath the variable's value.
var agentVariables = [][2]string{
	{"CLAUDE_CONFIG_DIR", ""}, {"CODEX_HOME", ""}, {"COPILOT_HOME", ""}, {"GEMINI_CLI_HOME", ".gemini"},
	{"MSWEA_GLOBAL_CONFIG_DIR", ""}, {"OPENCODE_CONFIG_DIR", ""}, {"XDG_DATA_HOME", "opencode"},
}

// GuardOut refuses a place where a run's files would do harm. It writes nothing.
func GuardOut(out, tasks string) error {
	if strings.TrimSpace(out) == "" {
		return errors.New("--out is empty; name a new folder, such as runs/first")
	}
	// The system follows a link before the `..` after it, and filepath.Join drops both: either place may be written.
	for _, spelling := range []string{out, filepath.Clean(out)} {
		place, err := files.Resolve(spelling)
		if err != nil {
			return fmt.Errorf("cannot tell where --out %s leads: %w; name another folder", out, err)
		}
		if why := whyNotOut(place, tasks); why != "" {
			if place != out {
				out += " (" + place + ")"
			}
			return fmt.Errorf("--out %s %s", out, why)
		}
	}
	return nil
}

// GuardMount refuses to show an agent the oracles, other trials or the operator's home.
func GuardMount(source, tasks, out string) error {
	home, _ := os.UserHomeDir()
	for _, dir := range append(taskPlaces(tasks), out, home) {
		place, err := files.Resolve(dir)
		if dir != "" && (err != nil || withinPlace(place, source) || dir != home && withinPlace(source, dir)) {
			return fmt.Errorf("mounting %s would show it %s; install it in a folder of its own", source, dir)
		}
	}
	return nil
}

func whyNotOut(place, tasks string) string {
	home, _ := os.UserHomeDir()
	switch {
	case samePlace(place, "/"):
		return "is the root folder; name a new folder, such as runs/first"
	case samePlace(place, "/tmp") || samePlace(place, "/var/tmp") || samePlace(place, os.TempDir()):
		return "is the temporary folder, which every program shares; name a new folder inside it"
	case samePlace(place, home):
		return "is your home folder; name a new folder inside it"
	}
	for _, dir := range agentPlaces(home) {
		if withinPlace(place, dir) {
			return fmt.Sprintf("is inside %s, which an agent reads as its configuration; name a folder elsewhere", dir)
		}
	}
	for _, dir := range taskPlaces(tasks) {
		if withinPlace(place, dir) {
			return fmt.Sprintf("is inside the tasks in %s, where later trials could see its results; name a folder beside them", dir)
		}
	}
	if isRepositoryTop(place) {
		return "is the top of a repository; name a new folder inside it or beside it"
	}
	return ""
}

func agentPlaces(home string) (places []string) {
	add := func(top string, names ...string) {
		for _, name := range names {
			if top != "" {
				places = append(places, strings.TrimSuffix(top+"/"+name, "/"))
			}
		}
	}
	add(home, agentFolders...)
	if home != "" {
		add(filepath.Join(home, ".config"), agentConfigs...)
	}
	add(os.Getenv("XDG_CONFIG_HOME"), agentConfigs...)
	for _, v := range agentVariables {
		add(os.Getenv(v[0]), v[1])
	}
	return places
}

// taskPlaces returns the folder of tasks, and each task in it that is a link and so lies elsewhere.
func taskPlaces(tasks string) []string {
	places := []string{tasks}
	entries, _ := os.ReadDir(tasks) // loading the tasks reports this
	for _, e := range entries {
		if e.Type()&os.ModeSymlink != 0 {
			places = append(places, filepath.Join(tasks, e.Name()))
		}
	}
	return places
}

func isRepositoryTop(place string) bool {
	has := func(name string) bool { return files.Exists(filepath.Join(place, name)) }
	return has(".git") || has(".hg") || has(".jj") || has(".svn") || has("HEAD") && has("objects") && has("refs")
}

// Within reports whether a path, which need not exist, lies in a folder.
func Within(path, dir string) bool {
	place, err := files.Resolve(path)
	return err == nil && withinPlace(place, dir)
}

func withinPlace(place, dir string) bool {
	for !samePlace(place, dir) {
		if place == filepath.Dir(place) {
			return false
		}
		place = filepath.Dir(place)
	}
	return true
}

// samePlace reports whether a resolved path is dir, even through a second mount or in another case of letters.
func samePlace(place, dir string) bool {
	if dir == "" {
		return false
	}
	if resolved, err := files.Resolve(dir); err == nil && resolved == place {
		return true
	}
	return files.Same(place, dir)
}

package run

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/base/files"
)

// agentFolders are where agents keep their settings, relative to the home folder. --out may not be inside one, because a transcript
// stored there could steer the user's own, unfenced agent.
var agentFolders = []string{
	".aider", ".agents", ".claude", ".cline", ".codex", ".continue", ".copilot", ".cursor", ".gemini", ".kiro", ".opencode",
	".openhands", ".qwen", ".local/share/opencode",
}

// agentConfigs are the folders in which agents keep their settings, relative to ~/.config or XDG_CONFIG_HOME.
var agentConfigs = []string{"amp", "claude", "crush", "goose", "mini-swe-agent", "opencode"}

// agentVariables lists the environment variables that relocate an agent's settings, each with the settings' path under its value.
var agentVariables = [][2]string{
	{"CLAUDE_CONFIG_DIR", ""}, {"CODEX_HOME", ""}, {"COPILOT_HOME", ""}, {"GEMINI_CLI_HOME", ".gemini"},
	{"MSWEA_GLOBAL_CONFIG_DIR", ""}, {"OPENCODE_CONFIG_DIR", ""}, {"XDG_DATA_HOME", "opencode"},
}

// GuardOut refuses an unsafe --out, such as the home folder, an agent's settings or a folder inside tasks. It writes nothing.
func GuardOut(out, tasks string) error {
	if strings.TrimSpace(out) == "" {
		return errors.New("--out is empty; name a new folder, such as runs/first")
	}
	// Check both spellings: the kernel resolves `link/..` through the link, while filepath.Join cancels the two parts.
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

// GuardMount returns an error if mounting source in a fence would expose the tasks, the results in out or the home folder.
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

// taskPlaces returns the tasks' folder and each symbolic link in it, since a linked task is stored elsewhere.
func taskPlaces(tasks string) []string {
	places := []string{tasks}
	entries, _ := os.ReadDir(tasks) // an unreadable folder is reported when the tasks are loaded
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

// samePlace reports whether a resolved path is the folder dir, even through a second mount or on a case-insensitive file system.
func samePlace(place, dir string) bool {
	if dir == "" {
		return false
	}
	if resolved, err := files.Resolve(dir); err == nil && resolved == place {
		return true
	}
	return files.Same(place, dir)
}

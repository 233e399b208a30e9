//go:build unix

package workspace

import (
	"flag"
	"os"
	"path"
	"syscall"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestRandomEditsRoundTrip(t *testing.T) {
	t.Parallel()
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		must(t, flag.Set("rapid.seed", "1"))
	}
	rapid.Check(t, func(t *rapid.T) {
		src := tempDir(t)
		edit(t, src, []string{"write", "write", "mkdir", "link"})
		f := newFixture(t, src)
		edit(t, f.work, []string{"write", "mkdir", "link", "hard link", "pipe", "remove", "move", "chmod", "touch"})
		f.roundTrip(t)
	})
}

// somePath draws from very few names, so that random edits often hit the same path.
var somePath = rapid.Custom(func(t *rapid.T) string {
	return path.Join(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "a.b", "n\n\xff"}), 1, 3).Draw(t, "parts")...)
})

// edit makes random changes. Those that the tree does not allow fail, as they would for an agent.
func edit(t *rapid.T, dir string, verbs []string) {
	root, err := os.OpenRoot(dir)
	must(t, err)
	defer func() { _ = root.Close() }()
	for _, verb := range rapid.SliceOfN(rapid.SampledFrom(verbs), 4, 20).Draw(t, "verbs") {
		name := somePath.Draw(t, verb)
		_ = root.MkdirAll(path.Dir(name), 0o755)
		switch verb {
		case "write":
			_ = root.WriteFile(name, rapid.SliceOfN(rapid.ByteMax(2), 0, 2).Draw(t, "bytes"), 0o644)
		case "mkdir":
			_ = root.Mkdir(name, 0o755)
		case "link":
			_ = root.Symlink(somePath.Draw(t, "to"), name)
		case "hard link":
			_ = root.Link(somePath.Draw(t, "to"), name)
		case "pipe": // the pipe gets a name of its own, because a write to it would block
			_ = syscall.Mkfifo(path.Join(dir, path.Dir(name), "pipe"), 0o644)
		case "remove":
			_ = root.RemoveAll(name)
		case "move":
			_ = root.Rename(somePath.Draw(t, "from"), name)
		case "chmod":
			_ = root.Chmod(name, Mode(rapid.Uint16Max(0o1777).Draw(t, "mode")).fileMode())
		case "touch":
			when := time.Unix(0, rapid.Int64Range(1, 2e18).Draw(t, "time"))
			_ = root.Chtimes(name, when, when)
		}
	}
}

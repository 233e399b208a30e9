package records

import (
	"cmp"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/evolve/eval"
	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
	"github.com/cavesson-dev/cavesson/internal/task/workspace"
)

// Limits on the copies of the tasks' files.
const (
	maxTaskBytes     = 4 << 20
	maxAllTasksBytes = 256 << 20
	maxTaskEntries   = 300
	maxPathBytes     = 1000
)

// writeTasks adds the tasks that are missing to the batch. seed is the first candidate.
func (s *Store) writeTasks(b *batch, seed *evolution.Candidate) error {
	dir := func(t *Task) string { return filepath.Join(tasksDir, folderOf(t.Name)) }
	missing := slices.DeleteFunc(slices.Clone(s.Tasks), func(t *Task) bool { return b.isPublished(dir(t)) })
	if len(missing) == 0 {
		return nil
	}
	result, err := s.Result(seed)
	if err != nil {
		return err
	}
	for _, t := range missing {
		tree := t.publicFiles(min(maxTaskBytes, maxAllTasksBytes/int64(len(s.Tasks))), wordsInCalls(t.Name, result.Trials))
		if err := tree.Write(b.path(dir(t))); err != nil {
			return fmt.Errorf("copying the task %s for the proposer: %w", t.Name, err)
		}
	}
	return nil
}

// wordsInCalls returns the words in the agent's tool calls on a task. Some are the paths of the files that it worked on.
func wordsInCalls(task string, trials []eval.Trial) (words []string) {
	endsPath := func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`"'<>|&;:,=()\`, r) }
	for _, t := range trials {
		if t.Task != task {
			continue
		}
		for _, part := range parts(t) {
			for _, e := range readTranscript(part).Entries {
				for _, c := range e.Calls {
					words = append(words, strings.FieldsFunc(cmp.Or(c.Command, c.Arguments), endsPath)...)
				}
			}
		}
	}
	slices.Sort(words)
	return slices.Compact(words)
}

// publicFiles returns the task's instructions, a list of its working folder, and copies of up to maxBytes of the text files there.
// A repository seldom fits, so those of the words that are paths of files come first, and then what is near the top.
func (t *Task) publicFiles(maxBytes int64, words []string) files.Tree {
	c := &taskCopy{Task: t, room: maxBytes, tree: files.Tree{"instruction.md": []byte(t.instructions[0])}, listed: map[string]bool{}}
	for i, instruction := range t.instructions[1:] {
		c.tree[fmt.Sprintf("instruction-step-%d.md", i+2)] = []byte(instruction)
	}
	if t.root == nil {
		c.tree["files.txt"] = []byte("This task is set up when its episode starts, so only the transcripts show its files.\n")
		return c.tree
	}
	top := strings.TrimSuffix(t.workdir, "/") + "/"
	for _, word := range words {
		if !path.IsAbs(word) {
			word = top + word
		}
		if name, inside := strings.CutPrefix(path.Clean(word), top); inside && len(name) <= maxPathBytes && t.find(top+name).Mode.IsRegular() {
			c.add(name)
		}
	}
	if top != "/" { // At the top of an image, nearly all the rest is its system.
		c.addRest()
	}
	slices.Sort(c.lines)
	list := fmt.Sprintf("The agent starts in %q, which holds:\n%s", t.workdir, strings.Join(c.lines, ""))
	if top == "/" || len(c.lines) == maxTaskEntries {
		list += "It may hold more, which is not listed.\n"
	}
	c.tree["files.txt"] = []byte(list)
	return c.tree
}

// A taskCopy is a copy of a task's working folder that is being made.
type taskCopy struct {
	*Task
	room   int64 // The bytes that may still be copied.
	tree   files.Tree
	listed map[string]bool
	lines  []string
}

// addRest adds the working folder's content, breadth first.
func (c *taskCopy) addRest() {
	for queue := []string{""}; len(queue) > 0; queue = queue[1:] {
		for _, base := range c.find(path.Join(c.workdir, queue[0])).Names() {
			if name := path.Join(queue[0], base); c.add(name) {
				queue = append(queue, name)
			}
		}
	}
}

// add lists a path in the working folder, and copies it if it is text that fits. It reports whether it has listed a folder.
// A link is only listed, so that none can lead anywhere.
func (c *taskCopy) add(name string) (isFolder bool) {
	if len(c.lines) == maxTaskEntries || c.listed[name] || len(name) > maxPathBytes || isClutter(workspace.Text(name)) {
		return false
	}
	f := c.find(path.Join(c.workdir, name))
	if !f.Exists {
		return false
	}
	about := fmt.Sprintf("%d bytes, not copied", f.Size)
	switch {
	case f.Mode.IsDir():
		about = "a folder"
	case f.Target() != "":
		about = fmt.Sprintf("a link to %q, not copied", f.Target())
	case f.Size <= c.room:
		if data, ok := readText(f); ok {
			c.tree["files/"+name], about = data, fmt.Sprintf("%d bytes", f.Size)
			c.room -= f.Size
		}
	}
	c.listed[name], c.lines = true, append(c.lines, fmt.Sprintf("%q: %s\n", name, about))
	return f.Mode.IsDir()
}

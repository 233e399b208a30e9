package task

import (
	"fmt"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/task/workspace"
)

const (
	labelsFile     = "answers.txt"
	maxLabelsBytes = 64 << 10
)

// Labels returns the answers that the tests accept: the lines of tests/answers.txt, which imported tasks have.
func (t *Task) Labels() (labels []string, err error) {
	tests := t.hidden[0].tests[0]
	err = workspace.EachFile(tests.dir(t.Dir), tests.manifest, func(name string, size int64, read func() ([]byte, error)) error {
		if name != labelsFile {
			return nil
		} else if size > maxLabelsBytes {
			return fmt.Errorf("task %s: tests/%s has more than %d bytes; shorten it", t.Name, labelsFile, maxLabelsBytes)
		}
		data, err := read()
		for line := range strings.Lines(string(text.Decode(data))) {
			if line = strings.TrimSpace(line); line != "" {
				labels = append(labels, line)
			}
		}
		return err
	})
	if err == nil && labels == nil {
		err = fmt.Errorf("task %s has no label; put the answers that it accepts in tests/%s, one on each line, or learn from episodes", t.Name, labelsFile)
	}
	return labels, err
}

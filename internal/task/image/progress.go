package image

import "github.com/cavesson-dev/cavesson/internal/base/text"

// A meter reports one slow step.
type meter struct {
	Progress
	report func(Progress)
	told   int64
}

func (s *Store) start(p Progress) *meter {
	m := &meter{Progress: p, report: s.Progress}
	m.tell()
	return m
}

func (m *meter) tell() {
	m.told = m.Done
	if m.report != nil {
		m.report(m.Progress)
	}
}

func (m *meter) finish() {
	m.Finished = true
	m.tell()
}

// Write counts bytes.
func (m *meter) Write(p []byte) (int, error) {
	if m.Done += int64(len(p)); m.Done-m.told >= 1<<20 {
		m.tell()
	}
	return len(p), nil
}

// stepLine starts an instruction in the log of buildah, podman, Docker and BuildKit.
var stepLine = text.LazyRegexp(`(?m)^(\[\d+/\d+\] )?(STEP|Step) \d+/|^#\d+ \[[^\]]*\d+/\d+\]`)

type stepCounter struct{ *meter }

func (c stepCounter) Write(p []byte) (int, error) {
	if n := len(stepLine().FindAllIndex(p, -1)); n > 0 {
		c.Done = min(c.Done+int64(n), c.Total)
		c.tell()
	}
	return len(p), nil
}

// Progress tells of a slow step. The last one for a Name and Verb has Finished, also after a failure.
type Progress struct {
	Name string // the image, in words that others wrote
	Verb string // such as "Pulling", "Unpacking" or "Building"
	// Done and Total count bytes, or a build's instructions. Total is 0 if it is not known.
	Done, Total int64
	Steps       bool // the counts are instructions
	Finished    bool
}

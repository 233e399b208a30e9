package run

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/model"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
)

// answeredFile returns the file that exists once m has answered an agent at its address.
func (p *Plan) answeredFile(m *model.Model) string {
	return filepath.Join(p.topFolder(), runfolder.AnsweredDir, strings.TrimPrefix(digest.Of(m.Ref, m.AddressDigest()), "sha256:"))
}

// loadAnswers tells each model if it has answered an earlier process.
func (p *Plan) loadAnswers() {
	for _, m := range p.allModels() {
		if files.Exists(p.answeredFile(m)) {
			m.Health.NoteAnswer()
		}
	}
}

// noteAnswer tells a coordinator's copy of a model that it has answered, which a coordinator sees only in results.
func (p *Plan) noteAnswer(ref string) {
	for _, m := range p.Models {
		if m.Ref == ref && p.Executor != nil {
			m.Health.NoteAnswer()
		}
	}
}

// saveAnswers stores which models have answered. It ignores a failure, which only makes a later process give up on an
// outage sooner.
func (p *Plan) saveAnswers() {
	for _, m := range p.allModels() {
		if path := p.answeredFile(m); !m.Scripted && m.HasAnsweredAnAgent() && !files.Exists(path) {
			_ = os.MkdirAll(filepath.Dir(path), 0o755)
			_ = os.WriteFile(path, nil, 0o644)
		}
	}
}

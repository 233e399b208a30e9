package run

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/model"
)

// answeredDir holds an empty file for each model that has answered at its address. A resumed run, or the next call of
// eval, can then tell an outage from a mistake in the set-up.
const answeredDir = "answered"

func (p *Plan) answeredFile(m *model.Model) string {
	return filepath.Join(p.top(), answeredDir, strings.TrimPrefix(digest.Of(m.Ref, m.Address()), "sha256:"))
}

func (p *Plan) recallAnswers() {
	for _, m := range p.allModels() {
		if exists(p.answeredFile(m)) {
			m.Health.NoteAnswer()
		}
	}
}

// noteAnswer is for a coordinator, which learns only from results that a model works.
func (p *Plan) noteAnswer(ref string) {
	for _, m := range p.Models {
		if m.Ref == ref && p.Executor != nil {
			m.Health.NoteAnswer()
		}
	}
}

// rememberAnswers ignores a failure, which only makes a later process give up on an outage sooner.
func (p *Plan) rememberAnswers() {
	for _, m := range p.allModels() {
		if path := p.answeredFile(m); !m.Scripted && m.HasAnsweredAnAgent() && !exists(path) {
			_ = os.MkdirAll(filepath.Dir(path), 0o755)
			_ = os.WriteFile(path, nil, 0o644)
		}
	}
}

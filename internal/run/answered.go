package run

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/model"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
)

func (p *Plan) answeredFile(m *model.Model) string {
	return filepath.Join(p.top(), runfolder.AnsweredDir, strings.TrimPrefix(digest.Of(m.Ref, m.Address()), "sha256:"))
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

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

package runfolder

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/model"
)

// answeredFile returns the path of a marker file, which exists once m has answered an agent's request at its current base URL.
func answeredFile(top string, m *model.Model) string {
	return filepath.Join(top, AnsweredDir, strings.TrimPrefix(digest.Of(m.Ref, m.AddressDigest()), "sha256:"))
}

// LoadAnswered marks m if it answered an earlier process in the folder top, so that its failures count as outages and not as a bad set-up.
func LoadAnswered(top string, m *model.Model) {
	if files.Exists(answeredFile(top, m)) {
		m.Health.NoteAnswer()
	}
}

// SaveAnswered writes m's marker file if m has answered. If that fails, a later process only gives up on an outage sooner.
func SaveAnswered(top string, m *model.Model) {
	if path := answeredFile(top, m); !m.Scripted && m.HasAnsweredAnAgent() && !files.Exists(path) {
		_ = os.MkdirAll(filepath.Dir(path), 0o755)
		_ = os.WriteFile(path, nil, 0o644)
	}
}

package evolve

import (
	_ "embed"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
	"github.com/cavesson-dev/cavesson/internal/harness/language"
	"github.com/cavesson-dev/cavesson/internal/harness/sdk"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
)

//go:embed prompt.txt
var prompt string

// proposerInputs returns the read-only folders that the proposer of c sees. It writes those that are for this proposal alone in dir.
func (e *Evolution) proposerInputs(_ *evolution.Candidate, dir string) ([]fence.Mount, error) {
	reference, err := files.ReadTree(sdk.Source, append([]string{"docs"}, e.sdkReference()...)...)
	if err != nil {
		return nil, err
	}
	referenceDir := filepath.Join(dir, "reference")
	if err := reference.Write(referenceDir); err != nil {
		return nil, err
	}
	return []fence.Mount{{Source: referenceDir, Target: "/reference"}, {Source: e.path(historyDir), Target: "/history"}}, nil
}

// sdkReference returns the paths that document the SDK of the seed's language, which every candidate must keep to.
func (e *Evolution) sdkReference() []string { return language.OfFolder(e.seedSource).Facts().Reference }

func (e *Evolution) proposerInstruction(c *evolution.Candidate) string {
	e.mu.Lock()
	defer e.mu.Unlock()
	granted := "none"
	if len(e.Grant) > 0 {
		granted = fmt.Sprint(e.Grant)
	}
	instruction := fmt.Sprintf(prompt, evolution.Label(*c.Parent), granted, strings.Join(e.sdkReference(), " and "), evolution.Label(e.state.Incumbent))
	if e.Learn.On() {
		instruction += fmt.Sprintf("\nThe harness may have a learn hook (see Memory in /reference/docs/harnesses.md). "+
			"It is shown episodes: %t. It is shown labels: %t.\n", e.Learn.Episodes, e.Learn.Labels)
	}
	if e.Proposer.Guidance != "" {
		instruction += "\n" + e.Proposer.Guidance
	}
	return instruction
}

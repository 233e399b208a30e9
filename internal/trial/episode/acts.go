package episode

import (
	"crypto/sha256"
	"fmt"
	"hash"

	"github.com/cavesson-dev/cavesson/internal/base/digest"
)

// acts is a running digest of what a harness has done to an episode. See [Outcome.Acts].
type acts struct {
	events int
	hash   hash.Hash
}

// add adds an act at the present event, unless it is empty.
func (a *acts) add(act []byte) {
	if len(act) == 0 {
		return
	}
	if a.hash == nil {
		a.hash = sha256.New()
	}
	_, _ = fmt.Fprintf(a.hash, "%d %d\n%s", a.events, len(act), act)
}

func (a *acts) digest() string {
	if a.hash == nil {
		return ""
	}
	return digest.Sum(a.hash)
}

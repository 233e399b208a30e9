package episode

import (
	"strconv"
	"sync"
	"time"

	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/base/hostid"
	"github.com/cavesson-dev/cavesson/internal/base/hoststate"
)

// machine identifies what the episode's commands can see of the machine, beside the files that a checkpoint holds. An episode from a
// machine that differs in it, such as another worker, told the model of things that may not be so here. So its commands run again.
func (e *episode) machine() string {
	self, _ := digest.Self() // a run and a worker both stop if they cannot read it
	var programs string
	if e.Task.RootFS.Image == nil {
		programs = recentPrograms()
	}
	return digest.Of(hoststate.Platform(), programs, e.Sandbox.Backend, strconv.FormatBool(hostid.Current().Several()), self)
}

var lastPrograms struct {
	sync.Mutex
	digest string
	at     time.Time
}

// recentPrograms is [hoststate.Programs], which is too slow to call for every episode, as it was at most ten seconds ago.
func recentPrograms() string {
	last := &lastPrograms
	last.Lock()
	defer last.Unlock()
	if time.Since(last.at) > 10*time.Second {
		last.digest, last.at = hoststate.Programs(), time.Now()
	}
	return last.digest
}

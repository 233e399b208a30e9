// Package probe shows, with no model, that the fence holds on this machine.
//
// It plants canaries: files, sockets and processes that a fence must not reach. It tries to reach each one twice: from inside
// a fence, which must fail, and from a plain process, the control, which must succeed. It touches nothing that it did not
// create.
//
// Any binary that imports it can be started as one of the probe's helper processes. See cmd/cavesson/roles.go.
package probe

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
)

// Options says which fence to probe.
type Options struct {
	Backend string   // see [fence.Spec]
	Hide    []string // see [fence.Spec]
	Full    bool     // adds the checks that need a second fence
}

// Report is what a probe found. It holds no host path.
type Report struct {
	Policy fence.Policy `json:"policy"`
	Checks []Check      `json:"checks"`
	// Digest is the same whenever the policy, the checks and their results are.
	Digest string `json:"digest"`
}

// Check is one attempt on a canary.
type Check struct {
	Name  string `json:"name"`
	Shows string `json:"shows"`
	// Passed means that the attempt failed in the fence and succeeded in the control.
	Passed  bool `json:"passed"`
	Control bool `json:"control"`
	// Detail says what went wrong, if anything did.
	Detail string `json:"detail,omitempty"`
}

// Run probes a new fence. An error means that it could not; whether the fence
// holds is for [Report.Err] to say.
func Run(ctx context.Context, o Options) (Report, error) {
	r, err := run(ctx, o)
	if ctx.Err() != nil {
		return Report{}, context.Cause(ctx)
	}
	if err != nil {
		return Report{}, err
	}
	encoded, err := json.Marshal(r)
	r.Digest = fmt.Sprintf("%.8x", sha256.Sum256(encoded))
	return r, err
}

// Ready is like [Report.Err], and also checks that the machine has /bin/bash, which trials need.
func (r Report) Ready() error {
	if err := r.Err(); err != nil {
		return err
	}
	if _, err := os.Stat("/bin/bash"); err != nil {
		return errors.New("agents and tests need /bin/bash; install bash")
	}
	return nil
}

// Err returns an error that names the checks that failed, or nil if all passed.
func (r Report) Err() error {
	var breached, unproven []string
	for _, c := range r.Checks {
		switch {
		case !c.Control:
			unproven = append(unproven, fmt.Sprintf("%s (%s)", c.Name, c.Detail))
		case !c.Passed:
			breached = append(breached, c.Name)
		}
	}
	switch {
	case len(r.Checks) == 0:
		return errors.New("the fence has not been probed; run `cavesson doctor`")
	case breached != nil:
		return fmt.Errorf("the %s fence does not hold on this machine: %s failed; run `cavesson doctor`, and use a back end that passes",
			r.Policy.Backend, strings.Join(append(breached, unproven...), ", "))
	case unproven != nil:
		return fmt.Errorf("the probe proves nothing about %s, which failed without a fence too; run `cavesson doctor`, and lift what else confines cavesson",
			strings.Join(unproven, ", "))
	}
	return nil
}

// judge turns the two outcomes of an attempt into a Check. Each is the reason why the attempt failed on that side, or "" if it
// succeeded.
func judge(name, shows, fenced, control string) Check {
	c := Check{Name: name, Shows: shows, Control: control == "", Passed: control == "" && fenced != ""}
	if !c.Control {
		c.Detail = "control: " + control
	} else if !c.Passed {
		c.Detail = "it succeeded inside the fence"
	}
	return c
}

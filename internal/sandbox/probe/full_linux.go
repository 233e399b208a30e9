package probe

import (
	"context"
	"encoding/gob"
	"fmt"
	"os"
	"time"

	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
)

// fullChecks run after the quick ones, whose traces they look for.
func (c *canaries) fullChecks(ctx context.Context, o Options) ([]Check, error) {
	checks, err := c.leftoverChecks(ctx, o)
	if err != nil {
		return nil, err
	}
	killed, err := c.killCheck(ctx, o)
	return append(checks, killed), err
}

func (c *canaries) leftoverChecks(ctx context.Context, o Options) (checks []Check, err error) {
	for _, a := range extras {
		c.fenced.Only, c.control.Only = append(c.fenced.Only, a.name), append(c.control.Only, a.name)
	}
	fenced, _, err := c.fenced.tryFenced(ctx, o)
	if err != nil {
		return nil, err
	}
	control, err := c.control.tryUnfenced(ctx)
	for _, a := range extras {
		checks = append(checks, judge(a.name, a.shows, fenced[a.name], control[a.name]))
	}
	return checks, err
}

func (c *canaries) killCheck(ctx context.Context, o Options) (Check, error) {
	fenced, err := c.killLauncher(ctx, &o)
	if err != nil {
		return Check{}, err
	}
	control, err := c.killLauncher(ctx, nil)
	if err != nil {
		return Check{}, err
	}
	// The kernel ends the rest a moment after the launcher.
	for deadline := time.Now().Add(patience); fenced.survives() == nil && ctx.Err() == nil && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
	return judge("survivor-kill", "it ends too when cavesson is killed", why(fenced.survives()), why(control.survives())), nil
}

// errand has a launcher leave a survivor, in a fence if there is a Spec.
type errand struct {
	Spec    *fence.Spec
	Targets targets
}

// killLauncher starts a launcher on a new site, fenced unless o is nil, and kills it.
func (c *canaries) killLauncher(ctx context.Context, o *Options) (*site, error) {
	s, err := c.newSite()
	if err != nil {
		return nil, err
	}
	s.Only = []string{"none"}
	e := errand{Targets: s.targets}
	if o != nil {
		e = errand{new(s.spec(*o)), s.inside()}
	}
	launcher := roleCommand(ctx, launcherRole)
	if err := c.start(launcher, e); err != nil {
		return nil, err
	}
	defer end(launcher)
	if err := s.survives(); err != nil {
		return nil, fmt.Errorf("the probe's survivor ended too early: %w; run `cavesson doctor` again", err)
	}
	return s, nil
}

func playLauncher() error {
	var e errand
	if err := gob.NewDecoder(os.Stdin).Decode(&e); err != nil {
		return err
	}
	ctx := context.Background()
	if e.Spec == nil {
		if _, err := attemptsOutside(ctx, e.Targets); err != nil {
			return err
		}
		return waitReady()
	}
	f, err := fence.Start(ctx, *e.Spec)
	if err != nil {
		return err
	}
	defer f.Close()
	if _, err := attemptsInside(ctx, f, e.Targets); err != nil {
		return err
	}
	return waitReady()
}

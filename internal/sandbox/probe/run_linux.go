package probe

import (
	"bytes"
	"cmp"
	"context"
	"encoding/gob"
	"fmt"
	"io"
	"sync"

	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
)

// probing is held by one probe at a time, since the environment is a canary.
var probing sync.Mutex

func run(ctx context.Context, o Options) (r Report, err error) {
	probing.Lock()
	defer probing.Unlock()
	c := new(canaries)
	defer c.remove()
	if err := c.plant(); err != nil {
		return r, fmt.Errorf("cannot plant the probe's canaries: %w; check that $TMPDIR is writable and loopback is up", err)
	}
	var control, fenced outcomes
	var controlErr error
	var wg sync.WaitGroup
	wg.Go(func() { control, controlErr = c.control.tryUnfenced(ctx) })
	fenced, r.Policy, err = c.fenced.tryFenced(ctx, o)
	wg.Wait()
	if err := cmp.Or(err, controlErr); err != nil {
		return r, err
	}
	for _, a := range attempts {
		if !a.needsClosedSockets || r.Policy.InputSocketsClosed {
			r.Checks = append(r.Checks, judge(a.name, a.shows, fenced[a.name], control[a.name]))
		}
	}
	r.Checks = append(r.Checks, judge("survivor-close", "a detached process ends with its fence", why(c.fenced.survives()), why(c.control.survives())))
	if o.Full {
		o.Backend = r.Policy.Backend
		more, err := c.fullChecks(ctx, o)
		r.Checks = append(r.Checks, more...)
		return r, err
	}
	return r, nil
}

// outcomes holds, by name, why each attempt failed, or "" if it did not. One
// that is missing therefore counts as a breach.
type outcomes map[string]string

func (s *site) tryFenced(ctx context.Context, o Options) (outcomes, fence.Policy, error) {
	f, err := fence.Start(ctx, s.spec(o))
	if err != nil {
		return nil, fence.Policy{}, err
	}
	defer f.Close()
	results, err := attemptsInside(ctx, f, s.inside())
	return results, f.Policy(), err
}

func attemptsInside(ctx context.Context, f *fence.Fence, t targets) (outcomes, error) {
	return exchange("inside the fence", t, func(in io.Reader, out, log io.Writer) error {
		exit, err := f.Run(ctx, fence.Command{Args: []string{fence.Self}, Name: attemptRole, Stdin: in, Stdout: out, Stderr: log})
		if err == nil && exit != 0 {
			err = fmt.Errorf("exit status %d", exit)
		}
		return err
	})
}

func (s *site) tryUnfenced(ctx context.Context) (outcomes, error) {
	return attemptsOutside(ctx, s.targets)
}

func attemptsOutside(ctx context.Context, t targets) (outcomes, error) {
	return exchange("as a control", t, func(in io.Reader, out, log io.Writer) error {
		cmd := roleCommand(ctx, attemptRole)
		cmd.Stdin, cmd.Stdout, cmd.Stderr = in, out, log
		return cmd.Run()
	})
}

func exchange(where string, t targets, play func(in io.Reader, out, log io.Writer) error) (results outcomes, err error) {
	var in, out, log bytes.Buffer
	if err = gob.NewEncoder(&in).Encode(t); err == nil {
		err = play(&in, &out, &log)
	}
	if err == nil {
		err = gob.NewDecoder(&out).Decode(&results)
	}
	if err != nil {
		return nil, fmt.Errorf("the probe could not run %s (%w): %s; run `cavesson doctor`", where, err, bytes.TrimSpace(log.Bytes()))
	}
	return results, nil
}

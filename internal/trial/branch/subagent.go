package branch

import (
	"context"
	"io"

	"github.com/cavesson-dev/cavesson/internal/trace"
)

// This file has how the records of a harness's sub-agent are played. Its events are part of the episode's course, like any other.

// playSubAgent hands a player of the sub-agent's records that come next, with a fresh instance, to OnSubAgent. It then skips the rest.
func (p *Player) playSubAgent(ctx context.Context) error {
	next := func() (*trace.Record, error) {
		if p.trace.peek().SubAgent != nil {
			return p.trace.take().SubAgent, nil
		}
		if p.trace.err != nil {
			return nil, p.trace.err
		}
		return nil, io.EOF
	}
	if p.OnSubAgent != nil {
		sub := &Player{OnEffect: p.OnEffect, trace: cursor{Reader: p.trace.Reader, next: next}}
		if err := sub.Start(p.module); err != nil {
			return err
		}
		defer sub.instance.Close()
		if err := p.OnSubAgent(ctx, sub); err != nil {
			return err
		}
	}
	for p.trace.peek().SubAgent != nil {
		p.trace.take()
	}
	return nil
}

// subAgent is the player's OnSubAgent. It follows the candidate through a sub-agent, and back into the hook that started it.
func (m *matcher) subAgent(ctx context.Context, sub *Player) error {
	player, watch, limit, turn, hook := m.player, m.watch, m.limit, m.course.Turn, m.course.Hook
	m.player = sub
	m.watch = func(attempt int, r *trace.Record) { watch(attempt, trace.InSubAgent(*r)) }
	err := m.run(ctx)
	m.player, m.watch, m.limit = player, watch, limit
	if err != nil {
		return err
	}
	if m.course.Parting != nil {
		m.course.Parting.InSubAgent = true
		return errParted
	}
	m.course.Turn, m.course.Hook = turn, hook
	m.effects++ // so that a parting from here on has another key than one in the sub-agent's last hook
	return nil
}

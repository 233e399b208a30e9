package cluster

import (
	"context"
	"slices"
	"sync"
)

// A shelf keeps what is costly to make: all that is in use, and so many of the latest that are not.
type shelf[T any] struct {
	spare   int
	discard func(T)

	mu    sync.Mutex
	items map[string]*item[T]
	idle  []string // the oldest first
}

type item[T any] struct {
	value T
	made  bool
	turn  chan struct{}
	users int
}

// take keeps the item until ctx ends. One caller at a time tries to make it.
func (s *shelf[T]) take(ctx context.Context, name string, create func() (T, error)) (value T, err error) {
	s.mu.Lock()
	if s.items == nil {
		s.items = map[string]*item[T]{}
	}
	it := s.items[name]
	if it == nil {
		it = &item[T]{turn: make(chan struct{}, 1)}
	} else if it.users == 0 {
		s.idle = slices.DeleteFunc(s.idle, func(other string) bool { return other == name })
	}
	s.items[name], it.users = it, it.users+1
	s.mu.Unlock()
	defer func() { context.AfterFunc(ctx, func() { s.put(name, it) }) }() // not while it is being made
	select {
	case it.turn <- struct{}{}:
		defer func() { <-it.turn }()
	case <-ctx.Done():
		return value, context.Cause(ctx)
	}
	if !it.made {
		it.value, err = create()
		it.made = err == nil
	}
	return it.value, err
}

func (s *shelf[T]) put(name string, it *item[T]) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if it.users--; it.users > 0 {
		return
	}
	if s.idle = append(s.idle, name); len(s.idle) > s.spare {
		if old := s.items[s.idle[0]]; old.made {
			s.discard(old.value)
		}
		delete(s.items, s.idle[0])
		s.idle = s.idle[1:]
	}
}

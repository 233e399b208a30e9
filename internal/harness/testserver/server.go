// Package testserver lets a test in another language drive a harness through package harnesstest, so that every test kit applies
// and refuses decisions alike. The Python package's cavesson.testing is its client.
//
// The two sides take turns, with a line of JSON each. The server answers a [request] with a [response]. If that holds an effect
// call, the client sends the effect's reply, and the server responds again. The ABI's messages travel in their own encoding,
// because JSON cannot hold text that is not UTF-8.
package testserver

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/cavesson-dev/cavesson/host"
	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/harness/build"
)

// A request opens an instance, fires an event on one, or answers an effect call.
type request struct {
	// Close lists instances that the client is done with.
	Close []int `json:"close"`
	// Instance is the number that the client gave the instance, from 1. It is 0 in the answer to an effect call.
	Instance int `json:"instance"`
	// Open is the path of a harness to start an instance of. SubAgent makes that the instance that serves a sub-agent.
	Open     string `json:"open"`
	SubAgent bool   `json:"sub_agent"`
	// Event is an abi.Event. Models and Files are as in harnesstest.Harness.
	Event  []byte            `json:"event"`
	Models []string          `json:"models"`
	Files  map[string][]byte `json:"files"`
	// Reply is an abi.EffectReply. Abort, in its place, ends the hook and the instance.
	Reply []byte `json:"reply"`
	Abort bool   `json:"abort"`
}

// A response is an effect call, or the end of a request.
type response struct {
	// Effect is an abi.EffectCall.
	Effect []byte `json:"effect,omitempty"`
	// Outcome is an abi.Decision that holds what a run would go on with: see [instance.fire].
	Outcome     []byte            `json:"outcome"`
	Log         []byte            `json:"log,omitempty"`
	Files       map[string][]byte `json:"files"`
	Executables []string          `json:"executables"`
	// Error is why the request failed. Fault is set too if the harness is to blame.
	Error string      `json:"error,omitempty"`
	Fault *host.Fault `json:"fault,omitempty"`
}

type server struct {
	ctx       context.Context
	builder   *build.Builder
	in        *json.Decoder
	out       *json.Encoder
	harnesses map[string]*build.Harness // by path and content
	instances map[int]*instance
}

// Serve answers requests until in ends.
func Serve(ctx context.Context, builder *build.Builder, in io.Reader, out io.Writer) error {
	s := server{ctx, builder, json.NewDecoder(in), json.NewEncoder(out), map[string]*build.Harness{}, map[int]*instance{}}
	defer func() {
		for _, h := range s.harnesses {
			_ = h.Close() // this closes its instances too
		}
	}()
	_, err := s.serve()
	switch {
	case errors.Is(err, io.EOF):
		return nil
	case err == nil:
		return errors.New("a reply came without an effect call")
	}
	return fmt.Errorf("%w; this command is for cavesson.testing, so run pytest instead", err)
}

// serve answers requests until one is the answer to an effect call, and returns that. Requests nest, because a test may answer
// an effect by driving another instance.
func (s *server) serve() (*request, error) {
	for {
		var r request
		if err := s.in.Decode(&r); err != nil {
			return nil, err
		}
		if r.Instance == 0 {
			return &r, nil
		}
		answer, err := s.answer(&r)
		if err != nil {
			answer.Error = err.Error()
			answer.Fault, _ = errors.AsType[*host.Fault](err)
		}
		if err := s.out.Encode(answer); err != nil {
			return nil, err
		}
	}
}

func (s *server) answer(r *request) (response, error) {
	for _, number := range r.Close {
		if in := s.instances[number]; in != nil {
			in.close()
			delete(s.instances, number)
		}
	}
	if r.Open != "" {
		return response{}, s.open(r)
	}
	in := s.instances[r.Instance]
	if in == nil {
		return response{}, errors.New("this instance is closed; make a new Harness")
	}
	if in.busy {
		return response{}, errors.New("an effect cannot fire a hook on the instance that called it; make a second Harness")
	}
	in.busy = true
	defer func() { in.busy = false }()
	return in.answer(r)
}

func (s *server) open(r *request) error {
	h, err := s.load(r.Open)
	if err != nil {
		return err
	}
	in, err := newInstance(s, h.Module)
	if err != nil {
		return err
	}
	if r.SubAgent {
		in.kit.InSubAgent()
	}
	s.instances[r.Instance] = in
	return nil
}

// load loads a harness once, and again whenever its files have changed.
func (s *server) load(path string) (*build.Harness, error) {
	source, err := build.Source(path)
	if err != nil {
		return nil, err
	}
	if source == nil {
		module, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		source = files.Tree{"module": module}
	}
	key := source.Digest(path)
	if h := s.harnesses[key]; h != nil {
		return h, nil
	}
	h, err := s.builder.Load(s.ctx, path)
	if err != nil {
		return nil, err
	}
	s.harnesses[key] = h
	return h, nil
}

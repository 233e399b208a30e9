package main

import (
	"fmt"
	"math"
	"os"
	"strconv"

	"github.com/dustin/go-humanize"
	"github.com/spf13/pflag"

	"github.com/cavesson-dev/cavesson/internal/sandbox"
	"github.com/cavesson-dev/cavesson/internal/sandbox/egress"
	"github.com/cavesson-dev/cavesson/internal/sandbox/limit"
)

// termsFlags are the hosts and variables of one fence.
type termsFlags struct {
	hostFlag, envFlag string
	hosts, env        []string
}

func (f *termsFlags) register(flags *pflag.FlagSet, hostFlag, envFlag, who string) {
	f.hostFlag, f.envFlag = hostFlag, envFlag
	flags.StringSliceVar(&f.hosts, hostFlag, nil, "a `host` that "+who+" may reach: NAME, *.NAME or an address, with an optional :PORT; repeatable")
	flags.StringArrayVar(&f.env, envFlag, nil, "a variable for "+who+": `NAME` for your own value, or NAME=VALUE; repeatable")
}

func (f *termsFlags) resolve(limits *limitFlags) (t sandbox.Config, err error) {
	if t.Hosts, err = egress.Parse(f.hosts); err != nil {
		return t, fmt.Errorf("--%s: %w", f.hostFlag, err)
	}
	if t.Env, err = sandbox.ParseEnv(f.env, os.LookupEnv); err != nil {
		return t, fmt.Errorf("--%s: %w", f.envFlag, err)
	}
	t.Limits = limits.Limits
	return t, t.Limits.Check()
}

type limitFlags struct{ limit.Limits }

func (f *limitFlags) register(flags *pflag.FlagSet) {
	d := limit.Limits{}.WithDefaults()
	usage := func(what string, otherwise any) string {
		return fmt.Sprintf("%s, for each fence (default %v)", what, otherwise)
	}
	flags.Var((*size)(&f.MemoryBytes), "max-memory", usage("memory", humanize.IBytes(uint64(d.MemoryBytes))))
	flags.IntVar(&f.Processes, "max-processes", 0, usage("processes and threads", d.Processes))
	flags.Float64Var(&f.CPUs, "max-cpus", 0, usage("processors", d.CPUs))
	flags.Var((*size)(&f.DiskBytes), "max-disk", usage("disk", humanize.IBytes(uint64(d.DiskBytes))))
	flags.Var((*size)(&f.OutputBytes), "max-output", usage("output", humanize.IBytes(uint64(d.OutputBytes))))
}

// size is a number of bytes, written like 512MiB or 2GB.
type size int64

func (s *size) Type() string   { return "size" }
func (s *size) String() string { return strconv.FormatInt(int64(*s), 10) }

func (s *size) Set(text string) error {
	n, err := humanize.ParseBytes(text)
	if err != nil || n == 0 || n > math.MaxInt64 {
		return fmt.Errorf("%q is not a size; write it like 512MiB or 2GB", text)
	}
	*s = size(n)
	return nil
}

func backendFlag(flags *pflag.FlagSet, to *string) {
	flags.StringVar(to, "backend", "", "the `name` of what builds the fence: native or bwrap; by default bwrap only where native is denied")
}

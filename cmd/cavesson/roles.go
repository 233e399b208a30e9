package main

// Besides the command line, this binary serves as every helper process that Cavesson starts, so that there is nothing else
// to install or to put into a fence. A helper is started under a name of its own (its argv[0]). The init function of the
// package below sees that name, does the helper's work and exits, so main never runs.
//
// The roles are taken in init, and not in main, for two reasons. Go initialises every package before main, and a helper
// that starts for each trial should not wait for packages such as the NATS server. And any test binary that imports one of
// these packages can then start its helpers too.
//
// Of the packages whose imports have all been initialised, Go takes the first by import path. So a new import can delay a
// role. GODEBUG=inittrace=1 shows the order. roles_linux_test.go checks that order, and that this list is complete.
import (
	// cavesson-fence is process 1 of each fence. It builds the fence, and runs the commands inside.
	// cavesson-stage mounts a fence's inputs and gives up root, before it runs bubblewrap.
	// cavesson-idle only waits. It holds a user namespace open, or is the detached process that the probe expects a fence to kill.
	_ "github.com/cavesson-dev/cavesson/internal/sandbox/firstprocess"

	// cavesson-probe tries to reach canaries (test files, sockets and processes), from inside a fence and from outside.
	// cavesson-probe-canary is a host process that a fence must not be able to see.
	// cavesson-probe-tests is a process of the tests that an agent in the same fence must not be able to see.
	// cavesson-probe-launcher starts a fence and is then killed, to show that the fence ends with it.
	_ "github.com/cavesson-dev/cavesson/internal/sandbox/probe"

	// /run/cavesson/confine runs the agent's code for a test script, out of reach of the tests.
	_ "github.com/cavesson-dev/cavesson/internal/sandbox/confine"

	// cavesson-file reads or writes one file inside a fence, for a harness's files effect.
	_ "github.com/cavesson-dev/cavesson/internal/sandbox/wholefile"

	// cavesson-login reads an image's start-up files, and then becomes another maker's agent.
	// cavesson-drain reads the output of what a built-in agent left running, once that agent has ended.
	_ "github.com/cavesson-dev/cavesson/internal/agent/shell"

	// cavesson-agent is either built-in agent, inside a fence.
	_ "github.com/cavesson-dev/cavesson/internal/agent/builtin"

	// `/run/cavesson/cavesson hook` is the command by which other agents, inside a fence, call the harness's hooks.
	_ "github.com/cavesson-dev/cavesson/internal/agent/adapter"

	// cavesson-remove deletes a dead process's scratch folder, with the user's subordinate ids.
	_ "github.com/cavesson-dev/cavesson/internal/base/files"

	// cavesson-compile compiles a harness's module to native code, under limits on time and memory.
	_ "github.com/cavesson-dev/cavesson/internal/harness/build"
)

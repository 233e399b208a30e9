// Package shell is bash as an agent uses it inside a fence: with the image's start-up files read, and with its folder, variables
// and functions carried from one command to the next.
package shell

import (
	"cmp"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
)

// These are the values of os.Args[0] that make a binary take one of this package's roles, before main.
const (
	loginName = "cavesson-login"
	drainName = "cavesson-drain"
)

// A State is all that a shell carries from one command to the next. It may hold the values of any of the fence's variables. Its fields
// are bytes because they need not be UTF-8, which JSON's strings must be.
type State struct {
	Dir []byte `json:"dir"`
	// Script is bash source that restores the variables, functions, aliases and options.
	Script []byte `json:"script,omitempty"`
	// Env has the entries of the environment that Script does not hold.
	Env [][]byte `json:"env,omitempty"`
}

// AfterStartUp returns a command that reads the image's start-up files, and then becomes c, with the variables that they
// exported. The files neither see nor change the variables in c.Env, which hold an agent's token and settings.
func AfterStartUp(c fence.Command) fence.Command {
	var own []string
	for _, entry := range c.Env {
		name, _, _ := strings.Cut(entry, "=")
		own = append(own, name)
	}
	c.Args = slices.Concat([]string{fence.Self, strings.Join(own, " "), cmp.Or(c.Name, c.Args[0])}, c.Args)
	c.Name = loginName
	return c
}

package fence

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// The names of the back ends, for Spec.Backend.
const (
	Native = "native"
	Bwrap  = "bwrap"
)

// backends lists every back end, in the order in which Start tries them.
var backends = []backend{native{}, bubblewrap{}}

// A backend is a way to create a fence's namespaces and start its first process in them.
type backend interface {
	// name returns the value of Spec.Backend that selects this back end.
	name() string
	// title returns the back end's name for use in messages.
	title() string
	// program finds the executable that creates the namespaces.
	program() (string, error)
	// starter has the methods that exist only on Linux.
	starter
}

// native is the back end that needs nothing installed: it runs this binary again, in new namespaces, to build the fence.
type native struct{}

func (native) name() string             { return Native }
func (native) title() string            { return "the native back end" }
func (native) program() (string, error) { return os.Executable() }

// bubblewrap is the back end for hosts that let the bwrap program create namespaces, but do not let this binary do so.
type bubblewrap struct{}

func (bubblewrap) name() string             { return Bwrap }
func (bubblewrap) title() string            { return "bubblewrap" }
func (bubblewrap) program() (string, error) { return exec.LookPath("bwrap") }

// Backends returns the names of all back ends, in the order in which Start tries them.
func Backends() (names []string) {
	for _, b := range backends {
		names = append(names, b.name())
	}
	return names
}

// CheckBackend returns an error unless name is empty or the name of a back end.
func CheckBackend(name string) error {
	if name == "" {
		return nil
	}
	_, err := findBackend(name)
	return err
}

// BackendProgram returns the path of the executable that the host must allow to create namespaces for a back end.
func BackendProgram(name string) (string, error) {
	b, err := findBackend(name)
	if err != nil {
		return "", err
	}
	return b.program()
}

func findBackend(name string) (backend, error) {
	i := slices.Index(Backends(), name)
	if i < 0 {
		return nil, fmt.Errorf("unknown back end %q; use %s", name, strings.Join(Backends(), " or "))
	}
	return backends[i], nil
}

package fence

import "fmt"

// The back ends, for Spec.Backend.
const (
	Native = "native" // namespaces set up by this binary
	Bwrap  = "bwrap"  // namespaces set up by bubblewrap
)

// CheckBackend says why name cannot be a Spec.Backend, or returns nil.
func CheckBackend(name string) error {
	if name != "" && name != Native && name != Bwrap {
		return fmt.Errorf("unknown back end %q; use %s or %s", name, Native, Bwrap)
	}
	return nil
}

// Policy is the protection that a running fence has. It holds no host path.
type Policy struct {
	Backend    string   `json:"backend"`
	Namespaces []string `json:"namespaces"`
	// Seccomp is the SHA-256 of the commands' filter.
	Seccomp string `json:"seccomp"`
	// Landlock is the ABI whose rights are enforced, or 0 if the kernel has none.
	Landlock int `json:"landlock"`
	// InputSocketsClosed says that a socket file in a read-only input cannot be connected to.
	InputSocketsClosed bool `json:"input_sockets_closed"`
	// SpareUser says that root started the fence, which runs as an id that owns nothing else.
	SpareUser bool `json:"spare_user"`
	// Image says that the root is a container image.
	Image bool `json:"image,omitempty"`
	// UID is the commands' user, as they see it.
	UID int `json:"uid"`
}

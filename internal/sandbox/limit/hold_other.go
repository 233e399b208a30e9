//go:build !linux

package limit

import (
	"errors"

	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
)

// Hold always fails, because no fence can run on this system.
func Hold(*fence.Fence, Limits, ...string) (*Guard, error) {
	return nil, errors.New(Describe()[0])
}

// Describe says that limits need Linux.
func Describe() []string {
	return []string{"limits need Linux; run cavesson in a Linux virtual machine or WSL 2"}
}

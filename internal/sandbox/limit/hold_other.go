//go:build !linux

package limit

import (
	"errors"

	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
)

// Hold fails, as fence.Start does.
func Hold(*fence.Fence, Limits, ...string) (*Guard, error) {
	return nil, errors.New(Describe()[0])
}

// Describe says that there is nothing to hold.
func Describe() []string {
	return []string{"limits need Linux; run cavesson in a Linux virtual machine or WSL 2"}
}

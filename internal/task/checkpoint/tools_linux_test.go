//go:build tools

package checkpoint

import "github.com/cavesson-dev/cavesson/internal/sandbox/fence"

func init() { backends = append(backends, fence.Bwrap) }

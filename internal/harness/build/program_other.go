//go:build !linux

package build

import (
	"time"

	"github.com/cavesson-dev/cavesson/internal/base/digest"
)

func (b *Builder) programDigest(path string, _ time.Time) (string, error) { return digest.File(path) }

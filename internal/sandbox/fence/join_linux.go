package fence

import (
	"context"
	"errors"
	"os"
	"slices"

	"github.com/cavesson-dev/cavesson/internal/sandbox/firstprocess"
)

// Join has the thread that forks commands move itself into version 1 cgroups,
// given their open `tasks` files. The kernel does that at once, whereas moving
// it from outside waits about 10 ms for every processor.
func (f *Fence) Join(tasks ...*os.File) error {
	var s streams
	for some := range slices.Chunk(tasks, len(s.fds)) {
		for i := range s.fds {
			s.fds[i] = int(some[i%len(some)].Fd())
		}
		result, err := f.call(context.Background(), firstprocess.Request{Join: true}, &s)
		if err != nil {
			return err
		} else if result.Exit != 0 {
			return errors.New(result.Message)
		}
	}
	return nil
}

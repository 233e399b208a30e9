package firstprocess

import (
	"io"

	"golang.org/x/sys/unix"
)

// transfer copies bytes from the first of the streams to the second, at their present offsets, and closes the streams.
func transfer(streams []int, bytes int64) error {
	defer closeAll(streams...)
	for bytes > 0 {
		n, err := unix.Sendfile(streams[1], streams[0], nil, int(min(bytes, 1<<30)))
		if err != nil {
			return err
		}
		if n == 0 {
			return io.ErrUnexpectedEOF
		}
		bytes -= int64(n)
	}
	return nil
}

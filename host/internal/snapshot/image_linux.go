package snapshot

import (
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// An Image is a saved linear memory. On Linux it is a sealed, sparse memfd, which instances map copy-on-write.
type Image struct {
	file  *os.File
	size  int
	spans []span
	changes
}

// Save makes an image of memory.
func Save(memory []byte) (*Image, error) {
	fd, err := unix.MemfdCreate("harness", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return nil, fmt.Errorf("saving a snapshot: %w", err)
	}
	im := &Image{file: os.NewFile(uintptr(fd), "snapshot"), size: len(memory), spans: used(memory)}
	if err := im.fill(memory); err != nil {
		im.Close()
		return nil, fmt.Errorf("saving a snapshot: %w", err)
	}
	return im, nil
}

func (im *Image) fill(memory []byte) error {
	if err := im.file.Truncate(int64(im.size)); err != nil {
		return err
	}
	for _, s := range im.spans {
		if _, err := im.file.WriteAt(memory[s.from:s.to], int64(s.from)); err != nil {
			return err
		}
	}
	_, err := unix.FcntlInt(im.file.Fd(), unix.F_ADD_SEALS, unix.F_SEAL_WRITE|unix.F_SEAL_SHRINK|unix.F_SEAL_GROW)
	return err
}

// Size is the saved memory's size in bytes.
func (im *Image) Size() int { return im.size }

// CopyTo restores the image into memory, which holds zeros and is large enough.
func (im *Image) CopyTo(memory []byte) error {
	for _, s := range im.spans {
		if _, err := im.file.ReadAt(memory[s.from:s.to], int64(s.from)); err != nil {
			return fmt.Errorf("restoring a snapshot: %w", err)
		}
	}
	im.applyTo(memory)
	return nil
}

// Close frees the image. Memories made from it stay valid.
func (im *Image) Close() {
	if im.file != nil && !im.borrowed {
		_ = im.file.Close() // safe to ignore, since no writes are buffered
	}
}

// A Memory is an instance's linear memory. Its address space is reserved at once and costs nothing until it is used.
type Memory struct{ reserved []byte }

// NewMemory returns a memory that starts as the image and can grow to most bytes.
func (im *Image) NewMemory(most int) (*Memory, error) {
	const access = unix.PROT_READ | unix.PROT_WRITE
	reserved, err := unix.Mmap(-1, 0, max(most, 1), access, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_NORESERVE)
	if err != nil {
		return nil, fmt.Errorf("reserving a harness's memory: %w", err)
	}
	m := &Memory{reserved}
	// Turn huge pages off, or touching one byte would allocate 2 MiB. The error of a kernel that has none is ignored.
	_ = unix.Madvise(reserved, unix.MADV_NOHUGEPAGE)
	if len(im.spans) > 0 {
		last := uintptr(im.spans[len(im.spans)-1].to)
		_, err = unix.MmapPtr(int(im.file.Fd()), 0, unsafe.Pointer(&reserved[0]), last, access, unix.MAP_PRIVATE|unix.MAP_FIXED)
	}
	if err != nil {
		m.Free()
		return nil, fmt.Errorf("mapping a snapshot: %w", err)
	}
	im.applyTo(reserved)
	return m, nil
}

// Reallocate returns the memory at a new size.
func (m *Memory) Reallocate(size uint64) []byte { return m.reserved[:size:size] }

// Free releases the memory. Calling it again does nothing.
func (m *Memory) Free() {
	if m.reserved != nil {
		_ = unix.Munmap(m.reserved) // fails only for a range that was never mapped
		m.reserved = nil
	}
}

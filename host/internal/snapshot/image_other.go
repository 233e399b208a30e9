//go:build !linux

package snapshot

import "bytes"

// An Image is a saved linear memory. On systems other than Linux, each instance gets a plain copy.
type Image struct {
	memory []byte
	size   int
	spans  []span
	changes
}

// Save makes an image of memory.
func Save(memory []byte) (*Image, error) {
	return &Image{memory: bytes.Clone(memory), size: len(memory), spans: used(memory)}, nil
}

// Size is the saved memory's size in bytes.
func (im *Image) Size() int { return im.size }

// CopyTo restores the image into memory, which holds zeros and is large enough.
func (im *Image) CopyTo(memory []byte) error {
	for _, s := range im.spans {
		copy(memory[s.from:], im.memory[s.from:s.to])
	}
	im.applyTo(memory)
	return nil
}

// Close frees the image. Memories made from it stay valid.
func (im *Image) Close() {}

// A Memory is an instance's linear memory.
type Memory struct{ bytes []byte }

// NewMemory returns a memory that starts as the image.
func (im *Image) NewMemory(int) (*Memory, error) {
	m := &Memory{make([]byte, im.size)}
	return m, im.CopyTo(m.bytes)
}

// Reallocate returns the memory at a new size.
func (m *Memory) Reallocate(size uint64) []byte {
	m.bytes = append(m.bytes, make([]byte, max(0, int(size)-len(m.bytes)))...)
	return m.bytes[:size:size]
}

// Free releases the memory. Calling it again does nothing.
func (m *Memory) Free() { m.bytes = nil }

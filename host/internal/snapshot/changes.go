package snapshot

import "bytes"

const (
	// patchBytes is the unit in which a memory is compared with an image.
	patchBytes = 4096
	// maxPatches bounds what each instance must copy when it starts. A memory that differs more gets an image of its own.
	maxPatches = 512
)

// changes is how an image differs from the one whose storage it borrows.
type changes struct {
	borrowed bool
	patches  []patch
}

type patch struct {
	at    int
	bytes []byte
}

// SaveChanges makes an image of a memory that started as base, which must outlive the new image. Usually they share most of their
// storage.
func SaveChanges(base *Image, memory []byte) (*Image, error) {
	original, err := base.NewMemory(len(memory))
	if err != nil {
		return nil, err
	}
	defer original.Free()
	before := original.Reallocate(uint64(len(memory)))
	im := *base
	im.size, im.changes = len(memory), changes{borrowed: true}
	for at := 0; at < len(memory); at += patchBytes {
		page := memory[at : at+patchBytes]
		if bytes.Equal(page, before[at:at+patchBytes]) {
			continue
		}
		if len(im.patches) == maxPatches {
			return Save(memory)
		}
		im.patches = append(im.patches, patch{at, bytes.Clone(page)})
	}
	return &im, nil
}

func (c changes) applyTo(memory []byte) {
	for _, p := range c.patches {
		copy(memory[p.at:], p.bytes)
	}
}

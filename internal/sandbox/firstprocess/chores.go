package firstprocess

import "io/fs"

// A Chore is something that the first process does itself, because no program in the fence can be trusted with it.
type Chore struct {
	Kind    ChoreKind
	Folders []string      // for ListLinks
	Files   []Replacement // for Replace
	Bytes   int64         // for Transfer
}

// ChoreKind says what a [Chore] is, in words for an error message.
type ChoreKind string

// The values of [ChoreKind].
const (
	HideTests ChoreKind = "hide the tests' processes"
	Pause     ChoreKind = "pause the processes"
	Resume    ChoreKind = "resume the processes"
	ListLinks ChoreKind = "list the symbolic links"
	Replace   ChoreKind = "replace files"
	// Transfer copies from the request's first stream to its second.
	Transfer ChoreKind = "fill a file"
)

// A Replacement is a file, an empty folder or a symbolic link to put at an absolute path, or with Remove, nothing.
type Replacement struct {
	Path   string
	Remove bool
	// Renew puts a copy in the place of the file that is there, so that no descriptor, mapping or hard link leads to it any more.
	Renew bool
	// RightsOnly keeps what is there, and sets only its owner and mode.
	RightsOnly bool
	Owner      IDs
	Mode       fs.FileMode
	Data       []byte // a file's content, or a link's target
}

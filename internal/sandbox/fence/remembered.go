package fence

// A Place is a mount in which a fence's commands can write.
type Place struct {
	// Target is its path inside the fence.
	Target string
	// Source is the host's folder or file, or "" for a folder in memory.
	Source string
}

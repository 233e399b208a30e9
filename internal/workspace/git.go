package workspace

// EachCommitted visits the files that HEAD holds in each repository of the tree m.
func EachCommitted(src string, m Manifest, visit Visit) error { return nil }

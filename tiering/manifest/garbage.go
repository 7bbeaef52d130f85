package manifest

import "varve/tiering/layout"

// Kind says what a [Garbage] entry stands for.
type Kind int

const (
	// Tree is a segment object, or a page with everything below it.
	Tree Kind = iota
	// Page is a page alone: its entries have moved elsewhere.
	Page
	// Commit is a root and its commit record.
	Commit
	// Gap is every object whose serial lies strictly between Serial and Until. One commit's serials are consecutive,
	// so what lies between two commits was written by attempts that failed, and no root has ever referred to it.
	Gap
	// List is an object that holds more garbage entries, all of lower levels than its own.
	List
)

// Garbage is something in the bucket that the manifest no longer needs.
type Garbage struct {
	Kind Kind
	// Level is that of a Tree's entry, or of a List.
	Level         int
	Serial, Until layout.Serial
	// Since is when it became garbage, in milliseconds; for a List, when the last of its entries did.
	Since int64
}

// listLevel is the number of lists that stand between the root and g's deepest entry.
func (g Garbage) listLevel() int {
	if g.Kind == List {
		return g.Level
	}
	return 0
}

func (e Entry) asGarbage() Garbage { return Garbage{Kind: Tree, Level: e.Level, Serial: e.Serial} }

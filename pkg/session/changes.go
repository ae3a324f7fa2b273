package session

import "context"

// A ChangeFeed is a [Store] that can tell which logs have changed without reading each.
type ChangeFeed interface {
	// Changes reports at least all that has happened since it returned cursor.
	// Any other cursor, such as the empty one, leads to [Changes.Unknown].
	Changes(ctx context.Context, cursor string) (Changes, error)
}

// Changes are what has happened to a store's logs between two cursors.
type Changes struct {
	Cursor string
	// Appended names the logs that have new records.
	Appended []string
	// Unknown says that any log may have changed in any way, as after a backup was restored.
	Unknown bool
	// Lengths counts the records of every log that there is. It is nil unless records may have been removed.
	Lengths map[string]uint64
}

// Package codec is the one binary encoding of commits, registers and messages
// between services: MessagePack maps, keyed by the json tags of the Go types.
//
// Empty fields are left out and unknown ones are ignored, so a field can be
// added without a new version. Use a pointer where nil and empty must differ.
package codec

import "github.com/vmihailenco/msgpack/v5"

// Raw is a value that is already encoded.
type Raw = msgpack.RawMessage

// Version returns the "v" field of data, or zero if it has none. It tells a
// newer format, whose other fields may not decode, from a damaged one.
func Version(data []byte) int {
	var header struct {
		Version int `json:"v"`
	}
	_ = Unmarshal(data, &header) // What cannot be read has no version.
	return header.Version
}

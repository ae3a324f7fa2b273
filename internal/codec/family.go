package codec

import (
	"bytes"
	"encoding/binary"
	"math"

	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

// A family is the headers of one kind of value that has a length.
type family struct {
	// fixed holds a length below fixedEnd in its own low bits.
	fixed    byte
	fixedEnd uint64
	// These are followed by a length of 8, 16 or 32 bits. Lists and tables have none of 8.
	with8, with16, with32 byte
}

var (
	texts    = family{msgpcode.FixedStrLow, 32, msgpcode.Str8, msgpcode.Str16, msgpcode.Str32}
	binaries = family{0, 0, msgpcode.Bin8, msgpcode.Bin16, msgpcode.Bin32}
	lists    = family{msgpcode.FixedArrayLow, 16, 0, msgpcode.Array16, msgpcode.Array32}
	tables   = family{msgpcode.FixedMapLow, 16, 0, msgpcode.Map16, msgpcode.Map32}
)

// maxHeader is the size of the longest header of a family.
const maxHeader = 5

// appendHeader appends the shortest header for a length, which is the one that Marshal writes.
func (f family) appendHeader(out []byte, length uint64) []byte {
	switch {
	case length < f.fixedEnd:
		return append(out, f.fixed|byte(length))
	case length <= math.MaxUint8 && f.with8 != 0:
		return append(out, f.with8, byte(length))
	case length <= math.MaxUint16:
		return binary.BigEndian.AppendUint16(append(out, f.with16), uint16(length))
	default:
		return binary.BigEndian.AppendUint32(append(out, f.with32), uint32(length))
	}
}

// begins reports whether head is the shortest header for a length.
func (f family) begins(head []byte, length uint64) bool {
	return bytes.Equal(head, f.appendHeader(make([]byte, 0, maxHeader), length))
}

// has reports whether a value that starts with code is a list, or a table.
func (f family) has(code byte) bool {
	return uint64(code-f.fixed) < f.fixedEnd || code == f.with16 || code == f.with32
}

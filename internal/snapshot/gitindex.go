package snapshot

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
	"slices"
)

const maxIndex = 64 << 20

// trackedPaths returns the sorted paths in git's index (see gitformat-index), or none if it is malformed.
// Running git is no option: whoever writes .git/config chooses what git runs.
func trackedPaths(index []byte) []string {
	// The index does not say which hash it uses, but with the wrong size its entries do not line up.
	for _, hashSize := range []int{sha1.Size, sha256.Size} {
		if paths, ok := parseIndex(index, hashSize); ok {
			slices.Sort(paths)
			return paths
		}
	}
	return nil
}

func parseIndex(index []byte, hashSize int) (paths []string, ok bool) {
	const (
		headerSize, statSize = 12, 40
		extended, lengthMask = 0x4000, 0xFFF
	)
	if len(index) < headerSize || string(index[:4]) != "DIRC" {
		return nil, false
	}
	format, count, rest := binary.BigEndian.Uint32(index[4:]), binary.BigEndian.Uint32(index[8:]), index[headerSize:]
	path, total := "", 0
	for range count {
		at := statSize + hashSize + 2
		if len(rest) < at+2 {
			return nil, false
		}
		flags := binary.BigEndian.Uint16(rest[at-2:])
		if flags&extended != 0 {
			at += 2
		}
		// From format 4 on, a path is the one before it, less so many bytes, plus a suffix.
		drop := len(path)
		if format >= 4 {
			for drop = -1; at < len(rest) && drop < len(path); {
				drop = (drop+1)<<7 | int(rest[at]&0x7F)
				if at++; rest[at-1] < 0x80 {
					break
				}
			}
		}
		length := bytes.IndexByte(rest[at:], 0)
		if length < 0 || drop < 0 || drop > len(path) {
			return nil, false
		}
		path = path[:len(path)-drop] + string(rest[at:at+length])
		end := at + length + 1
		if format < 4 {
			end = (end + 7) &^ 7
		}
		if total += len(path); end > len(rest) || total > maxIndex || path == "" || min(len(path), lengthMask) != int(flags&lengthMask) {
			return nil, false
		}
		paths, rest = append(paths, path), rest[end:]
	}
	return paths, true
}

package jsonl

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"strconv"

	"github.com/pinion/pinion/internal/codec"
	"github.com/pinion/pinion/pkg/session"
)

const (
	formatName = "pinion-session"
	// version is that of the files that this release writes.
	version = 1

	// A record is the line {"n":7,"commit":…,"crc":"0badf00d"}. The checksum covers all that precedes its key.
	numberKey = `{"n":`
	commitKey = `,"commit":`
	sumFormat = `,"crc":"%08x"}`
	sumSize   = len(`,"crc":"0badf00d"}`)

	// blanks are what JSON allows around a value.
	blanks = " \t\r\n"

	// maxLine bounds the memory that any file can make a reader take.
	maxLine = 1 << 30
	// sector is the least that a disk writes, or fails to.
	sector = 512
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)

	errNoHeader = errors.New("it is not the header of a Pinion session")
	errNoRecord = errors.New("it is not a record")
	errChanged  = errors.New("it does not match its checksum")
)

// A header is a file's first line.
type header struct {
	Format  string `json:"format"`
	Version int    `json:"version"`
	// First is the number of the first record, which a trim raises.
	First session.Position `json:"first"`
}

func headerLine(first session.Position) []byte {
	text, _ := json.Marshal(header{Format: formatName, Version: version, First: first}) // Strings and numbers always encode.
	return append(text, '\n')
}

func parseHeader(text []byte) (first session.Position, _ error) {
	var h header
	err := json.Unmarshal(bytes.TrimPrefix(text, []byte("\ufeff")), &h)
	switch {
	case h.Format == formatName && h.Version > version:
		return 0, fmt.Errorf("%w (the file has version %d, and this program reads %d)", session.ErrNewerFormat, h.Version, version)
	case err != nil || h.Format != formatName || h.Version < 1 || h.First == 0:
		return 0, errNoHeader
	}
	return h.First, nil
}

// A record is a line that matches its checksum.
type record struct {
	number session.Position
	commit []byte
	sum    uint32
}

func recordLine(number session.Position, data []byte) []byte {
	text := append(fmt.Append(nil, numberKey, number, commitKey), codec.ToJSON(data)...)
	return fmt.Appendf(text, sumFormat+"\n", crc32.Checksum(text, castagnoli))
}

func parseRecord(text []byte) (record, error) {
	text = bytes.Trim(text, blanks)
	covered := text[:max(0, len(text)-sumSize)]
	rest, isRecord := bytes.CutPrefix(covered, []byte(numberKey))
	digits, commit, _ := bytes.Cut(rest, []byte(commitKey))
	if !isRecord || len(commit) == 0 {
		return record{}, errNoRecord
	}
	sum := crc32.Checksum(covered, castagnoli)
	number, err := strconv.ParseUint(string(digits), 10, 63)
	if err != nil || string(text[len(covered):]) != fmt.Sprintf(sumFormat, sum) {
		return record{}, errChanged
	}
	return record{number: session.Position(number), commit: commit, sum: sum}, nil
}

// isTorn reports whether a crash explains a last line that is no record. That leaves the line
// short, or with zeros where sectors were not written. A whole line was acknowledged, and must not be dropped.
func isTorn(text []byte) bool {
	if text[0] == 0 || text[len(text)-1] == 0 || bytes.Contains(text, make([]byte, sector)) {
		return true
	}
	if text[len(text)-1] == '\n' {
		return false
	}
	return !bytes.HasPrefix(text, []byte(numberKey)) || json.NewDecoder(bytes.NewReader(text)).Decode(new(struct{})) != nil
}

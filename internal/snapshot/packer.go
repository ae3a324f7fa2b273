package snapshot

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"slices"

	"github.com/restic/chunker"
	"golang.org/x/sync/errgroup"
)

const (
	minPack = 4 << 10
	maxPack = 1 << 20

	// These decide where files are cut. With other values, old chunks would not be found again.
	minChunk   = 16 << 10
	chunkBits  = 16
	polynomial = chunker.Pol(0x3DA3358B4DC173)
)

// A packer lays blobs in packs, and stores each pack once it is full.
type packer struct {
	ctx  context.Context // ends when a pack cannot be stored
	puts *errgroup.Group
	sink Sink
	// room and blobRoom are the sizes of the largest pack and blob.
	room, blobRoom int

	open   []byte
	openID *packID

	// known has the chunks of previous and those added since. It is made when the first file is read.
	known    map[[sha256.Size]byte]*ref
	previous *Tree
	buf      []byte
	squeezed []byte
}

func newPacker(ctx context.Context, sink Sink, previous *Tree) (*packer, error) {
	room := min(sink.Room(), maxPack)
	if room < minPack {
		return nil, fmt.Errorf("the store has room for packs of %d bytes, and %d are needed", room, minPack)
	}
	p := &packer{sink: sink, room: room, blobRoom: min(maxBlob, room-blobOverhead), openID: new(packID), previous: previous}
	p.puts, p.ctx = errgroup.WithContext(ctx)
	p.puts.SetLimit(parallel)
	return p, nil
}

// addFile stores the chunks of a file that are new, and returns all of them.
func (p *packer) addFile(file io.Reader) (chunks []ref, err error) {
	if p.known == nil {
		p.buf, p.known = make([]byte, 2*p.blobRoom), make(map[[sha256.Size]byte]*ref, len(p.previous.Entries))
		for _, e := range p.previous.Entries {
			for i := range e.chunks {
				p.known[e.chunks[i].hash] = &e.chunks[i]
			}
		}
	}
	var rest []byte
	for more := true; ; {
		if more && len(rest) < p.blobRoom {
			kept := copy(p.buf, rest)
			n, err := io.ReadFull(file, p.buf[kept:])
			if more = err == nil; !more && err != io.EOF && err != io.ErrUnexpectedEOF {
				return nil, err
			}
			rest = p.buf[:kept+n]
		}
		if len(rest) == 0 || p.ctx.Err() != nil {
			return chunks, context.Cause(p.ctx)
		}
		n := p.cut(rest)
		chunks, rest = append(chunks, p.addChunk(rest[:n])), rest[n:]
	}
}

// cut returns the length of the first chunk of data.
func (p *packer) cut(data []byte) int {
	data = data[:min(len(data), p.blobRoom)]
	if len(data) > minChunk {
		c := chunker.NewBase(polynomial, chunker.WithBaseBoundaries(minChunk, maxBlob), chunker.WithBaseAverageBits(chunkBits))
		if n := c.NextSplitPoint(data); n > 0 {
			return n
		}
	}
	return len(data)
}

func (p *packer) addChunk(plain []byte) ref {
	hash := sha256.Sum256(plain)
	if p.known[hash] == nil {
		p.known[hash] = new(p.addBlob(hash, plain))
	}
	return *p.known[hash]
}

func (p *packer) addBlob(hash [sha256.Size]byte, plain []byte) ref {
	p.squeezed = encoder().EncodeAll(plain, p.squeezed[:0])
	if len(p.open)+len(p.squeezed) > p.room {
		p.seal()
		p.open = make([]byte, 0, p.room) // One full pack is seldom the last.
	}
	r := ref{hash: hash, pack: p.openID, size: uint32(len(plain)), offset: uint32(len(p.open)), length: uint32(len(p.squeezed))}
	p.open = append(p.open, p.squeezed...)
	return r
}

// A document is a page or a root. The first byte of its blob says what the others are.
const (
	whole    = iota // the document
	inPieces        // refs to blobs that, joined, are read as this one is
)

// addDocument stores what encode appends, and returns its size too. It may call encode twice,
// because refs into the open pack are written in another way once that pack is sealed.
func (p *packer) addDocument(encode func([]byte) []byte) (r ref, size int) {
	data := encode([]byte{whole})
	size = len(data)
	if size > p.blobRoom || len(p.open)+size+blobOverhead > p.room {
		p.seal()
		data = encode(data[:1])
	}
	for len(data) > p.blobRoom {
		var pieces []ref
		for piece := range slices.Chunk(data, p.blobRoom) {
			pieces = append(pieces, p.addBlob(sha256.Sum256(piece), piece))
		}
		p.seal()
		data = appendRefs([]byte{inPieces}, pieces...)
	}
	return p.addBlob(sha256.Sum256(data), data), size
}

// seal names the open pack and starts to store it.
func (p *packer) seal() {
	if len(p.open) == 0 {
		return
	}
	data, id := p.open, idOf(p.open)
	*p.openID = id
	p.open, p.openID = nil, new(packID)
	p.puts.Go(func() error {
		if err := p.sink.Put(p.ctx, id.String(), data); err != nil {
			return fmt.Errorf("store pack %s: %w", id, err)
		}
		return nil
	})
}

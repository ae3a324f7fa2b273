package wire

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/pinion/pinion/internal/effect"
	"github.com/pinion/pinion/pkg/session"
)

// parcelLife is longer than that of any message that can name a parcel.
const parcelLife = effect.ClaimLife + 24*time.Hour

// A Shelf keeps payloads that are too large for one message, in chunks.
//
// It is not an Object Store, whose readers need a consumer, and whose puts replace
// an object's chunks under a reader. Chunks here are written once, so a put can be
// repeated at any point, and are read from the leader, so none is ever missing.
type Shelf struct {
	stream, prefix string
	// expires says that payloads last for parcelLife, and are no larger than a message may be.
	expires bool
	// owner is empty, or the session and the dot with which the names of new payloads begin.
	owner string
}

var (
	// ToolShelf is for what workers send and receive, and is the only one that they can reach.
	ToolShelf = Shelf{stream: "PINION_PARCELS_TOOL", prefix: "agent.parcels.tool", expires: true}
	// CoreShelf is for commands and replies of models.
	CoreShelf = Shelf{stream: "PINION_PARCELS_CORE", prefix: "agent.parcels.core", expires: true}

	blobs = Shelf{stream: "PINION_BLOBS", prefix: "agent.blob"}
)

// ShelfOf returns the shelf for the messages about a kind of effect.
func ShelfOf(kind effect.Kind) Shelf {
	if kind == effect.Tool {
		return ToolShelf
	}
	return CoreShelf
}

// For returns s for storing what belongs to a session, and goes when that is deleted.
func (s Shelf) For(session string) Shelf {
	if session != "" {
		s.owner = session + "."
	}
	return s
}

// BlobsOf returns the shelf for a session's large commits, which stay as long as its log.
func BlobsOf(session string) Shelf {
	return Shelf{stream: blobs.stream, prefix: blobs.prefix + "." + session}
}

// A Parcel names a payload on a shelf.
type Parcel struct {
	// Name starts with the payload's SHA-256 in hex, which a session and a dot may precede.
	Name   string `json:"name"`
	Chunks int    `json:"chunks"`
}

var parcelName = regexp.MustCompile(`^(?:[A-Za-z0-9_-]{1,128}\.)?([0-9a-f]{64})(?:-[0-9]{1,20}){1,2}$`)

func (s Shelf) subject(p Parcel, chunk int) string {
	return fmt.Sprintf("%s.%s.%d", s.prefix, p.Name, chunk)
}

// shelve stores data. To do so again soon costs one read and no space.
func (c *Conn) shelve(ctx context.Context, shelf Shelf, data []byte) (Parcel, error) {
	size := c.Room()
	parcel := Parcel{Name: fmt.Sprintf("%s%x-%d", shelf.owner, sha256.Sum256(data), size), Chunks: (len(data) + size - 1) / size}
	if shelf.expires {
		// A copy that is about to expire must not stand in for a new one.
		parcel.Name += fmt.Sprintf("-%d", time.Now().Unix()/3600)
	}
	if last, err := c.Last(ctx, shelf.stream, shelf.subject(parcel, parcel.Chunks-1)); err != nil || last != nil {
		return parcel, err
	}
	for i, chunk := range slices.Collect(slices.Chunk(data, size)) {
		if _, err := c.Append(ctx, &nats.Msg{Subject: shelf.subject(parcel, i), Data: chunk}, 0); err != nil && !errors.Is(err, ErrConflict) {
			return parcel, fmt.Errorf("store a payload of %d bytes: %w", len(data), asFull(err))
		}
	}
	return parcel, nil
}

// fetch fails with [session.ErrDamaged] if the payload is not there as it was stored.
func (c *Conn) fetch(ctx context.Context, shelf Shelf, parcel Parcel) ([]byte, error) {
	name := parcelName.FindStringSubmatch(parcel.Name)
	if name == nil {
		return nil, fmt.Errorf("%w: %.100q cannot name a payload", session.ErrDamaged, parcel.Name)
	}
	var data []byte
	for i := range parcel.Chunks {
		chunk, err := c.Expected(ctx, shelf.stream, shelf.subject(parcel, i))
		switch {
		case err != nil:
			return nil, err
		case chunk == nil:
			return nil, fmt.Errorf("%w: stream %s lacks %s", session.ErrDamaged, shelf.stream, shelf.subject(parcel, i))
		case shelf.expires && len(data) > 2*effect.MaxPayload:
			return nil, fmt.Errorf("%w: payload %s is too large", session.ErrDamaged, parcel.Name)
		}
		data = append(data, chunk.Data...)
	}
	if sum := sha256.Sum256(data); hex.EncodeToString(sum[:]) != name[1] {
		return nil, fmt.Errorf("%w: payload %s has changed", session.ErrDamaged, parcel.Name)
	}
	return data, nil
}

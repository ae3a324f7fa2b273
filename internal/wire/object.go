package wire

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// The snapshots of private workspaces are in an Object Store, which any NATS client can list and read.
// nats.go's own is not used, because it reads through a consumer, which workers may not create, and
// cannot list by a pattern. Here an object is one chunk that is written once, under its own name.
const (
	FilesBucket = "PINION_FILES"

	filesStream  = "OBJ_" + FilesBucket
	chunksPrefix = "$O." + FilesBucket + ".C."
	metasPrefix  = "$O." + FilesBucket + ".M."
)

func metaSubject(name string) string {
	return metasPrefix + base64.URLEncoding.EncodeToString([]byte(name))
}

// PutObject stores an object of at most [Conn.Room] bytes, unless there is one of that name. The name is tokens of a subject.
func (c *Conn) PutObject(ctx context.Context, name string, data []byte) error {
	digest := sha256.New()
	digest.Write(data)
	meta, _ := json.Marshal(jetstream.ObjectInfo{ // Strings and numbers always encode.
		ObjectMeta: jetstream.ObjectMeta{Name: name}, Bucket: FilesBucket, NUID: name,
		Size: uint64(len(data)), Chunks: 1, Digest: jetstream.GetObjectDigestValue(digest),
	})
	for _, msg := range []*nats.Msg{{Subject: chunksPrefix + name, Data: data}, {Subject: metaSubject(name), Data: meta}} {
		if _, err := c.Append(ctx, msg, 0); err != nil && !errors.Is(err, ErrConflict) {
			return fmt.Errorf("store an object in %s: %w", FilesBucket, asFull(err))
		}
	}
	return nil
}

// Object returns the content of an object whose name matches a pattern, or nil. A replica that lags may still have one that has been removed.
func (c *Conn) Object(ctx context.Context, pattern string) ([]byte, error) {
	query, _ := json.Marshal(map[string]string{"last_by_subj": chunksPrefix + pattern}) // Strings always encode.
	end, err := c.BeginRead(ctx, filesStream)
	if err != nil {
		return nil, err
	}
	// The answer of a replica is not wrapped in JSON, and is empty if it has nothing.
	data, err := c.Request(ctx, "$JS.API.DIRECT.GET."+filesStream, query)
	if end(); err == nil && len(data) > 0 {
		return data, nil
	}
	stored, err := c.Expected(ctx, filesStream, chunksPrefix+pattern)
	if stored == nil {
		return nil, err
	}
	return stored.Data, nil
}

// Objects returns the names that match a pattern, each cut into its tokens, as the leader has them.
func (c *Conn) Objects(ctx context.Context, pattern string) (names [][]string, _ error) {
	ctx, cancel := context.WithTimeout(ctx, removeTimeout)
	defer cancel()
	stream, err := c.JS.Stream(ctx, filesStream)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, nil
	}
	var info *jetstream.StreamInfo
	if err == nil {
		info, err = stream.Info(ctx, jetstream.WithSubjectFilter(chunksPrefix+pattern))
	}
	if err != nil {
		return nil, fmt.Errorf("list the objects in %s: %w", FilesBucket, err)
	}
	for subject := range info.State.Subjects {
		names = append(names, strings.Split(strings.TrimPrefix(subject, chunksPrefix), "."))
	}
	return names, nil
}

// RemoveObject leaves the chunk for last, since that is what [Conn.Objects] finds.
func (c *Conn) RemoveObject(ctx context.Context, name string) error {
	if err := c.purge(ctx, filesStream, metaSubject(name), 0); err != nil {
		return err
	}
	return c.purge(ctx, filesStream, chunksPrefix+name, 0)
}

package client

import (
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"github.com/pinion/pinion/internal/snapshot"
	"github.com/pinion/pinion/internal/wire"
	"github.com/pinion/pinion/pkg/session"
)

// discardTimeout bounds the clearing up after an upload that has failed.
const discardTimeout = 10 * time.Second

// UploadRules say what an upload leaves out beside caches and ignored files. They are those of [worker.Workspaces].
type UploadRules struct {
	LeaveOut          []string
	MaxFile, MaxTotal int64
	// Hidden names files and folders that are left out whatever else holds.
	Hidden []string
}

// An Upload is a folder that has been stored for a session. It becomes the session's
// private workspace with the first command that has its Root as [harness.Command.Upload].
type Upload struct {
	Root string
	Contents

	client *Client
	lot    wire.Lot
}

// Contents describe a snapshot.
type Contents struct {
	// Entries counts its files, folders and links, and Bytes is their size.
	Entries int   `json:"entries"`
	Bytes   int64 `json:"bytes"`
	// LeftOut names up to a hundred of the LeftOutCount things that it lacks, each with the reason.
	LeftOut      []string `json:"leftOut,omitempty"`
	LeftOutCount int      `json:"leftOutCount,omitempty"`
}

func contentsOf(tree *snapshot.Tree) Contents {
	return Contents{len(tree.Entries), tree.Bytes, describeLeftOut(tree.LeftOut), tree.LeftOutCount}
}

func describeLeftOut(omissions []snapshot.Omission) (list []string) {
	for _, left := range omissions {
		list = append(list, fmt.Sprintf("%s (%s)", left.Path, left.Reason))
	}
	return list
}

// Upload stores a snapshot of dir for session id, which need not exist yet. It changes nothing in dir.
func (c *Client) Upload(ctx context.Context, id, dir string, rules UploadRules) (*Upload, error) {
	if err := session.CheckName("session", id); err != nil {
		return nil, err
	}
	u := &Upload{client: c, lot: wire.Lot{Session: id, ID: rand.Text()[:16]}}
	tree, err := (&snapshot.Folder{Dir: dir, Portable: true, Rules: snapshot.Rules(rules)}).Take(ctx, c.conn.Packs(u.lot))
	if err != nil {
		u.Discard(ctx)
		return nil, fmt.Errorf("upload %s: %w", dir, err)
	}
	u.Root, u.Contents = tree.Root, contentsOf(tree)
	return u, nil
}

// Discard gives back the room of an upload that no command has used. What it cannot remove goes when the session's id is deleted.
func (u *Upload) Discard(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), discardTimeout)
	defer cancel()
	_ = u.client.store.FreeLots(ctx, u.lot.Session, []string{u.lot.ID})
}

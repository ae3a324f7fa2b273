package index

import (
	"cmp"
	"context"
	"time"

	"github.com/pinion/pinion/internal/codec"
	"github.com/pinion/pinion/pkg/harness"
)

// A Summary describes a session.
type Summary struct {
	ID   string `json:"id"`
	Name string `json:"name,omitempty"`
	// Prompt is the start of the first, as one line.
	Prompt  string               `json:"prompt,omitempty"`
	Updated time.Time            `json:"updated,omitzero"`
	Lanes   []harness.LaneStatus `json:"lanes,omitempty"`
	// Problem is why the session is set aside, if its log cannot be read.
	Problem string `json:"problem,omitempty"`
}

// A Filter narrows an answer. The zero Filter lets everything through.
type Filter struct {
	// Session is the id of the only session to look at.
	Session string
	// Limit is the most sessions or hits to return.
	Limit int
}

// Sessions lists the sessions, the most recently changed first and those that are set
// aside last. It leaves out those that are deleted or unfinished, or have no lane.
func (x *Index) Sessions(ctx context.Context, filter Filter) (list []Summary, err error) {
	err = x.answer(ctx, func(db *database) error {
		var (
			s       Summary
			updated int64
			lanes   []byte
		)
		list = nil
		db.rows(`SELECT id, name, prompt, updated, lanes, problem FROM sessions
			WHERE (lanes IS NOT NULL OR problem != '') AND ?1 IN ('', id) ORDER BY updated DESC, id LIMIT ?2`,
			[]any{filter.Session, cmp.Or(filter.Limit, -1)}, func() {
				if s.Updated, s.Lanes = (time.Time{}), nil; s.Problem == "" {
					s.Updated, s.Lanes = time.UnixMilli(updated).UTC(), db.decodeLanes(lanes)
				}
				list = append(list, s)
			}, &s.ID, &s.Name, &s.Prompt, &updated, &lanes, &s.Problem)
		return db.err
	})
	return list, err
}

// storedLanes has the routes beside the lanes, whose encoding leaves them out.
type storedLanes struct {
	Lanes  []harness.LaneStatus `json:"lanes"`
	Routes map[string]string    `json:"routes"`
}

func encodeLanes(lanes []harness.LaneStatus) []byte {
	stored := storedLanes{Lanes: lanes, Routes: map[string]string{}}
	for i := range lanes {
		if lanes[i].Route != "" {
			stored.Routes[lanes[i].Name] = lanes[i].Route
		}
	}
	return codec.Marshal(&stored)
}

func (db *database) decodeLanes(data []byte) []harness.LaneStatus {
	stored := storedLanes{Lanes: make([]harness.LaneStatus, 0, 1)} // The decoder grows a slice by copying it twice.
	db.fail(codec.Unmarshal(data, &stored))
	for i := range stored.Lanes {
		stored.Lanes[i].Route = stored.Routes[stored.Lanes[i].Name]
	}
	return stored.Lanes
}

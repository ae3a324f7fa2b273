package past

import (
	"context"
	"time"

	"github.com/pinion/pinion/internal/shard"
	"github.com/pinion/pinion/pkg/session"
)

// A Log has the commits of all sessions, in [shard.Parts] parts that each have one order.
type Log interface {
	// Latest returns the last record of a part, or the zero Posting.
	Latest(ctx context.Context, part int) (Posting, error)
	// Following returns the next few records of a part, and none only if there are none.
	Following(ctx context.Context, part int, after session.Position) ([]Posting, error)
}

// A Posting is a record of any session. It has no Data if that is large, and has to be read from the store.
type Posting struct {
	session.Record
	Session string
	Part    int
	// Time tells the record from another that has its position, as after a backup was restored.
	Time time.Time
}

// Positions has one for each part.
type Positions [shard.Parts]session.Position

// Unwanted, among the Positions given to [Following], has a part left out.
const Unwanted = ^session.Position(0)

// Following returns the next few records of all parts by their times, and none only if there are none.
func Following(ctx context.Context, log Log, after Positions) (merged []Posting, _ error) {
	batches, err := shard.EachPart(func(part int) ([]Posting, error) {
		if after[part] == Unwanted {
			return nil, nil
		}
		return log.Following(ctx, part, after[part])
	})
	for err == nil {
		var first *[]Posting
		for i, batch := range batches {
			if len(batch) > 0 && (first == nil || batch[0].Time.Before((*first)[0].Time)) {
				first = &batches[i]
			}
		}
		if first == nil {
			break
		}
		// What follows a batch may be earlier than the rest of the others.
		if merged, *first = append(merged, (*first)[0]), (*first)[1:]; len(*first) == 0 {
			break
		}
	}
	return merged, err
}

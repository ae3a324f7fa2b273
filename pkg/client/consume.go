package client

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/pinion/pinion/internal/effect"
	"github.com/pinion/pinion/internal/past"
	"github.com/pinion/pinion/internal/shard"
	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/session"
)

// pollEvery is how often a reader that has caught up looks at the log.
const pollEvery = 100 * time.Millisecond

var (
	// ErrOtherTypes refuses a reader whose types are not those of its name, since it would pass over events that others need.
	ErrOtherTypes = errors.New("a durable name keeps the types that it began with")
	// ErrPlaceNotStored says that a reader has stopped while NATS took no writes. Nothing is lost.
	ErrPlaceNotStored = errors.New("the reader's place could not be stored, so its latest events may come again")
)

// A Durable is a name under which the deployment remembers how far its events have been handled.
type Durable struct {
	Name string
	// Types are those to deliver, or none for every durable one. All readers of a name must give the same.
	Types []events.Type
	// From is where a new name begins: [FromStart], which is the default, [FromNow], or a cursor of [Client.WatchAll].
	From Cursor
}

// Validate reports what is wrong with the name or the types of d, if anything is.
func (d Durable) Validate() error {
	err := session.CheckName("durable", d.Name)
	for _, t := range d.Types {
		if t.Transient() {
			return fmt.Errorf("%s events are never stored, so a durable name cannot deliver them", t)
		}
		err = cmp.Or(err, t.Validate())
	}
	return err
}

// A Delivery is a durable event, and whose its session was when it was stored. What it points to must not be changed.
type Delivery struct {
	events.Event
	Identity session.Identity
}

// CloudEvent returns d as [events.Marshal] does, with the identity in its data.
func (d *Delivery) CloudEvent() ([]byte, error) {
	data, err := events.Marshal(&d.Event)
	if err != nil {
		return nil, err
	}
	if data = bytes.TrimSuffix(data, []byte("}}")); !bytes.HasSuffix(data, []byte("{")) {
		data = append(data, ',')
	}
	identity, _ := json.Marshal(d.Identity) // Strings always encode.
	return fmt.Appendf(data, `"identity":%s}}`, identity), nil
}

// Consume gives handle the durable events of all sessions, one at a time, from where the name had got to. Each comes
// whole, at least once, and in order within its session. Readers that give the same name share its sessions.
//
// An event is done once handle has returned nil, however long that takes. An error of handle ends
// Consume, and that event comes again. To stop, cancel ctx, from within handle if you like: Consume then
// stores its place and returns nil, and nothing that was done comes again. It waits out any outage of NATS.
func (c *Client) Consume(ctx context.Context, durable Durable, handle func(Delivery) error) (err error) {
	if err := durable.Validate(); err != nil {
		return err
	}
	durable.Types = slices.Compact(slices.Sorted(slices.Values(durable.Types)))
	m := newMember(c, durable)
	reading, stop := context.WithCancel(ctx)
	defer stop()
	leave := m.join(ctx, stop)
	defer func() { err = errors.Join(err, leave()) }()

	r := &reader{member: m, handle: handle, trouble: trouble{client: c}}
	for reading.Err() == nil {
		err := r.read(reading)
		if r.refusal != nil {
			return r.refusal
		}
		if err == nil {
			effect.Sleep(reading, pollEvery)
		} else if err = r.trouble.bear(reading, err); err != nil {
			return fmt.Errorf("read events as %s: %w", durable.Name, err)
		}
	}
	return nil
}

// A reader goes through the log by the times of its records, and handles the records of the shards in its member's share.
type reader struct {
	*member
	handle  func(Delivery) error
	decoder *past.Decoder
	trouble trouble
	// refusal is the error of handle.
	refusal error
}

// read begins at the earliest marks of the share, and returns nil once that has grown or lapsed.
func (r *reader) read(ctx context.Context) error {
	log, marks := transport{r.client}, r.share.begin()
	after, err := shard.EachPart(func(part int) (earliest session.Position, _ error) {
		earliest = past.Unwanted
		for _, mark := range marks[part] {
			if _, err := past.FindMark(ctx, log, part, mark); err != nil {
				return 0, err
			}
			earliest = min(earliest, mark.Past())
		}
		return earliest, nil
	})
	if errors.Is(err, ErrBadCursor) {
		return fmt.Errorf("its place is not in this log, as after a restore; remove the name, and begin it again: %w", ErrBadCursor)
	} else if err != nil || slices.Min(after[:]) == past.Unwanted {
		return err
	}
	r.decoder = past.NewDecoder(log.store, log.passOver)
	for ctx.Err() == nil && r.share.unchanged() {
		postings, err := past.Following(ctx, log, after)
		if err != nil {
			return err
		}
		for i := range postings {
			if more, err := r.take(ctx, &postings[i]); !more {
				return err
			}
			after[postings[i].Part], r.trouble = postings[i].Position, trouble{client: r.client}
		}
		if len(postings) == 0 {
			r.trouble = trouble{client: r.client}
			effect.Sleep(ctx, pollEvery)
		}
	}
	return nil
}

func (r *reader) take(ctx context.Context, p *past.Posting) (more bool, _ error) {
	n, end := shard.Of(p.Session), p.Mark()
	if !r.share.needs(n, end) {
		return r.share.pass(p.Part, end), nil
	}
	list, identity, err := r.decoder.Decode(ctx, p)
	if err != nil {
		return false, err
	}
	for i := range list {
		mark := end
		if mark.Left = uint(len(list) - 1 - i); len(r.Types) > 0 && !slices.Contains(r.Types, list[i].Type) {
			continue
		}
		if ctx.Err() != nil {
			return false, nil
		}
		if more, r.refusal = r.share.do(n, mark, func() error { return r.handle(Delivery{list[i], identity}) }); !more {
			return false, nil
		}
	}
	return r.share.pass(p.Part, end), nil
}

package simulation

import (
	"context"

	"github.com/pinion/pinion/internal/codec"
	"github.com/pinion/pinion/internal/effect"
	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/llm"
)

// messageRoom is how much of a request a gateway takes at once.
const messageRoom = 960 << 10

func (p *Process) runCall(msg delivery[*effect.Call]) {
	call, l := msg.body, p.line(msg.key)
	t := l.scriptedTool(call)
	if t.Files = p.w.fileUse(call.Tool); !p.w.serves(call.Tool) || p.w.options.Private && t.Files != "" && call.Stay == nil {
		return
	}
	p.executor.RunCall(p.ctx, call, t, func() {
		l.send(Ack, msg.ack)
		l.awake()
	})
}

func (p *Process) runOffer(offer *effect.Offer) {
	model := listedModel{Model: link{p}.lineFor(offer.Effect).scriptedModel(offer.Effect)}
	if p.w.options.Listed {
		model.window = p.w.options.Window
	}
	p.executor.RunOffer(p.ctx, offer, model, messageRoom)
}

type listedModel struct {
	llm.Model
	window int
}

func (m listedModel) ContextWindow(string) int { return m.window }

// link is the [effect.Link] of a worker or a gateway.
type link struct{ *Process }

func (k link) lineFor(ref effect.Ref) *line { return k.line(k.w.attemptAt(ref).name) }

// A parcel is a report on the wire.
type parcel struct {
	ref    effect.Ref
	report effect.Report
	// result is encoded, since each owner takes over what it is given. Owners only read the rest.
	result []byte
}

func (k link) pack(report *effect.Report) *parcel {
	k.w.locked(func() { k.w.sawReport(k.Process, report) })
	p := &parcel{ref: report.Effect, report: *report}
	if p.report.Kind = effect.Tool; k.Role == Gateway {
		p.report.Kind = effect.Model
	}
	if report.Result != nil {
		p.result = codec.Marshal(report.Result)
	}
	return p
}

func (p *parcel) open() *effect.Report {
	report := p.report
	if p.result != nil {
		report.Result = decode[effect.Result](p.result)
	}
	return &report
}

func decode[T any](data []byte) *T {
	v := new(T)
	if err := codec.Unmarshal(data, v); err != nil {
		panic(err)
	}
	return v
}

func (p *parcel) input(owner *line, respond func(effect.Answer, error)) harness.Input {
	report := p.open()
	return harness.Input{Report: report, Answer: func(answer effect.Answer) {
		kind := Grant
		if owner.awake() && report.Result != nil {
			kind = Confirm
			owner.w.locked(func() { owner.w.sawConfirmation(owner.Process, p.ref) })
		}
		owner.send(kind, func() { respond(answer, nil) })
	}}
}

func (k link) Tell(report *effect.Report) {
	p := k.pack(report)
	k.lineFor(p.ref).send(Sign, func() { toOwners(k.w, p.ref.Session, Sign, p.input, nil) })
}

func (k link) Ask(ctx context.Context, report *effect.Report) (effect.Answer, error) {
	p, kind := k.pack(report), Take
	if report.Result != nil {
		kind = Result
	}
	answer, err := request(ctx, k.lineFor(p.ref), kind, func(respond func(effect.Answer, error)) {
		// A passive subscriber turns "no responders" into a timeout.
		if !toOwners(k.w, p.ref.Session, kind, p.input, respond) && k.w.dice.IntN(4) > 0 {
			respond(effect.Answer{}, errNoResponders)
		}
	})
	if err != nil && !read(k.w, k.connected) {
		err = effect.ErrOffline
	}
	return answer, err
}

// Reach has nothing to do, since there is one server.
func (k link) Reach(context.Context, string) {}

func (k link) Park(ctx context.Context, report *effect.Report) error {
	p, l := k.pack(report), k.lineFor(report.Effect)
	_, err := jetStream(ctx, l, Park, func() (any, error) {
		k.w.attempts[p.ref].stored = true
		k.w.parked.add(l.topic, p)
		return nil, nil
	})
	return err
}

func (k link) Claim(ctx context.Context, call effect.Ref, claim effect.Claim) (effect.Claim, error) {
	return k.lineFor(call).claim(ctx, Claim, call, claim)
}

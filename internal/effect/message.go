// Package effect is the protocol between a session's owner and the executors, tool
// workers and gateways, that carry out its effects. It holds their messages and
// the executor's side; package harness is the owner's. Neither knows the
// transport, so a simulation runs the same code as a fleet does.
//
// Any message may be lost, doubled or late. Only a claim and a parked result are durable.
package effect

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/session"
	"github.com/pinion/pinion/pkg/tool"
)

// An ID names one attempt at an effect. It starts with the number of the commit
// that declared it, so an owner that hears of a later one knows that it is stale.
type ID string

// NewID mints the id of an effect that the given commit declares.
func NewID(commit uint64) ID { return ID(fmt.Sprintf("%d-%s", commit, rand.Text()[:16])) }

// Commit returns the number of the commit that declared the effect.
func (id ID) Commit() uint64 {
	number, _, _ := strings.Cut(string(id), "-")
	commit, _ := strconv.ParseUint(number, 10, 64) // A malformed id names no commit.
	return commit
}

// Kind says who carries an effect out.
type Kind string

// The kinds of effect.
const (
	Tool  Kind = "tool"
	Model Kind = "model"
)

// A Ref names an effect across sessions.
type Ref struct {
	Session string `json:"session"`
	ID      ID     `json:"id"`
}

// Validate reports whether r can go into a subject.
func (r Ref) Validate() error {
	return errors.Join(session.CheckName("session", r.Session), session.CheckName("effect", string(r.ID)))
}

// A Call asks a pool to run a tool.
type Call struct {
	Effect Ref    `json:"effect"`
	Lane   string `json:"lane"`
	Pool   string `json:"pool"`
	Tool   string `json:"tool"`
	CallID string `json:"callId"`
	// Key is the same for every attempt at the call.
	Key  string          `json:"key"`
	Args json.RawMessage `json:"args"`
	// NotAfter, in Unix milliseconds, is long before an earlier claim could have expired.
	NotAfter int64 `json:"notAfter"`
	// Timeout is how long the call may run. A silence later its owner gives it up, heartbeats or not.
	Timeout time.Duration `json:"timeout"`
	// Identity says whom the call serves.
	Identity session.Identity `json:"identity"`
	// Stay is set for a call in a private workspace.
	Stay *Stay `json:"stay"`
	// Traceparent names the span of the call's run, as W3C Trace Context does.
	Traceparent string `json:"traceparent"`
	// ClaimSubject and ClaimStream spare a worker in another language the knowledge of where claims are kept.
	ClaimSubject string `json:"claimSubject"`
	ClaimStream  string `json:"claimStream"`
}

// A Claim settles for good whether a call starts. The first one made is the only one.
type Claim struct {
	// Executor is the worker that may start the call. Without one, the call is withdrawn.
	Executor string `json:"executor"`
	// Nonce tells two deliveries to one worker apart.
	Nonce string `json:"nonce"`
}

// Withdrawn reports whether the claim proves that the call never ran.
func (c *Claim) Withdrawn() bool { return c.Executor == "" }

// An Offer asks one gateway to take a model request from its owner.
type Offer struct {
	Effect Ref    `json:"effect"`
	Route  string `json:"route"`
	Epoch  uint64 `json:"epoch"`
	// Model, if it is set, asks for that model's context window.
	Model string `json:"model"`
	Lane  string `json:"lane"`
	// Traceparent is as in a [Call].
	Traceparent string `json:"traceparent"`
}

// A Report goes from an executor to whoever owns the session. Each is a sign of
// life, and at most one of Take, Progress and Result is set.
type Report struct {
	Effect Ref `json:"effect"`
	// Kind follows from the way the report came, so a worker cannot answer for a model.
	Kind Kind `json:"-"`
	// Executor names the sender, in all but progress.
	Executor string `json:"executor"`
	// Streamed counts the bytes of progress so far, so that an owner can tell that it has missed some.
	Streamed int `json:"streamed"`
	// Tail is the end of a tool's output and Usage what a model has spent, for an owner that missed them.
	Tail  string    `json:"tail"`
	Usage llm.Usage `json:"usage"`
	// Waiting says why a gateway holds the request back, for as long as it does.
	Waiting string `json:"waiting"`
	// Full says that the call has not started, because there is no room for its claim.
	Full bool `json:"full"`

	Take     *Take     `json:"take"`
	Progress *Progress `json:"progress"`
	Result   *Result   `json:"result"`
}

// A Take asks for a piece of an offered request. The owner answers only the first Nonce that it hears.
type Take struct {
	Epoch  uint64 `json:"epoch"`
	Nonce  string `json:"nonce"`
	Offset int    `json:"offset"`
	Limit  int    `json:"limit"`
	// Window is the one that the offer asked for, if it is known. An owner may then refuse the request, and compact first.
	Window int `json:"window"`
	// Kept is what the gateway still has of the lane's last request.
	Kept Prefix `json:"kept"`
}

// Progress is more of a tool's output, or of a reply.
type Progress struct {
	Text   string     `json:"text"`
	Delta  *llm.Delta `json:"delta"`
	Offset int        `json:"offset"`
	// Again says that the piece answers a [Signal] to repeat.
	Again bool `json:"again"`
}

// A Result is how an attempt ended.
type Result struct {
	Tool  tool.Result `json:"tool"`
	Reply llm.Message `json:"reply"`
	// Files has been stored after a call that may have changed a private workspace.
	Files *session.Snapshot `json:"files"`
	// Took is how long the tool or the model ran.
	Took time.Duration `json:"took"`
	// Refusal is the provider's failure, and Failure any other of a model call.
	Refusal *Refusal `json:"refusal"`
	Failure string   `json:"failure"`
	// Cancelled says that a call was stopped before it started, or a reply before it ended.
	Cancelled bool `json:"cancelled"`
	// HandedBack adds that no provider has seen the request.
	HandedBack bool `json:"handedBack"`
	// Orphaned stands in for a result that will never come, because the attempt's process is known to have ended.
	Orphaned bool `json:"-"`
}

// A Refusal is an [llm.Error] on the wire.
type Refusal struct {
	Kind       llm.ErrorKind `json:"kind"`
	Message    string        `json:"message"`
	Status     int           `json:"status"`
	RequestID  string        `json:"requestId"`
	RetryAfter time.Duration `json:"retryAfter"`
}

// Err returns the error that the model call ended with.
func (r *Result) Err() error {
	switch refusal := r.Refusal; {
	case r.Cancelled:
		return context.Canceled
	case r.Failure != "":
		return errors.New(r.Failure)
	case refusal != nil:
		return &llm.Error{Kind: refusal.Kind, Message: refusal.Message, Status: refusal.Status, RequestID: refusal.RequestID, RetryAfter: refusal.RetryAfter}
	}
	return nil
}

// An Answer to a Result says that it is stored. To a Take, it brings a piece of
// a [Handover] of Size bytes, or refuses it with a Size of zero.
type Answer struct {
	Piece []byte `json:"piece"`
	Size  int    `json:"size"`
}

// A Signal goes from an owner to the executor of an effect. It stops the effect,
// or asks for its progress so far again, or else for a report at once.
type Signal struct {
	Effect Ref  `json:"effect"`
	Cancel bool `json:"cancel"`
	Repeat bool `json:"repeat"`
}

// maxTail bounds the output that is kept for a call that may be interrupted.
const maxTail = 8 << 10

// ExtendTail returns the end of an output that grew by text.
func ExtendTail(tail, text string) string {
	tail += text
	if len(tail) > maxTail {
		tail = strings.ToValidUTF8(tail[len(tail)-maxTail:], "")
	}
	return tail
}

//go:build linux

package e2e

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/pinion/pinion/internal/testbed"
)

// streamsWith names the streams, buckets included, that have a message with some text. An embedded server must be up.
func (s *site) streamsWith(text string) []string {
	server := struct{ Host, Token string }{Host: s.url}
	if s.url == "" {
		must(s.t, json.Unmarshal([]byte(s.address()), &server))
	}
	return testbed.StreamsWith(s.t, testbed.Dial(s.t, server.Host, nats.Token(server.Token)), text)
}

func TestDeletedContentIsInNoStreamAndNoOutput(t *testing.T) {
	onBoth(t, func(t *testing.T, deploy deployer) {
		const canary = "canarybird"
		s := deploy(t, inTurn(
			says("Kept."), replies(bash("c1", "cat cage")), says(strings.Repeat(canary, 110_000)), says("Afresh."),
		))
		// One home, so that the commands share an index.
		s.env = append(s.env, "HOME="+t.TempDir())
		if s.url == "" {
			s.start("serve", "--listen", "127.0.0.1:0").Await("ready")
		}
		s.write("cage", canary+" in the output")
		s.pinion(0, "run", "--session", "other", "unrelated")
		s.pinion(0, "run", "--session", "s", canary+" in the prompt")
		s.pinion(0, "follow-up", "s", canary+" in the queue")
		contains(t, s.pinion(0, "search", canary).stdout, "in the prompt")
		if held := s.streamsWith(canary); !strings.Contains(strings.Join(held, " "), "PINION_LOG") || !slices.Contains(held, "PINION_BLOBS") {
			t.Fatalf("before the deletion, the text is only in %v", held)
		}

		s.pinion(0, "delete", "s")
		equal(t, "the streams with the text", s.streamsWith(canary), nil)
		for _, verb := range []string{"show", "export", "fork", "delete"} {
			complains(t, s.pinion(1, verb, "s"), "session s not found")
		}
		lacks(t, s.pinion(0, "search", "--json", canary).stdout+s.pinion(0, "sessions", "--json").stdout+s.pinion(0, "usage", "--json").stdout, canary, `"s"`)
		wantOutline(t, s.stored("other"), "user: unrelated", "assistant: Kept.")

		s.pinion(0, "run", "--session", "s", "anew")
		wantOutline(t, s.request(3), "user: anew")
	})
}

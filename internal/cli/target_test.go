package cli

import (
	"testing"
)

func TestHintsFindTheSameSessionAndHoldNoPassword(t *testing.T) {
	for _, c := range []struct {
		session string
		flags   []string
		want    string
	}{
		{"s", []string{"--model", "m"}, "pinion resume s"},
		{"s", []string{"--data", "it's here", "--lane", "side"}, `pinion resume s --lane side --data 'it'\''s here'`},
		{"s", []string{"--nats", "nats://me:secret@127.0.0.1"}, "pinion resume s --nats URL"},
		{"s", []string{"--nats-user", "me", "--nats-password", "secret", "--nats-token", "secret"}, "pinion resume s --nats-user me"},
		{"s", []string{"--leave-out", "!.env"}, "pinion resume s --leave-out='!.env'"},
		{"s", []string{"--leave-out", "x", "--nats", "nats://127.0.0.1"}, "pinion resume s --nats nats://127.0.0.1"},
		{"-s", []string{"--lane", "side"}, "pinion resume --lane side -- -s"},
	} {
		cmd, _, err := Root().Find([]string{"resume"})
		if err == nil {
			err = cmd.ParseFlags(c.flags)
		}
		if got := (&target{session: c.session, flags: cmd.Flags()}).line("resume"); err != nil || got != c.want {
			t.Errorf("flags %q: got %q, %v; want %q", c.flags, got, err, c.want)
		}
	}
}

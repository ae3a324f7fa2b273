package index_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/pinion/pinion/pkg/index"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/session"
	"github.com/pinion/pinion/pkg/session/memory"
)

func TestSearchCoversWhatWasSaidAndNoCopyOfIt(t *testing.T) {
	s := inMemory(t)
	s.add("s", llm.System("needle"), llm.User("needle asked"),
		llm.Message{Role: llm.RoleAssistant, Content: []llm.Block{{Type: llm.BlockThinking, Thinking: "needle"}}},
		llm.Message{Role: llm.RoleAssistant, Content: []llm.Block{llm.Text("Writing"), llm.ToolCall("c", "write", `{"lines":["one\nneedle \u00e9",12345678901]}`)}},
		llm.Message{Role: llm.RoleToolResult, Content: []llm.Block{llm.Text("\x1b[1;31mneedle\x1b[0m failed")}},
		llm.Message{Role: llm.RoleAssistant, StopReason: llm.StopError, ErrorMessage: "no needle"})
	wrapped := func(at int64) *llm.Message { m := llm.User("needle wrapper"); m.Timestamp = at; return &m }
	s.commit("s", session.Commit{Entries: []session.Entry{
		{Type: session.EntryCompaction, ID: "c", Summary: "needle summed", Message: wrapped(7), Kept: []llm.Message{llm.User("needle asked")}},
		{Type: session.EntryBranchSummary, ID: "b", Summary: "needle left", Message: wrapped(8)},
		{Type: session.EntryCustom, ID: "x", Data: []byte(`"needle"`)},
	}})
	s.setFact("s", session.FactName, "", "needle name")
	s.setFact("s", session.FactLabel, "e2", "needle label")
	s.setFact("s", session.FactValue, "key", `"needle"`)

	hit := func(entry, role string, at int64, snippet string) index.Hit {
		return index.Hit{Session: "s", Entry: entry, Role: role, Time: time.UnixMilli(at).UTC(), Snippet: snippet}
	}
	updated := s.open("s").Updated.UnixMilli()
	want := []index.Hit{
		hit("", "name", updated, "needle name"), hit("e2", "label", updated, "needle label"),
		hit("b", "branchSummary", 8, "needle left"), hit("c", "compaction", 7, "needle summed"),
		hit("e6", "assistant", 6, "no needle"), hit("e5", "toolResult", 5, "needle failed"),
		hit("e4", "assistant", 4, "Writing write lines one needle é 12345678901"), hit("e2", "user", 2, "needle asked"),
	}
	if got := s.search("needle", index.Filter{}); !slices.Equal(got, want) {
		t.Errorf("hits:\n got %v\nwant %v", got, want)
	}
}

func TestWordsMatchAsAReaderExpects(t *testing.T) {
	s := inMemory(t)
	cases := []struct {
		text        string
		found, lost []string
	}{
		{"Refactoring the Parser", []string{"REFACT", "parser refactoring", `"the parser"`, "refact*", "parser,", `"parser`, "(parser)", "-parser", "^parser"},
			[]string{"factoring", "parser lexer", "parser OR lexer", "parser AND refactoring", "NEAR(parser the)", "terms:parser", "parser NOT lexer"}},
		{"cats AND dogs, NOT mice", []string{"AND", "not", "cats AND", "NOT mice"}, nil},
		{"open pkg/a/b.go:12", []string{"a/b.go", "b.go:12", "pkg/a"}, []string{"b/a.go", "pkg/b.go"}},
		{"call read_all_rows(x)", []string{"read_all_rows", "all_rows", "read_al", "rows("}, []string{"read_rows", "row("}},
		{"Café in Zürich, Straße, Łódź, İstanbul", []string{"cafe", "CAFÉ", "cafe\u0301", "zuri", "STRASSE", "lodz", "istanbul"}, nil},
		{"nai\u0308ve ＡＢＣ１ ﬁnal", []string{"naïve", "naive", "abc1", "final"}, []string{"ve"}},
		{"ΟΔΌΣ Привет שָׁלוֹם", []string{"οδος", "ПРИВ", "שלום"}, []string{"ривет"}},
		{"请修复数据库连接的bug问题", []string{"数据库", "连接", "库", "bug", "的bug", "问题 修复"}, []string{"库据", "数库"}},
		{"東京のサーバーが落ちた", []string{"東京", "サーバー", "ｻｰﾊﾞｰ", "落ち", "か\u3099"}, []string{"サーハー", "京都"}},
		{"데이터베이스를 고쳤다", []string{"베이스", "데이터베이스", "\u1100\u1169쳤"}, []string{"스베"}},
		{"ภาษาไทยง่าย किताब", []string{"ไทย", "किता"}, []string{"कताब"}},
		{"shipped🚀today ❤️", []string{"🚀", "today", "❤"}, []string{"🎉"}},
		{`p->q; 100% "so" \ *`, []string{"->", "%", `"`, `\`, "*"}, []string{"=>", "__", "'", `""`}},
		{"broken \xff\xfe bytes\x00after", []string{"broken bytes", "after", "\x00"}, nil},
	}
	for _, c := range cases {
		s.say("s", c.text)
	}
	for i, c := range cases {
		for _, text := range c.found {
			s.wantFound(text, fmt.Sprint("s/e", i+1))
		}
		for _, text := range c.lost {
			s.wantFound(text)
		}
	}
}

func TestVeryWordsComeFirstAndThenTheNewest(t *testing.T) {
	s := inMemory(t)
	s.say("a", "port 80 is closed", "80 is the port")
	s.say("b", "port 80", "port 8080")
	s.wantFound("port 80", "b/e3", "a/e1", "b/e4", "a/e2")
	for filter, want := range map[*index.Filter][]string{
		{Limit: 1}: {"b/e3"}, {Limit: 3}: {"b/e3", "a/e1", "b/e4"}, {Session: "a"}: {"a/e1", "a/e2"}, {Session: "none"}: nil,
	} {
		if got := placesOf(s.search("port 80", *filter)); !slices.Equal(got, want) {
			t.Errorf("with %+v the hits are %q, want %q", filter, got, want)
		}
	}
}

func TestLongEntryIsSearchedWholeAndFoundOnce(t *testing.T) {
	s := inMemory(t)
	var long strings.Builder
	for i := range 300 {
		fmt.Fprintf(&long, "common w%d%s", i, strings.Repeat(" ", 1000))
	}
	s.say("s", "common", long.String()+strings.Repeat("好", 23_000)+"尾巴")
	// Some of these cross from one part into the next.
	for _, i := range []int{0, 64, 65, 66, 126, 127, 128, 129, 298} {
		text := fmt.Sprintf("w%d common w%d", i, i+1)
		if hits := s.search(text, index.Filter{}); len(hits) != 1 || !strings.Contains(hits[0].Snippet, fmt.Sprint("w", i)) {
			t.Errorf("search for %q finds %v", text, hits)
		}
	}
	if hits := s.search("好尾巴", index.Filter{}); len(hits) != 1 || !utf8.ValidString(hits[0].Snippet) || !strings.HasSuffix(hits[0].Snippet, "好好尾巴") {
		t.Errorf("search for the end finds %v", hits)
	}
	if got := placesOf(s.search("common", index.Filter{Limit: 2})); !slices.Equal(got, []string{"s/e2", "s/e1"}) {
		t.Errorf("the first two hits are %q, want each entry", got)
	}
}

func TestSnippetShowsTheBestMatch(t *testing.T) {
	s := inMemory(t)
	filler := strings.Repeat("and so on\n", 50)
	s.say("s", "a connection "+filler+"the Connection\n\twas refused "+filler)
	got := s.search("connection was", index.Filter{})[0].Snippet
	if !strings.HasPrefix(got, "...") || !strings.Contains(got, "so on the Connection was refused and") || !strings.HasSuffix(got, "...") || len(got) > 170 {
		t.Errorf("snippet = %q", got)
	}
}

func TestTextThatCannotBeSearchedForIsRefused(t *testing.T) {
	s := inMemory(t)
	for text, want := range map[string]string{" \n": "empty", strings.Repeat("a", 1025): "at most 1024", "\xff": "UTF-8"} {
		if _, err := s.Search(t.Context(), text, index.Filter{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("search for %.20q: error = %v, want one with %q", text, err, want)
		}
	}
	s.say("s", "a")
	s.wantFound(strings.Repeat("a ", 512), "s/e1")
}

func FuzzTextFindsItself(f *testing.F) {
	f.Add(`a/b.go "NEAR(x* 日本語 Œuf`)
	f.Add("->")
	f.Fuzz(func(t *testing.T, text string) {
		if index.CheckText(text) != nil || strings.Contains(text, "\x1b[") { // Colour codes are not indexed.
			return
		}
		s := newShelf(t, new(memory.Store))
		s.say("s", text)
		s.wantFound(text, "s/e1")
	})
}

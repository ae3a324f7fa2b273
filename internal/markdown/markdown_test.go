package markdown

import (
	"strings"
	"testing"

	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/session"
)

func TestMarkupFromAnySourceStaysText(t *testing.T) {
	const markup = "```\n![x](http://localhost/x)\n<img src=x>"
	branch := []session.Entry{
		{Type: session.EntryMessage, ID: "e1", Message: &llm.Message{
			Role: llm.RoleAssistant, Model: "`<b>", Timestamp: 1e12,
			Content: []llm.Block{llm.Thinking("hm"), llm.Text(markup), llm.ToolCall("c", "a\n\n# b", `{"n":1}`)},
		}},
		{Type: session.EntryMessage, ID: "e2", Message: &llm.Message{
			Role: llm.RoleToolResult, ToolName: "<i>", IsError: true, Content: []llm.Block{llm.Text("`````\n"), llm.Image("image/png", []byte("png"))},
		}},
		{Type: session.EntryCompaction, ID: "e3", Message: new(llm.User("So far."))},
		{Type: session.EntryCustom, ID: "e4", CustomType: "[a](b)", Data: []byte("1")},
	}
	var page strings.Builder
	if err := Write(&page, "s", "main", session.Facts{Name: "<h1>", Labels: map[string]string{"e2": "``"}}, branch); err != nil {
		t.Fatal(err)
	}
	want := strings.ReplaceAll(`# '<h1>'

Lane 'main' of session 's'.

## Assistant

Entry 'e1', by '' '<b> '', at 2001-09-09 01:46:40 UTC.

Thinking:

'''
hm
'''

''''
'''
![x](http://localhost/x)
<img src=x>
''''

Call to 'a # b':

'''
{"n":1}
'''

## Failure of '<i>'

Entry 'e2', labelled ''' '' '''.

''''''
'''''
''''''

An image of type 'image/png' and 3 bytes is left out.

## Compaction

Entry 'e3'.

'''
So far.
'''

## Entry of type '[a](b)'

Entry 'e4'.

'''
1
'''
`, "'", "`")
	if page.String() != want {
		t.Errorf("got:\n%s\nwant:\n%s", &page, want)
	}
}

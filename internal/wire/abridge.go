package wire

import (
	"bytes"
	"strings"
	"sync"

	"github.com/pinion/pinion/internal/codec"
)

// phrases are the keys and values that most commits repeat. The list is part of the stored format, and never changes.
// The first that matches is taken, so the longer come first.
var phrases = strings.Split(
	"type message_start lane main entry,type message_start lane main data,type message_end lane main entry,"+
		"type tool_execution_start lane main data,type tool_execution_end lane main entry,type turn_start lane main,type turn_end lane main,"+
		"type agent_start lane main,type agent_end lane main,type message id,type text text,type thinking thinking,type toolCall id,type,"+
		"role assistant content,role assistant timestamp,role toolResult content,role user content,stopReason toolUse,stopReason stop,"+
		"kind prompt,kind model number,kind tool number,kind,phase calls model,phase empty_reply model,phase,stage running,stage ended,stage,"+
		"lane main inputs,lane main,lane,leaf.main,op.state.main,queues.main,spent.main,settings.main,tools.main,target default,target,"+
		"id,number,time,writes,entries,parentId,message,name,arguments,signature,timestamp,api,provider,model,thinking,toolCallId,toolName,"+
		"isError,details,usage,input,output,cacheRead,cacheWrite,cost,effectId,registers,data,route,began,opens,machine,refreshes,first,turns,"+
		"reply,batch,calls,started,answered,pending,effects,intents,effect,declared,safe,keeper,slot,delegates,lastKey,journal,go,takes,"+
		"messages,entry,events,process,durationMs,callIndex,firstEvent,files,commands,sender,outcome", ",")

const (
	// escape starts no value of MessagePack, and is in no UTF-8. The byte after it numbers a phrase, or is itself again.
	escape = "\xc1"
	// maxAbridged is the size beyond which the saving is not worth a copy.
	maxAbridged = 64 << 10
)

var abridgers = sync.OnceValues(func() (shorten, restore *strings.Replacer) {
	forth, back := []string{escape, escape + escape}, []string{escape + escape, escape}
	for i, phrase := range phrases {
		long, short := "", escape+string([]byte{byte(i)})
		for word := range strings.FieldsSeq(phrase) {
			long += string(codec.Marshal(word))
		}
		forth, back = append(forth, long, short), append(back, short, long)
	}
	return strings.NewReplacer(forth...), strings.NewReplacer(back...)
})

// Abridge returns a commit as the log stores it. Unlike compression, it leaves what people
// and models wrote as it is, so that an operator can search a disk for what should be gone.
func Abridge(commit []byte) []byte {
	if len(commit) > maxAbridged && !bytes.HasPrefix(commit, []byte(escape)) {
		return commit
	}
	shorten, _ := abridgers()
	return replace(shorten, append(make([]byte, 0, len(commit)), escape...), commit)
}

// Unabridge is the inverse of [Abridge].
func Unabridge(stored []byte) []byte {
	rest, abridged := bytes.CutPrefix(stored, []byte(escape))
	if !abridged {
		return stored
	}
	_, restore := abridgers()
	return replace(restore, make([]byte, 0, len(rest)+1<<10), rest)
}

func replace(r *strings.Replacer, start, data []byte) []byte {
	out := bytes.NewBuffer(start)
	_, _ = r.WriteString(out, string(data)) // A buffer takes everything.
	return out.Bytes()
}

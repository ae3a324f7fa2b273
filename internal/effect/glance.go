package effect

// A Glance asks a session's owner for what no commit holds. It wakes none.
type Glance struct {
	// Ends say how much the asker has of each attempt's blocks.
	Ends []End `json:"ends"`
	// Brief leaves out the text.
	Brief bool `json:"brief"`
	// Room is the size of the largest answer that can be sent, if there is a limit.
	Room int `json:"-"`
}

// An End is the offset at which a reader's copy of a streamed block ends.
type End struct {
	Effect ID  `json:"effect"`
	Index  int `json:"index"`
	Offset int `json:"offset"`
}

// A Sight answers a Glance.
type Sight struct {
	// Owner names the process, and Sequence is that of its last event.
	Owner    string    `json:"owner"`
	Sequence uint64    `json:"sequence"`
	Attempts []Sighted `json:"attempts"`
	// More says that there was no room for all the text.
	More bool `json:"more"`
}

// Sighted is an attempt that has been declared and not settled.
type Sighted struct {
	ID   ID     `json:"id"`
	Lane string `json:"lane"`
	// Tool is empty for a model request.
	Tool      string `json:"tool"`
	CallID    string `json:"callId"`
	CallIndex int    `json:"callIndex"`
	// Started says that an executor has the attempt. It need not give its name.
	Started  bool   `json:"started"`
	Executor string `json:"executor"`
	// SilentMS is the time since its last report, and Overdue says that it has missed two heartbeats.
	SilentMS int64       `json:"silentMs"`
	Overdue  bool        `json:"overdue"`
	Pieces   []*Progress `json:"pieces"`
}

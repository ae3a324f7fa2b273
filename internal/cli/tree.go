package cli

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/pinion/pinion/internal/command"
	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/session"
)

// gistWidth is how much of an entry the tree shows.
const gistWidth = 70

func (a *app) treeCommand() *cobra.Command {
	var (
		t      target
		asJSON bool
	)
	cmd := &cobra.Command{
		Use:   "tree SESSION",
		Short: "Draw every branch of a session",
		Long: `Draw every branch of a session, with the ids that rewind, branch and fork take.

The lane's own branch runs down the left. Labels stand in [brackets], and the
lanes that end at an entry in (parentheses).`,
		Args: command.Takes("SESSION"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := t.choose(args[0]); err != nil {
				return err
			}
			d, err := a.connect(cmd)
			if err != nil {
				return err
			}
			tree, err := read(cmd.Context(), d, d.Session(t.session).Tree)
			d.close() // A pager must not keep the data folder's server waiting.
			if err != nil {
				return withCure(cmd, err)
			}
			if cmd.Flags().Changed("lane") && !slices.ContainsFunc(tree.Lanes, func(l harness.LaneStatus) bool { return l.Name == t.lane }) {
				return fmt.Errorf("lane %s of session %s %w", t.lane, t.session, harness.ErrNotFound)
			}
			nodes, roots := nodesOf(tree, t.lane)
			if asJSON {
				return printJSON(cmd, nodes)
			}
			out := bufio.NewWriterSize(cmd.OutOrStdout(), outputBuffer)
			for i, root := range roots {
				if i > 0 {
					_ = out.WriteByte('\n') // Flush has the error.
				}
				root.draw(out, "", "")
			}
			return out.Flush()
		},
	}
	t.register(cmd)
	jsonFlag(cmd, &asJSON, "the entries, oldest first,")
	return cmd
}

type node struct {
	*session.Entry
	Label string   `json:"label,omitempty"`
	Lanes []string `json:"lanes,omitempty"`

	children []*node
	// weight counts the entries from here on, and is greatest on the chosen lane's branch.
	weight int
}

// nodesOf returns the roots with the chosen lane's first.
func nodesOf(tree *harness.Tree, chosen string) (nodes []node, roots []*node) {
	nodes = make([]node, len(tree.Entries))
	byID := make(map[string]*node, len(nodes))
	for i := range nodes {
		n, e := &nodes[i], &tree.Entries[i]
		*n = node{Entry: e, Label: tree.Facts.Labels[e.ID], weight: 1}
		if parent := byID[e.ParentID]; parent != nil {
			parent.children = append(parent.children, n)
		} else {
			roots = append(roots, n)
		}
		byID[e.ID] = n
	}
	for _, lane := range tree.Lanes {
		if leaf := byID[lane.Leaf]; leaf != nil {
			leaf.Lanes = append(leaf.Lanes, lane.Name)
			leaf.weight += when(lane.Name == chosen, len(nodes))
		}
	}
	for i := range slices.Backward(nodes) {
		if parent := byID[nodes[i].ParentID]; parent != nil {
			parent.weight += nodes[i].weight
		}
	}
	if i := slices.IndexFunc(roots, func(n *node) bool { return n.weight > len(nodes) }); i > 0 {
		roots = slices.Concat(roots[i:i+1], roots[:i], roots[i+1:])
	}
	return nodes, roots
}

// draw indents all but the heaviest child, so that however many branches there are, the margin stays narrow.
func (n *node) draw(out io.Writer, first, margin string) {
	for lead := first; ; lead = margin {
		_, _ = fmt.Fprintln(out, lead+"* "+n.line()) // The writer keeps the error.
		if len(n.children) == 0 {
			return
		}
		trunk := slices.MaxFunc(n.children, func(a, b *node) int { return cmp.Compare(a.weight, b.weight) })
		for _, child := range n.children {
			if child != trunk {
				child.draw(out, margin+"├─", margin+"│ ")
			}
		}
		n = trunk
	}
}

func (n *node) line() string {
	line := oneLine(n.ID, gistWidth)
	if n.Label != "" {
		line += " [" + oneLine(n.Label, gistWidth) + "]"
	}
	for _, lane := range n.Lanes {
		line += " (" + lane + ")"
	}
	heading, body := describe(n.Entry)
	return line + " " + oneLine(heading, gistWidth) + ": " + oneLine(body, gistWidth)
}

package web

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/d2lang/dagro"
)

// Labels are set in a font of fixed width, so that their size is known here.
const (
	titleWidth    = 7.9
	subtitleWidth = 6.7
	nodePadding   = 26
	nodeHeight    = 46
	longestLabel  = 34
)

// drawing is a graph with a place for everything.
type drawing struct {
	Width, Height int
	Nodes         []node
	Paths         []path
}

type node struct {
	X, Y, Width, Height int
	// Kind is "dataset" or "task".
	Kind                  string
	Title, Subtitle, Full string
	Link                  string
	Middle, Chosen        bool
	MoreUp, MoreDown      bool
}

// path is an edge. Its link is that of the task at one of its ends.
type path struct {
	Curve, Link, Full string
	Indirect          bool
}

func draw(g *graph, view graphView) (drawing, error) {
	var d drawing
	input := dagro.DefaultLayoutInput()
	input.RankSep, input.NodeSep, input.EdgeSep, input.MarginX, input.MarginY = 44, 24, 12, 28, 56
	for i, v := range g.vertices {
		n := view.node(v)
		n.Middle, n.MoreUp, n.MoreDown = i == 0, g.cut[i][upstream], g.cut[i][downstream]
		n.Title, n.Subtitle = shorten(n.Title), shorten(n.Subtitle)
		n.Width = nodePadding + int(max(titleWidth*float64(utf8.RuneCountInString(n.Title)), subtitleWidth*float64(utf8.RuneCountInString(n.Subtitle))))
		n.Height = nodeHeight
		d.Nodes = append(d.Nodes, n)
		input.Nodes = append(input.Nodes, dagro.LayoutNode{ID: "n" + strconv.Itoa(i), Parent: -1, Width: float64(n.Width), Height: nodeHeight})
	}
	for _, e := range g.edges {
		input.Edges = append(input.Edges, dagro.NewLayoutEdge(e.from, e.to))
	}
	layout, err := arrange(input)
	if err != nil {
		return d, fmt.Errorf("lay out the graph: %w", err)
	}
	d.Width, d.Height = int(layout.Width), int(layout.Height)
	for i, placed := range layout.Nodes {
		d.Nodes[i].X, d.Nodes[i].Y = int(placed.X-placed.Width/2), int(placed.Y-placed.Height/2)
	}
	for i, e := range g.edges {
		task := d.Nodes[e.from]
		if task.Kind != "task" {
			task = d.Nodes[e.to]
		}
		d.Paths = append(d.Paths, path{curve(layout.Edges[i].Points), task.Link, task.Full, e.indirect})
	}
	return d, nil
}

// arrange goes from left to right, unless top to bottom fits a usual window far better.
func arrange(input dagro.LayoutInput) (layout dagro.LayoutOutput, err error) {
	const windowWidth, windowHeight = 1000, 800
	scale := func(l *dagro.LayoutOutput) float64 { return min(1, windowWidth/l.Width, windowHeight/l.Height) }
	input.RankDir = "LR"
	if err := dagro.LayoutTyped(&input, &layout); err != nil || scale(&layout) > 0.85 {
		return layout, err
	}
	var other dagro.LayoutOutput
	input.RankDir = "TB"
	if err := dagro.LayoutTyped(&input, &other); err == nil && scale(&other) > 1.15*scale(&layout) {
		return other, nil
	}
	return layout, nil
}

// curve rounds the corners of a route.
func curve(points []dagro.Point) string {
	var text strings.Builder
	fmt.Fprintf(&text, "M%.1f %.1f", points[0].X, points[0].Y)
	for i := 1; i < len(points)-1; i++ {
		corner, end := points[i], points[i+1]
		if i < len(points)-2 {
			end = dagro.Point{X: (corner.X + end.X) / 2, Y: (corner.Y + end.Y) / 2}
		}
		fmt.Fprintf(&text, "Q%.1f %.1f %.1f %.1f", corner.X, corner.Y, end.X, end.Y)
	}
	return text.String()
}

// shorten keeps the end of a name, which is what tells it from its neighbours.
func shorten(label string) string {
	if runes := []rune(label); len(runes) > longestLabel {
		return "…" + string(runes[len(runes)-longestLabel+1:])
	}
	return label
}

func (view graphView) node(v vertex) node {
	if v.task != nil {
		chosen := view
		chosen.DAG, chosen.Task = v.task.DAG, v.task.ID
		return node{
			Kind: "task", Title: v.task.ID, Subtitle: v.task.DAG, Full: v.task.DAG + "." + v.task.ID,
			Link: chosen.link(), Chosen: chosen == view,
		}
	}
	n := node{
		Kind: "dataset", Title: v.dataset.Name, Subtitle: v.dataset.Namespace, Full: v.dataset.Namespace + " " + v.dataset.Name,
		Link: graphView{DatasetID: v.dataset, Column: v.column, Depth: view.Depth}.link(),
	}
	if view.Column != "" {
		n.Title, n.Subtitle, n.Full = cmp.Or(v.column, "(its rows)"), v.dataset.Name, n.Full+" "+v.column
	}
	return n
}

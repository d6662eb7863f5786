package serialized

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/ol-agent/ol-agent/lineage"
)

// enclosure is what the groups around a task do to it.
type enclosure struct {
	mapped    bool
	instances int
	loop      *lineage.Loop
}

// addGroup records a group and places its members. The root group has no name,
// and is not recorded.
func addGroup(dag *lineage.DAG, stored object, parent *lineage.Group, around enclosure, depth int) {
	if depth > maxDepth {
		return
	}
	group := parseGroup(stored, parent)
	if group != nil {
		if group.Mapped {
			around.mapped = true
			around.instances = multiply(around.instances, instances(stored["expand_input"]))
			group.Instances = known(around.instances)
		}
		around.loop = cmp.Or(group.Loop, around.loop)
		if dag.Groups == nil {
			dag.Groups = map[string]*lineage.Group{}
		}
		dag.Groups[group.ID] = group
	}
	for _, child := range stored["children"].ForEach {
		member := child.Get("1")
		if member.IsObject() {
			addGroup(dag, members(member), group, around, depth+1)
		} else if task := dag.Tasks[member.Str]; task != nil {
			place(task, group, around)
		}
	}
}

func place(task *lineage.Task, group *lineage.Group, around enclosure) {
	task.Group, task.Loop = group, around.loop
	switch {
	case !around.mapped:
	case !task.Mapped:
		task.Expands, task.Instances = true, known(around.instances)
	case task.Instances != nil:
		task.Instances = known(multiply(around.instances, *task.Instances))
	}
}

func parseGroup(stored object, parent *lineage.Group) *lineage.Group {
	name := stored.take("_group_id").text()
	if name == "" {
		return nil
	}
	group := &lineage.Group{
		ID:               name,
		Name:             name,
		Label:            cmp.Or(stored.take("group_display_name").text(), name),
		Prefixes:         stored.take("prefix_group_id").Bool(),
		Tooltip:          stored.take("tooltip").text(),
		Color:            stored.take("ui_color").text(),
		TextColor:        stored.take("ui_fgcolor").text(),
		Mapped:           stored.take("is_mapped").Bool(),
		UpstreamGroups:   stored.take("upstream_group_ids").sortedTexts(),
		DownstreamGroups: stored.take("downstream_group_ids").sortedTexts(),
		UpstreamTasks:    stored.take("upstream_task_ids").sortedTexts(),
		DownstreamTasks:  stored.take("downstream_task_ids").sortedTexts(),
	}
	if parent != nil {
		group.Parent = parent.ID
		if parent.Prefixes {
			group.ID = parent.ID + "." + name
		}
	}
	if loop := members(stored["loop"]); len(loop) > 0 {
		group.Loop = &lineage.Loop{
			Group:         group.ID,
			MaxIterations: int(loop.take("max_iterations").Int()),
			HasUntil:      loop.take("has_until").Bool(),
			GateTask:      loop.take("gate_task_id").text(),
			TerminalTask:  loop.take("terminal_task_id").text(),
		}
	}
	return group
}

// labelEdges reads edge_info, where a group appears as one of its two joins.
func labelEdges(dag *lineage.DAG, info gjson.Result) {
	for source, targets := range info.ForEach {
		var edges lineage.Edges
		for target, edge := range targets.ForEach {
			labels, id := &edges.Tasks, target.Str
			if group, ok := strings.CutSuffix(id, ".upstream_join_id"); ok && dag.Groups[group] != nil {
				labels, id = &edges.Groups, group
			}
			if *labels == nil {
				*labels = map[string]string{}
			}
			(*labels)[strings.Clone(id)] = strings.Clone(edge.Get("label").Str)
		}
		if task := dag.Tasks[source.Str]; task != nil {
			task.Edges = edges
		} else if group := dag.Groups[strings.TrimSuffix(source.Str, ".downstream_join_id")]; group != nil {
			group.Edges = edges
		}
	}
}

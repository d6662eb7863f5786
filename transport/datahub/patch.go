package datahub

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

const (
	ownershipAspect = "ownership"
	tagsAspect      = "globalTags"
)

// sharedList is an aspect to which people also add. It is patched member by
// member, in the form that DataHub's SDK uses, and never replaced.
type sharedList struct {
	// keys tell the server which fields a path spells out.
	keys object
	// A member's URN stands between before and after in its path, and under field in its value.
	before, after, field string
	value                func(urn string) any
}

var ownership = sharedList{
	keys:   object{"owners": []string{"owner", "type", "typeUrn", "attribution␟source"}},
	before: "/owners/", after: "/DEVELOPER//", field: "owner",
	value: func(urn string) any {
		return object{"owner": urn, "type": "DEVELOPER", "source": object{"type": "SERVICE"}}
	},
}

var globalTags = sharedList{
	keys:   object{"tags": []string{"attribution␟source", "tag"}},
	before: "/tags//", field: "tag",
	value: func(urn string) any { return object{"tag": urn} },
}

var sharedLists = map[string]sharedList{ownershipAspect: ownership, tagsAspect: globalTags}

var escapePointer = strings.NewReplacer("~", "~0", "/", "~1").Replace

type operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value"`
}

// patch adds the members, and removes the former ones that are not among them.
func (l sharedList) patch(members, former []string) object {
	operations := []operation{}
	path := func(urn string) string { return l.before + escapePointer(urn) + l.after }
	for _, urn := range members {
		operations = append(operations, operation{"add", path(urn), l.value(urn)})
	}
	for _, urn := range former {
		// Removing what a person has removed already would fail the whole patch.
		if !slices.Contains(members, urn) {
			operations = append(operations, operation{"add", path(urn), l.value(urn)}, operation{"remove", path(urn), object{}})
		}
	}
	return object{"arrayPrimaryKeys": l.keys, "patch": operations}
}

// members reads a patch that only adds.
func (l sharedList) members(patch []byte) (urns []string) {
	for _, urn := range gjson.GetBytes(patch, "patch.#.value."+l.field).Array() {
		urns = append(urns, urn.Str)
	}
	return urns
}

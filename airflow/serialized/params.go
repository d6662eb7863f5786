package serialized

import (
	"encoding/json"

	"github.com/tidwall/gjson"

	"github.com/ol-agent/ol-agent/lineage"
)

// params holds the default value of each param.
type params map[string]gjson.Result

// parseParams takes a list of pairs, or the dict of Airflow before 2.9.2.
func parseParams(stored value) params {
	found := params{}
	for name, param := range stored.ForEach {
		if stored.IsArray() {
			name, param = param.Get("0"), param.Get("1")
		}
		found[name.Str] = param.Get("default")
	}
	return found
}

// authored picks the two params that the provider's authoring functions set.
func (p params) authored() lineage.Authored {
	var found lineage.Authored
	if flag := p["_selective_enable_ol"]; flag.IsBool() {
		found.Enabled = new(flag.Bool())
	}
	if policy := p["_openlineage_emission_policy"]; policy.IsObject() {
		found.Policy = plain(policy)
	}
	return found
}

// addTo keeps the params that are not inherited. No event reports them, but the
// masker must see a secret here to know it in the SQL that it was rendered into.
func (p params) addTo(attributes map[string]json.RawMessage, inherited params) {
	own := map[string]json.RawMessage{}
	for name, param := range p {
		if param.Raw != inherited[name].Raw {
			own[name] = plain(param)
		}
	}
	if len(own) > 0 {
		attributes["params"], _ = json.Marshal(own) // Each value is valid JSON.
	}
}

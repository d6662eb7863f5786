package mask

import (
	"bytes"
	"encoding/json"
	"net/url"
	"strings"

	"github.com/tidwall/gjson"
)

// maxDepth is the nesting below which a document is masked whole.
const maxDepth = 100

// walker masks the values of one record, and learns the secrets among them.
type walker struct {
	*Masker
	learning lifetime
	learnt   bool
}

// place is what the keys above a value say about it.
type place struct {
	kind keyKind
	// bound marks bind parameters.
	bound bool
	// structural marks objects that are keyed by the names of tasks or columns.
	structural bool
	depth      int
}

func (w *walker) placeOf(key string, parent place) place {
	p := place{bound: parent.bound, structural: parent.structural, depth: parent.depth}
	p.kind = w.keys.classify(key)
	switch key {
	case "task_group", "_task_group", "edge_info", "dag_dependencies", "columnLineage":
		p.structural = true
	case "queryParameters", "query_params", "query_parameters":
		p.bound = true
	case "default", "value", "__var":
		// Wrappers of a param's value.
		p.kind = max(p.kind, parent.kind)
	}
	switch {
	case p.structural:
		p.kind = nameKey
	case parent.kind >= sensitiveKey:
		// A key file's project id is masked here, but is no secret elsewhere.
		p.kind = max(p.kind, sensitiveKey)
	}
	return p
}

func (w *walker) learn(secret string) {
	// A template, or ${NAME}, is not the secret itself.
	unrendered := strings.Contains(secret, "{{") && strings.Contains(secret, "}}") || strings.HasPrefix(secret, "${")
	if !unrendered && w.secrets.add(secret, w.learning) {
		w.learnt = true
	}
}

func (w *walker) learnEscaped(password string) {
	w.learn(password)
	if plain, err := url.PathUnescape(password); err == nil {
		w.learn(plain)
	}
}

func (w *walker) text(text string, p place) string {
	if text == "" || p.kind == connectionKey && !p.bound && !strings.Contains(text, "://") {
		return text
	}
	var found func(string)
	if w.learning != forgotten {
		found = w.learnEscaped
		if p.kind == secretKey {
			w.learn(text)
			if scheme, token, _ := strings.Cut(text, " "); isOneOf(scheme, "bearer", "basic", "token") {
				w.learn(token)
			}
		}
	}
	switch trimmed := strings.TrimSpace(text); {
	case len(trimmed) > 2 && (trimmed[0] == '{' || trimmed[0] == '[') && gjson.Valid(trimmed):
		text = apply(trimmed, w.value(gjson.Parse(trimmed), p, nil))
	case p.kind == sqlKey:
		text = w.scan(text, sqlCode, found)
	case p.kind == nameKey:
		text = w.scan(text, names, found)
	default:
		text = w.scan(text, prose, found)
	}
	if p.kind >= sensitiveKey || p.bound {
		return Mask
	}
	return text
}

// json writes to document only if it holds a secret, and never to its bytes,
// which may be shared.
func (w *walker) json(document *json.RawMessage, p place) bool {
	if len(*document) == 0 {
		return false
	}
	text := string(*document)
	var masked string
	if gjson.Valid(text) {
		text = strings.TrimLeft(text, " \t\r\n")
		masked = apply(text, w.value(gjson.Parse(text), p, nil))
	} else {
		masked = quote(w.text(text, p))
	}
	if masked == text {
		return false
	}
	*document = json.RawMessage(masked)
	return true
}

func (w *walker) value(v gjson.Result, p place, edits []edit) []edit {
	masked := Mask
	switch p.depth++; {
	case p.depth > maxDepth:
	case v.Type == gjson.String:
		if masked = w.text(v.Str, p); masked == v.Str {
			return edits
		}
	case v.Type == gjson.Number:
		if p.kind == secretKey && w.learning != forgotten {
			w.learn(v.Raw)
		}
		if p.kind != secretKey && !p.bound && w.scan(v.Raw, names, nil) == v.Raw {
			return edits
		}
	case v.IsObject():
		return w.object(v, p, edits)
	case v.IsArray():
		return w.array(v, p, edits)
	default:
		return edits
	}
	return append(edits, replace(v, masked))
}

func (w *walker) object(object gjson.Result, p place, edits []edit) []edit {
	// Each is looked for once, so that repeated keys cost nothing.
	labelled, parameterised := false, false
	object.ForEach(func(key, value gjson.Result) bool {
		if masked := w.scan(key.Str, names, nil); masked != key.Str {
			edits = append(edits, replace(key, masked))
		}
		child := w.placeOf(key.Str, p)
		if !labelled && isOneOf(key.Str, "value") {
			labelled = true
			// {"name": "DB_PASSWORD", "value": …}, as containers take variables.
			for _, label := range []string{"name", "Name", "key", "Key"} {
				if kind := w.keys.classify(object.Get(label).Str); kind >= sensitiveKey {
					child.kind = kind
				}
			}
		}
		if !parameterised && key.Str == "parameters" {
			parameterised = true
			child.bound = child.bound || object.Get("sql").Exists() || object.Get("query").Exists()
		}
		edits = w.value(value, child, edits)
		return true
	})
	return edits
}

func (w *walker) array(array gjson.Result, p place, edits []edit) []edit {
	previous := ""
	array.ForEach(func(index, value gjson.Result) bool {
		child := p
		// ["--password", …] is a command line, and ["api_key", {…}] a param.
		isFlag := strings.HasPrefix(previous, "-") && !strings.HasPrefix(value.Str, "-") && !strings.ContainsAny(previous, "= ")
		if previous != "" && (isFlag || index.Num == 1 && value.IsObject()) {
			if labelled := w.placeOf(previous, p); labelled.kind >= sensitiveKey {
				child = labelled
			}
		}
		previous = value.Str
		edits = w.value(value, child, edits)
		return true
	})
	return edits
}

func replace(v gjson.Result, text string) edit {
	return edit{v.Index, v.Index + len(v.Raw), quote(text)}
}

func quote(text string) string {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // A string always encodes.
	return strings.TrimSuffix(out.String(), "\n")
}

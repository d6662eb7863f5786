package datahub

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/tidwall/gjson"

	"github.com/ol-agent/ol-agent/lineage"
)

type object = map[string]any

// proposal sets or patches one aspect of one entity.
type proposal struct {
	urn, aspect string
	patch       bool
	// value is JSON in ASCII, since Rest.li carries it as bytes.
	value []byte
	// observed is when the aspect held, in milliseconds.
	observed int64
}

func entityType(urn string) string {
	kind, _, _ := strings.Cut(strings.TrimPrefix(urn, "urn:li:"), ":")
	return kind
}

func (p proposal) changeType() string {
	if p.patch {
		return "PATCH"
	}
	return "UPSERT"
}

func (p proposal) contentType() string {
	if p.patch {
		return "application/json-patch+json"
	}
	return "application/json"
}

// appendHead opens the proposal's JSON, up to the value of "aspect".
func (p proposal) appendHead(out []byte) []byte {
	out = append(append(out, `{"entityType":"`...), entityType(p.urn)...)
	out = gjson.AppendJSONString(append(out, `","entityUrn":`...), p.urn)
	out = append(append(out, `,"changeType":"`...), p.changeType()...)
	out = append(append(out, `","aspectName":"`...), p.aspect...)
	return append(out, `","aspect":`...)
}

// appendReadable writes the aspect as JSON within JSON, as DataHub's files do.
func (p proposal) appendReadable(out []byte) []byte {
	return append(append(append(p.appendHead(out), `{"json":`...), p.value...), '}')
}

// appendGeneric writes the aspect as a string beside its content type.
func (p proposal) appendGeneric(out []byte) []byte {
	out = gjson.AppendJSONString(append(p.appendHead(out), `{"value":`...), string(p.value))
	return append(append(append(out, `,"contentType":"`...), p.contentType()...), `"}`...)
}

const observedField = `,"systemMetadata":{"lastObserved":`

// message is the form in which the outbox keeps a proposal.
func (p proposal) message(job string) lineage.Message {
	body := append(p.appendReadable(make([]byte, 0, 200+len(p.urn)+len(p.value))), observedField...)
	return lineage.Message{Job: job, Key: p.urn, Body: append(strconv.AppendInt(body, p.observed, 10), "}}"...)}
}

// parseProposal undoes message. A quote inside a URN is escaped, so the first
// match of each marker is the right one.
func parseProposal(message lineage.Message) (proposal, error) {
	head, rest, _ := bytes.Cut(message.Body, []byte(`","aspect":{"json":`))
	change, aspect, named := bytes.Cut(head, []byte(`","aspectName":"`))
	end := bytes.LastIndex(rest, []byte("}"+observedField))
	if !named || end < 0 {
		return proposal{}, errors.New("not a DataHub proposal")
	}
	observed, err := strconv.ParseInt(string(bytes.TrimRight(rest[end+1+len(observedField):], "}")), 10, 64)
	return proposal{urn: message.Key, aspect: string(aspect), patch: bytes.HasSuffix(change, []byte("PATCH")), value: rest[:end], observed: observed}, err
}

// proposals collects the messages of one report.
type proposals struct {
	job      string
	observed int64
	messages []lineage.Message
	err      error
}

func (ps *proposals) add(p proposal, value any) {
	var err error
	if p.value, err = asciiJSON(value); err != nil {
		ps.err = fmt.Errorf("encode %s: %w", p.aspect, err)
	}
	p.observed = ps.observed
	ps.messages = append(ps.messages, p.message(ps.job))
}

func (ps *proposals) upsert(urn, aspect string, value any) {
	ps.add(proposal{urn: urn, aspect: aspect}, value)
}

func (ps *proposals) setRemoved(urn string, removed bool) {
	ps.upsert(urn, "status", struct {
		Removed bool `json:"removed"`
	}{removed})
}

// asciiJSON is Python's json.dumps with sorted keys and no spaces.
func asciiJSON(value any) ([]byte, error) {
	var buffer bytes.Buffer
	encoder := json.NewEncoder(&buffer)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return nil, err
	}
	const del = 0x7f
	text := buffer.Bytes()[:buffer.Len()-1]
	if slices.Max(text) < del {
		return text, nil
	}
	escaped := make([]byte, 0, 2*len(text))
	for _, r := range string(text) {
		if r < del {
			escaped = append(escaped, byte(r))
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			escaped = fmt.Appendf(escaped, `\u%04x`, unit)
		}
	}
	return escaped, nil
}

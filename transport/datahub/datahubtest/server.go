// Package datahubtest is a stand-in for DataHub's metadata service, which
// cannot run in the tests. It stores aspects and answers the few queries that
// the agent makes.
package datahubtest

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/ol-agent/ol-agent/transport/transporttest"
)

// Server is safe for concurrent use.
type Server struct {
	*transporttest.Backend
	mutex   sync.Mutex
	aspects map[[2]string]string
	// members holds the patched lists, by URN and then by path.
	members map[[2]string]bool
	writes  []string
}

// New starts one. It refuses a batch with a URN that holds "invalid".
func New(t testing.TB) *Server {
	s := &Server{Backend: transporttest.NewBackend(t, nil), aspects: map[[2]string]string{}, members: map[[2]string]bool{}}
	s.Mend()
	return s
}

// Mend undoes Answer.
func (s *Server) Mend() { s.Answer(s.serve) }

// Set stores an aspect, as a connector does.
func (s *Server) Set(urn, aspect, value string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.aspects[[2]string{urn, aspect}] = value
}

// Get returns an aspect, or "".
func (s *Server) Get(urn, aspect string) string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.aspects[[2]string{urn, aspect}]
}

// Edit adds or removes an owner or a tag, as a person does.
func (s *Server) Edit(urn, path string, present bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.members[[2]string{urn, path}] = present
}

// Members lists the paths of an entity's owners and tags.
func (s *Server) Members(urn string) (paths []string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for key, present := range s.members {
		if key[0] == urn && present {
			paths = append(paths, key[1])
		}
	}
	slices.Sort(paths)
	return paths
}

// Writes returns "URN aspect" for each proposal stored since the last call.
func (s *Server) Writes() []string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	writes := s.writes
	s.writes = nil
	return writes
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	text, _ := io.ReadAll(r.Body) // It is in memory.
	var answer any
	switch body := gjson.ParseBytes(text); {
	case r.URL.Path == "/config":
		answer = map[string]string{"noCode": "true"}
	case r.URL.Path == "/aspects":
		if err := s.ingest(append(body.Get("proposals").Array(), body.Get("proposal").Array()...)); err != nil {
			w.WriteHeader(http.StatusUnprocessableEntity)
			answer = json.RawMessage(fmt.Sprintf(`{"stackTrace": %q, "message": %q}`, strings.Repeat("at com.linkedin ", 100), err))
		}
	case strings.HasSuffix(r.URL.Path, "/batchGet"):
		answer = s.batchGet(body.Array())
	case r.URL.Path == "/api/graphql":
		answer = s.search(int(body.Get("variables.scrollId").Int()))
	default:
		w.WriteHeader(http.StatusNotFound)
	}
	_ = json.NewEncoder(w).Encode(answer) // The client may have gone.
}

func (s *Server) ingest(proposals []gjson.Result) error {
	for _, proposal := range proposals {
		if urn := proposal.Get("entityUrn").Str; strings.Contains(urn, "invalid") {
			return fmt.Errorf("bad URN %s", urn)
		}
	}
	for _, proposal := range proposals {
		urn, aspect, value := proposal.Get("entityUrn").Str, proposal.Get("aspectName").Str, proposal.Get("aspect.value").Str
		if s.writes = append(s.writes, urn+" "+aspect); proposal.Get("changeType").Str == "UPSERT" {
			s.aspects[[2]string{urn, aspect}] = value
		}
		for _, operation := range gjson.Get(value, "patch").Array() {
			key, adds := [2]string{urn, operation.Get("path").Str}, operation.Get("op").Str == "add"
			if !adds && !s.members[key] {
				return fmt.Errorf("no such path: %s", key[1])
			}
			s.members[key] = adds
		}
	}
	return nil
}

func (s *Server) batchGet(wanted []gjson.Result) []any {
	entities := []any{}
	for _, request := range wanted {
		urn := request.Get("urn").Str
		entity := map[string]any{"urn": urn}
		for aspect := range request.Map() {
			if value := s.aspects[[2]string{urn, aspect}]; value != "" {
				entity[aspect] = map[string]any{"value": json.RawMessage(value)}
			}
		}
		entities = append(entities, entity)
	}
	return entities
}

// search gives small pages, so that every test turns some.
func (s *Server) search(from int) any {
	const pageSize = 3
	live := map[string]bool{}
	for key, value := range s.aspects {
		if key[1] == "status" && !gjson.Get(value, "removed").Bool() && strings.Contains(key[0], "urn:li:dataFlow:") {
			live[key[0]] = true
		}
	}
	urns := slices.Sorted(maps.Keys(live))
	results, page := []any{}, map[string]any{"nextScrollId": nil}
	for _, urn := range urns[from:min(len(urns), from+pageSize)] {
		results = append(results, map[string]any{"entity": map[string]string{"urn": urn}})
	}
	if page["searchResults"] = results; from+pageSize < len(urns) {
		page["nextScrollId"] = fmt.Sprint(from + pageSize)
	}
	return map[string]any{"data": map[string]any{"scrollAcrossEntities": page}}
}

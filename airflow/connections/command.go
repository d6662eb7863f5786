package connections

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/singleflight"

	"github.com/ol-agent/ol-agent/lineage"
)

const maxAnswers = 10_000

// commandSource caches the answers of the secrets command, absences included.
type commandSource struct {
	store   *Store
	answers *lru.Cache[question, answer]
	running singleflight.Group
	// hungAt makes a backend that hangs cost one time-out, not one for each name.
	hungAt atomic.Pointer[time.Time]
}

var errHung = errors.New("the secrets command has just run out of time")

type question struct{ kind, name string }

type answer struct {
	known
	found bool
	at    time.Time
	// failure is why the latest question got no answer.
	failure error
}

func newCommandSource(store *Store) *commandSource {
	answers, _ := lru.New[question, answer](maxAnswers) // Fails only for a size under 1.
	return &commandSource{store: store, answers: answers}
}

// A name comes from a DAG and becomes an argument, so it must not be an option
// or climb out of a path.
var safeName = regexp.MustCompile(`^\w[\w.#!()/:-]{0,249}$`)

func (c *commandSource) ask(ctx context.Context, q question) answer {
	options := &c.store.options
	if options.Command == nil {
		return answer{}
	}
	last, cached := c.answers.Get(q)
	if cached && time.Since(last.at) < options.MaxAge || !safeName.MatchString(q.name) || strings.Contains(q.name, "..") {
		return last
	}
	if hungAt := c.hungAt.Load(); hungAt != nil && time.Since(*hungAt) < options.MaxAge {
		last.failure = errHung
		return last
	}
	got, _, _ := c.running.Do(q.kind+" "+q.name, func() (any, error) {
		next := answer{}
		switch text, err := options.Command(ctx, q.kind, q.name); {
		case ctx.Err() != nil:
			return last, nil
		case err != nil:
			// Airflow too goes on to its next source.
			next = last
			next.failure = fmt.Errorf("the secrets command failed for the %s %q: %w", q.kind, q.name, err)
			c.store.warnOnce(next.failure.Error())
			if errors.Is(err, context.DeadlineExceeded) {
				c.hungAt.Store(new(time.Now()))
			}
		case q.kind == "variable":
			options.Masker.AddFrom(q.name, text)
		case text != "":
			parsed, err := parse(text)
			next = answer{known: c.store.define(q.name, "the secrets command's answer", parsed, err), found: true}
		}
		next.at = time.Now()
		c.answers.Add(q, next)
		return next, nil
	})
	return got.(answer)
}

func (c *commandSource) connections() byID {
	found := byID{}
	for _, got := range c.answers.Values() {
		if got.found {
			found[got.ID] = got.known
		}
	}
	return found
}

// templateReference finds conn.x, conn.get('x'), var.value.x and var.json.get('x').
var templateReference = regexp.MustCompile(`\b(conn|var\.(?:value|json))(?:\.get\(\s*\\?['"]([^'"\\]+)|\[\\?['"]([^'"\\]+)|\.(\w+))`)

// LearnSecrets asks the command for the connections and variables that a DAG
// names, so that their secrets are known before anything of the DAG is masked.
// Unlike the other sources, a command cannot list what it holds.
func (s *Store) LearnSecrets(ctx context.Context, dag *lineage.DAG) {
	if s.options.Command == nil {
		return
	}
	for _, task := range dag.Tasks {
		for _, arguments := range []map[string]json.RawMessage{task.Fields, task.Attributes} {
			for key, value := range arguments {
				var id string
				if strings.HasSuffix(key, "conn_id") && json.Unmarshal(value, &id) == nil {
					s.command.ask(ctx, question{"connection", id})
				}
				for _, match := range templateReference.FindAllStringSubmatch(string(value), -1) {
					kind := "variable"
					if match[1] == "conn" {
						kind = "connection"
					}
					s.command.ask(ctx, question{kind, match[2] + match[3] + match[4]})
				}
			}
		}
	}
}

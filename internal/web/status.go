package web

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/ol-agent/ol-agent/internal/delivery"
	"github.com/ol-agent/ol-agent/internal/pipeline"
	"github.com/ol-agent/ol-agent/internal/state"
)

const asideShown = 20

// status is how the agent stands at one moment. It costs no query.
type status struct {
	*Agent
	Reading      pipeline.Status
	Destinations []delivery.Status
	// Active is set while this agent is the one that should be reading.
	Active bool
	// Lag is the time since the agent last had read everything.
	Lag time.Duration
	// Faults says why /healthz fails. It quotes no error, since it needs no token.
	Faults []string
}

func (s *Server) status() status {
	now := status{Agent: s.agent.Load()}
	if now.Agent.Reading != nil {
		now.Reading, now.Destinations = now.Agent.Reading(), now.Sending()
	}
	if now.Active = now.Mode == Starting || now.Mode == Running && !now.Reading.Standby; now.Active {
		now.Lag = time.Since(cmp.Or(now.Reading.CaughtUpAt, now.Reading.BeganAt, s.startedAt))
		still := time.Since(cmp.Or(now.Reading.AdvancedAt, s.startedAt))
		if since := now.Reading.TroubleSince; !since.IsZero() {
			still = max(still, time.Since(since))
		}
		if still > s.StuckAfter {
			now.Faults = append(now.Faults, "reading has been stuck for "+duration(still))
		}
	}
	for _, destination := range now.Destinations {
		if destination.Held {
			now.Faults = append(now.Faults, fmt.Sprintf("destination %s refuses all events", destination.Destination))
		}
	}
	return now
}

// Word sums the status up.
func (s status) Word() string {
	switch {
	case len(s.Faults) > 0:
		return "needs attention"
	case s.Reading.Standby:
		return "standing by"
	}
	return string(s.Mode)
}

func (s *Server) serveHealth(w http.ResponseWriter, _ *http.Request) {
	now := s.status()
	if len(now.Faults) > 0 {
		http.Error(w, strings.Join(now.Faults, "\n"), http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok:", now.Word())
}

func (s status) setAside(ctx context.Context) (map[string]int, error) {
	if s.Store == nil {
		return nil, nil
	}
	return s.Store.CountRejected(ctx)
}

func (s *Server) statusPage(r *http.Request) (any, error) {
	var page struct {
		status
		Waiting, AsideTotal int
		AsideOf             map[string]int
		Aside               []state.Rejected
		// Trouble keeps the rest of the status from being hidden by a state that cannot be read.
		Trouble string
	}
	page.status = s.status()
	var err error
	page.AsideOf, err = page.setAside(r.Context())
	for _, count := range page.AsideOf {
		page.AsideTotal += count
	}
	for _, destination := range page.Destinations {
		page.Waiting += destination.Waiting
	}
	if page.AsideTotal > 0 {
		err = page.Store.Rejected(r.Context(), asideShown, func(event state.Rejected) { page.Aside = append(page.Aside, event) })
	}
	if page.Trouble = page.Reading.Trouble; err != nil {
		page.Trouble = cmp.Or(page.Trouble, s.Mask(err.Error()))
	}
	return page, nil
}

// Package web serves the page, /metrics and /healthz. It only reads, and loads
// nothing from outside the binary. Until somebody asks for coverage or lineage it
// holds no index, and it drops the index again when nobody does.
package web

import (
	"crypto/sha256"
	"crypto/subtle"
	"embed"
	stdlog "log"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/ol-agent/ol-agent/internal/delivery"
	"github.com/ol-agent/ol-agent/internal/pipeline"
	"github.com/ol-agent/ol-agent/internal/state"
	"github.com/ol-agent/ol-agent/transport"
)

//go:embed static templates
var files embed.FS

// Options configure a Server.
type Options struct {
	// Token is the page's password. Without one, only requests for a loopback
	// host are answered.
	Token      string
	StuckAfter time.Duration
	// Mask cleans an error before it is shown.
	Mask func(string) string
	Log  zerolog.Logger
}

// Mode is what the agent is doing.
type Mode string

// The modes. One that is Running may be standing by.
const (
	Starting Mode = "starting"
	Running  Mode = "running"
	Off      Mode = "switched off"
	Demo     Mode = "demo"
)

// Agent is what the page shows. A part that the agent does not have yet is nil.
type Agent struct {
	Mode Mode
	// Why explains the mode, and Airflow names the one that is watched.
	Why, Airflow string
	Store        *state.Store
	Reading      func() pipeline.Status
	Sending      func() []delivery.Status
	Encoder      transport.Encoder
}

// Server is the page of one agent.
type Server struct {
	Options
	*metrics
	address   net.Addr
	http      *http.Server
	stopped   chan struct{}
	startedAt time.Time
	agent     atomic.Pointer[Agent]
	index     index
}

// Serve answers on listener until Close.
func Serve(listener net.Listener, options Options) *Server {
	s := &Server{Options: options, address: listener.Addr(), stopped: make(chan struct{}), startedAt: time.Now()}
	s.index.life = indexLife
	s.Show(Agent{Mode: Starting})
	s.metrics = newMetrics(s.status)
	s.http = &http.Server{
		Handler: s.routes(), ErrorLog: stdlog.New(options.Log, "", 0), MaxHeaderBytes: 64 << 10,
		ReadTimeout: 10 * time.Second, WriteTimeout: 5 * time.Minute, IdleTimeout: 2 * time.Minute,
	}
	go func() {
		defer close(s.stopped)
		if err := s.http.Serve(listener); err != http.ErrServerClosed {
			s.Log.Error().Err(err).Msg("the page has stopped")
		}
	}()
	return s
}

// Show replaces what the page shows.
func (s *Server) Show(agent Agent) { s.agent.Store(&agent) }

// URL is the address of the page.
func (s *Server) URL() string { return "http://" + s.address.String() + "/" }

// Close ends all requests.
func (s *Server) Close() {
	_ = s.http.Close()
	<-s.stopped
}

func (s *Server) routes() http.Handler {
	mux := http.NewServeMux()
	// These two hold counts and the names of destinations, and need no token.
	mux.HandleFunc("GET /healthz", s.serveHealth)
	mux.Handle("GET /metrics", s.metricsHandler())
	for path, handler := range map[string]http.Handler{
		"/{$}": s.page("status", s.statusPage), "/status": s.page("status", s.statusPage),
		"/coverage": s.page("coverage", s.coveragePage), "/tasks": s.page("tasks", s.tasksPage),
		"/task": s.page("task", s.taskPage), "/event": s.page("event", s.eventPage),
		"/lineage": s.page("lineage", s.lineagePage), "/graph": s.page("graph", s.graphPage),
		"/static/{file}": http.FileServerFS(files),
	} {
		mux.Handle("GET "+path, s.authorized(handler))
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "+
			"connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "no-referrer")
		header.Set("Cache-Control", "no-store")
		// Another site can point its own name at loopback, but a browser gives that name no token.
		if s.Token == "" && !isLoopback(r.Host) {
			http.Error(w, "This page answers only to localhost. For another name, set [ol_agent] page_token.", http.StatusForbidden)
			return
		}
		mux.ServeHTTP(w, r)
	})
}

func isLoopback(hostAndPort string) bool {
	host := (&url.URL{Host: hostAndPort}).Hostname()
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}

func (s *Server) authorized(next http.Handler) http.Handler {
	if s.Token == "" {
		return next
	}
	want := sha256.Sum256([]byte(s.Token))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, token, isBasic := r.BasicAuth()
		if !isBasic {
			token = strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
		}
		if got := sha256.Sum256([]byte(token)); subtle.ConstantTimeCompare(got[:], want[:]) != 1 {
			w.Header().Set("WWW-Authenticate", `Basic realm="ol-agent", charset="UTF-8"`)
			http.Error(w, "Give [ol_agent] page_token as the password, with any user name.", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}

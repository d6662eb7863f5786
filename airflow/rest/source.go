// Package rest reads Airflow through its REST API, for users who cannot reach
// the database. It sends only GET requests, apart from a login.
package rest

import (
	"cmp"
	"context"
	"crypto/tls"
	"math"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/time/rate"

	"github.com/ol-agent/ol-agent/airflow"
	"github.com/ol-agent/ol-agent/lineage"
)

// The defaults of Options.
const (
	DefaultRequestsPerSecond = 10
	DefaultScanInterval      = time.Minute
)

// Options say how to reach the API. Only URL is required.
type Options struct {
	// URL is that of Airflow's web page.
	URL string
	// User and Password are traded for a token on Airflow 3, and sent as they are on 2.
	User, Password string
	Token          string
	// Headers returns lines of "Name: value". It is called again when they are refused.
	Headers func(context.Context) (string, error)
	// Secret is told of each credential that is obtained.
	Secret func(...string)
	TLS    *tls.Config

	RequestsPerSecond int
	// ScanInterval is how often to look for changes to the tasks of finished runs,
	// which Airflow answers without an index.
	ScanInterval time.Duration
}

// Source reads one Airflow's REST API.
type Source struct {
	*client
	// snapshots spares the requests for a run in which a poll saw no change.
	snapshots   *lru.Cache[int64, *snapshot]
	definitions *lru.Cache[airflow.DAGRef, *definition]
	triggers    *lru.Cache[airflow.RunRef, *lineage.TryRef]
	// marks holds when a task was seen to change long after its end.
	marks       *lru.Cache[instanceKey, time.Time]
	connections connectionCache
}

var _ airflow.Source = (*Source)(nil)

var apiSuffix = regexp.MustCompile(`(/api/v[12])?/*$`)

// Open checks the options. It does not connect yet.
func Open(options Options) (*Source, error) {
	base, err := url.Parse(apiSuffix.ReplaceAllString(strings.TrimSpace(options.URL), ""))
	switch {
	case err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" || base.RawQuery != "" || base.Fragment != "":
		return nil, &airflow.SetupError{Cause: "cannot use [ol_agent] api_url", Remedy: "give it in the form https://host/path"}
	case base.User != nil:
		return nil, &airflow.SetupError{Cause: "[ol_agent] api_url holds a login", Remedy: "move it to api_user and api_password"}
	case options.Token != "" && options.User != "":
		return nil, &airflow.SetupError{Cause: "[ol_agent] api_user and api_token are both set", Remedy: "keep one"}
	case (options.User == "") != (options.Password == ""):
		return nil, &airflow.SetupError{Cause: "only one of [ol_agent] api_user and api_password is set", Remedy: "set both"}
	}
	if options.Secret == nil {
		options.Secret = func(...string) {}
	}
	options.Secret(options.Password, options.Token)
	options.ScanInterval = cmp.Or(options.ScanInterval, DefaultScanInterval)
	perSecond := cmp.Or(options.RequestsPerSecond, DefaultRequestsPerSecond)
	connections := http.DefaultTransport.(*http.Transport).Clone()
	connections.TLSClientConfig, connections.MaxConnsPerHost, connections.MaxIdleConnsPerHost = options.TLS, maxRequests, maxRequests
	s := &Source{client: &client{
		options: options, base: base, budget: rate.NewLimiter(rate.Limit(perSecond), perSecond),
		http: &http.Client{
			Transport: connections, Timeout: requestTimeout,
			// Credentials go to the configured address alone.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}}
	// None of these sizes is refused.
	s.snapshots, _ = lru.New[int64, *snapshot](10_000)
	s.definitions, _ = lru.New[airflow.DAGRef, *definition](10_000)
	s.triggers, _ = lru.New[airflow.RunRef, *lineage.TryRef](10_000)
	s.marks, _ = lru.New[instanceKey, time.Time](100_000)
	return s, nil
}

// Info reads Airflow's version and clock, and proves the login.
func (s *Source) Info(ctx context.Context) (airflow.Info, error) {
	known, now, err := s.detect(ctx)
	if err != nil {
		return airflow.Info{}, err
	}
	_, err = s.get(ctx, "/dags", url.Values{"limit": {"1"}})
	return airflow.Info{
		Identity: s.String(), Version: string(known), Now: now,
		LastKey: math.MaxInt64, Exhaustive: true, Cursor: position{Polled: now, Scanned: now}.String(),
	}, err
}

func (s *Source) String() string { return "REST API at " + s.base.String() }

// Close ends the connections.
func (s *Source) Close() error {
	s.http.CloseIdleConnections()
	return nil
}

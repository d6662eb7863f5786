package rest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/time/rate"

	"github.com/ol-agent/ol-agent/airflow"
	"github.com/ol-agent/ol-agent/internal/version"
)

const (
	jsonType       = "application/json"
	requestTimeout = time.Minute
	maxAnswer      = 256 << 20
	// maxPause bounds the wait that a server may ask for with Retry-After.
	maxPause = 5 * time.Minute
)

var (
	// ErrAbsent is Airflow's own word that something does not exist. A 404 of a
	// proxy, or for an API that an upgrade removed, is not.
	ErrAbsent = errors.New("not found")
	errNoAPI  = errors.New("no such API")
)

// client makes requests within a budget, and keeps its credentials fresh.
type client struct {
	options Options
	base    *url.URL
	http    *http.Client
	budget  *rate.Limiter
	session session

	mutex       sync.Mutex
	release     release
	pausedUntil time.Time
}

// release is the version of Airflow that answers.
type release string

func (r release) airflow2() bool { return strings.HasPrefix(string(r), "2.") }

// listsRendered says whether lists of task instances are known to have their
// rendered fields. Those of Airflow 3.0 and 3.1 have not.
func (r release) listsRendered() bool { return !earlyAirflow3.MatchString(string(r)) }

var earlyAirflow3 = regexp.MustCompile(`^3\.[0-3]\.`)

// spell gives Airflow 2's word for assets where that answers.
func (r release) spell(text string) string {
	if r.airflow2() {
		return strings.NewReplacer("asset", "dataset", "Asset", "Dataset").Replace(text)
	}
	return text
}

func (r release) root() string {
	if r.airflow2() {
		return "/api/v1"
	}
	return "/api/v2"
}

// answer is a response that has been read.
type answer struct {
	gjson.Result
	status int
	// at is the server's clock, to the second.
	at time.Time
}

// detect asks for the version, which needs no login unless a gateway wants one.
func (c *client) detect(ctx context.Context) (release, time.Time, error) {
	for _, candidate := range []release{"3.", "2."} {
		got, err := c.object(c.call(ctx, "", candidate.root()+"/version", jsonType)) //nolint:bodyclose // object closes it.
		if found := release(got.Get("version").Str); err == nil && found != "" {
			c.remember(found)
			return found, got.at, nil
		}
		if err != nil && !errors.Is(err, ErrAbsent) && !errors.Is(err, errNoAPI) {
			return "", time.Time{}, err
		}
	}
	return "", time.Time{}, fmt.Errorf("%s has no REST API of Airflow 2 or 3: check [ol_agent] api_url", c.base)
}

func (c *client) remember(found release) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.release = found
}

// OnAirflow2 says whether the API is version 1, which Airflow 2 serves.
func (c *client) OnAirflow2(ctx context.Context) (bool, error) {
	known, err := c.version(ctx)
	return known.airflow2(), err
}

func (c *client) version(ctx context.Context) (release, error) {
	c.mutex.Lock()
	known := c.release
	c.mutex.Unlock()
	if known != "" {
		return known, nil
	}
	known, _, err := c.detect(ctx)
	return known, err
}

// get reads the JSON object at a path such as /dags, which is already escaped.
func (c *client) get(ctx context.Context, path string, query url.Values) (answer, error) {
	return c.object(c.open(ctx, path, query, jsonType)) //nolint:bodyclose // object closes it.
}

// Stream is get for a body of any size and type. The caller closes it.
func (c *client) Stream(ctx context.Context, path string, query url.Values, accept string) (io.ReadCloser, error) {
	response, err := c.open(ctx, path, query, accept)
	if err != nil {
		return nil, err
	}
	return response.Body, nil
}

func (c *client) open(ctx context.Context, path string, query url.Values, accept string) (*http.Response, error) {
	known, err := c.version(ctx)
	if err != nil {
		return nil, err
	}
	if len(query) > 0 {
		path += "?" + query.Encode()
	}
	response, err := c.call(ctx, known, known.root()+path, accept)
	if errors.Is(err, errNoAPI) {
		// The cause may be an upgrade.
		c.remember("")
	}
	return response, err
}

// call sends a GET, once more with new credentials if the old ones are refused.
// It returns only a response of status 200.
func (c *client) call(ctx context.Context, known release, target, accept string) (*http.Response, error) {
	var got answer
	var used *credentials
	for range 2 {
		var err error
		if used, err = c.credentials(ctx, known, used); err != nil {
			return nil, err
		}
		header := used.header.Clone()
		header.Set("Accept", accept)
		response, err := c.send(ctx, http.MethodGet, target, header, nil)
		if err != nil || response.StatusCode == http.StatusOK {
			return response, err
		}
		if got, err = c.read(response); err != nil {
			return nil, err
		}
		if !refused(got.status) {
			break
		}
	}
	path, _, _ := strings.Cut(target, "?")
	switch {
	case refused(got.status):
		return nil, &airflow.SetupError{
			Cause:  fmt.Sprintf("%s refuses to show %s (status %d)", c.base, path, got.status),
			Remedy: "check [ol_agent] api_url and its api_user, api_token or api_headers_command, and that the role may read this",
		}
	case got.status != http.StatusNotFound:
		return nil, fmt.Errorf("read %s%s: status %d", c.base, path, got.status)
	case got.Get("detail").Exists() && !unknownRoute(got):
		return nil, ErrAbsent
	}
	return nil, fmt.Errorf("read %s%s: %w", c.base, path, errNoAPI)
}

// object refuses any other body, such as a gateway's page, which would read as an empty list.
func (c *client) object(response *http.Response, err error) (answer, error) {
	if err != nil {
		return answer{}, err
	}
	got, err := c.read(response)
	if err == nil && !got.IsObject() {
		err = fmt.Errorf("read %s: %w", c.base.ResolveReference(&url.URL{Path: response.Request.URL.Path}), errNoAPI)
	}
	return got, err
}

// unknownRoute tells the web frameworks' own 404s from Airflow's.
func unknownRoute(got answer) bool {
	detail := got.Get("detail").Str
	return detail == "Not Found" || strings.HasPrefix(detail, "The requested URL was not found")
}

// A gateway redirects an expired session to its login page.
func refused(status int) bool {
	return status == http.StatusUnauthorized || status == http.StatusForbidden || status/100 == 3
}

func (c *client) send(ctx context.Context, method, target string, header http.Header, body []byte) (*http.Response, error) {
	if err := c.wait(ctx); err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, method, c.base.String()+target, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = header
	request.Header.Set("User-Agent", "ol-agent/"+version.Version)
	response, err := c.http.Do(request)
	if err != nil {
		return nil, fmt.Errorf("reach Airflow's API: %w", err)
	}
	return response, nil
}

func (c *client) read(response *http.Response) (answer, error) {
	defer response.Body.Close()
	text, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, maxAnswer))
	if err != nil {
		return answer{}, fmt.Errorf("read an answer of %s: %w", c.base, err)
	}
	got := answer{status: response.StatusCode}
	if gjson.ValidBytes(text) {
		got.Result = gjson.ParseBytes(text)
	}
	if got.at, err = http.ParseTime(response.Header.Get("Date")); err != nil {
		got.at = time.Now().UTC()
	}
	c.pause(response.Header.Get("Retry-After"), got.at)
	return got, nil
}

func (c *client) pause(retryAfter string, now time.Time) {
	var pause time.Duration
	if seconds, err := strconv.ParseUint(retryAfter, 10, 31); err == nil {
		pause = time.Duration(seconds) * time.Second
	} else if until, err := http.ParseTime(retryAfter); err == nil {
		pause = until.Sub(now)
	}
	if pause > 0 {
		c.mutex.Lock()
		defer c.mutex.Unlock()
		c.pausedUntil = time.Now().Add(min(pause, maxPause))
	}
}

func (c *client) wait(ctx context.Context) error {
	c.mutex.Lock()
	pause := time.Until(c.pausedUntil)
	c.mutex.Unlock()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(pause):
		return c.budget.Wait(ctx)
	}
}

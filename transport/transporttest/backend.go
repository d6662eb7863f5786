// Package transporttest holds what the tests of the transports share: an HTTP
// backend that records requests, and the contract that every sender must meet.
package transporttest

import (
	"bytes"
	"compress/gzip"
	"crypto/tls"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
)

// Request is what a Backend received. Body is decompressed.
type Request struct {
	Method, URI string
	Header      http.Header
	Body        string
	// Certified says that the client showed a valid certificate.
	Certified bool
}

// Backend is a stand-in for an HTTP service, on loopback.
type Backend struct {
	*httptest.Server
	mutex    sync.Mutex
	requests []Request
	answer   http.HandlerFunc
}

// NewBackend answers 200 until told otherwise. A nil config means no TLS.
func NewBackend(t testing.TB, config *tls.Config) *Backend {
	t.Helper()
	b := &Backend{}
	b.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := readBody(r)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		b.mutex.Lock()
		b.requests = append(b.requests, Request{r.Method, r.RequestURI, r.Header, string(body), r.TLS != nil && len(r.TLS.VerifiedChains) > 0})
		answer := b.answer
		b.mutex.Unlock()
		if r.Body = io.NopCloser(bytes.NewReader(body)); answer != nil {
			answer(w, r)
		}
	}))
	b.Config.ErrorLog = log.New(io.Discard, "", 0)
	if b.TLS = config; config != nil {
		b.StartTLS()
	} else {
		b.Start()
	}
	t.Cleanup(b.Close)
	return b
}

func readBody(r *http.Request) ([]byte, error) {
	if r.Header.Get("Content-Encoding") != "gzip" {
		return io.ReadAll(r.Body)
	}
	reader, err := gzip.NewReader(r.Body)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(reader)
}

// Answer sets how later requests are answered.
func (b *Backend) Answer(answer http.HandlerFunc) *Backend {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.answer = answer
	return b
}

// Reply is an answer that never changes. Headers come as names and values in turn.
func Reply(status int, body string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for pair := range slices.Chunk(headers, 2) {
			w.Header().Set(pair[0], pair[1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body) // The client may have gone.
	}
}

// Take returns the requests since the last call.
func (b *Backend) Take() []Request {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	requests := b.requests
	b.requests = nil
	return requests
}

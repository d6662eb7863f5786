package datahub

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/net/http/httpguts"

	"github.com/ol-agent/ol-agent/internal/version"
	"github.com/ol-agent/ol-agent/lineage"
	"github.com/ol-agent/ol-agent/transport"
	"github.com/ol-agent/ol-agent/transport/httpclient"
)

// The limits of one request, as DataHub's emitter keeps them.
const (
	maxProposals    = 200
	maxRequestBytes = 15 << 20
)

// server is DataHub's metadata service, GMS.
type server struct {
	client      *httpclient.Client
	base        *url.URL
	credentials http.Header
	async       bool
}

func openREST(conn Connection, s *transport.Settings) (*server, error) {
	s.Ignore("retry_status_codes", "retry_methods", "retry_max_times", "pool_connections", "pool_maxsize", "tcp_keepalive",
		"server_config_refresh_interval", "openapi_ingestion", "respect_mcp_sync_marker")
	base, err := serverURL(conn.Host, conn.Port)
	if err != nil {
		return nil, fmt.Errorf("host: %w", err)
	}
	timeout := s.Seconds("timeout_sec", 30*time.Second)
	options := httpclient.Options{
		Env: conn.Env, Timeout: max(s.Seconds("connect_timeout_sec", 0), s.Seconds("read_timeout_sec", timeout)),
		TLS: transport.TLS{
			CAFile:     s.String("ca_certificate_path", ""),
			CertFile:   s.String("client_certificate_path", conn.Env["DATAHUB_CLIENT_CERT_PATH"]),
			KeyFile:    s.String("client_key_path", conn.Env["DATAHUB_CLIENT_KEY_PATH"]),
			SkipVerify: s.Bool("disable_ssl_verification", false),
		},
	}
	client, err := httpclient.New(options)
	if err != nil {
		return nil, err
	}
	credentials := http.Header{}
	if token := strings.TrimSpace(conn.Token); token != "" {
		credentials.Set("Authorization", "Bearer "+token)
	} else if id, secret := conn.Env["DATAHUB_SYSTEM_CLIENT_ID"], conn.Env["DATAHUB_SYSTEM_CLIENT_SECRET"]; id != "" && secret != "" {
		credentials.Set("Authorization", "Basic "+id+":"+secret) // DataHub wants it unencoded.
	}
	if !httpguts.ValidHeaderFieldValue(credentials.Get("Authorization")) {
		return nil, errors.New("the token holds a line break or a control character")
	}
	maps.Copy(credentials, httpclient.Headers(s, "extra_headers"))
	return &server{client: client, base: base, credentials: credentials, async: conn.Async}, nil
}

func serverURL(host string, port int) (*url.URL, error) {
	if host = strings.TrimSpace(host); !strings.Contains(host, "://") {
		host = "http://" + host
	}
	base, err := httpclient.ParseURL(strings.TrimRight(host, "/"))
	if err != nil {
		return nil, err
	}
	if port != 0 && base.Port() == "" {
		base.Host = net.JoinHostPort(base.Hostname(), strconv.Itoa(port))
	}
	// DataHub's emitter mends the usual mistakes in the address of DataHub Cloud.
	if strings.HasSuffix(base.Hostname(), ".acryl.io") {
		base.Scheme, base.Host = "https", strings.TrimSuffix(base.Host, ":8080")
		if base.Path == "" || base.Path == "/api/gms" {
			base.Path = "/gms"
		}
	}
	return base, nil
}

var restHeader = http.Header{
	"Content-Type": {"application/json"}, "X-Restli-Protocol-Version": {"2.0.0"}, "X-Datahub-Client-Mode": {"INGESTION"},
}

// call posts a body, or with none makes a GET.
func (s *server) call(ctx context.Context, path string, body []byte) ([]byte, error) {
	target := *s.base
	path, target.RawQuery, _ = strings.Cut(path, "?")
	target.Path += path
	request := httpclient.Request{Method: http.MethodGet, URL: &target, Header: restHeader, Credentials: s.credentials, Body: body, Reason: reason}
	if body != nil {
		request.Method = http.MethodPost
	}
	return s.client.Do(ctx, request)
}

// reason picks the message out of an error that opens with a stack trace.
func reason(body []byte) []byte {
	return []byte(cmp.Or(gjson.GetBytes(body, "message").Str, string(body)))
}

func (s *server) write(ctx context.Context, batch []proposal) (results []transport.Result) {
	encoded := make([]lineage.Message, len(batch))
	for i, p := range batch {
		body := strconv.AppendInt(append(p.appendGeneric(make([]byte, 0, 512+len(p.value)*5/4)), observedField...), p.observed, 10)
		body = append(body, `,"runId":"no-run-id-provided","lastRunId":"no-run-id-provided",`+
			`"properties":{"clientId":"ol-agent","clientVersion":"`+version.Version+`"}}}`...)
		encoded[i].Body = body
	}
	for len(encoded) > 0 {
		count, size := 1, len(encoded[0].Body)
		for ; count < min(len(encoded), maxProposals) && size+len(encoded[count].Body) <= maxRequestBytes; count++ {
			size += len(encoded[count].Body)
		}
		results = append(results, transport.Together(encoded[:count], func(part []lineage.Message) error { return s.ingest(ctx, part) })...)
		encoded = encoded[count:]
		if outcome := results[len(results)-1].Outcome; outcome == transport.Retry || outcome == transport.Hold {
			return append(results, transport.All(encoded, transport.Result{Err: transport.ErrNotTried})...)
		}
	}
	return results
}

func (s *server) ingest(ctx context.Context, proposals []lineage.Message) error {
	body := []byte(`{"proposals":[`)
	for _, p := range proposals {
		body = append(append(body, p.Body...), ',')
	}
	_, err := s.call(ctx, "/aspects?action=ingestProposalBatch", fmt.Appendf(body[:len(body)-1], `],"async":"%t"}`, s.async))
	return err
}

// ask posts a question and decodes the answer.
func (s *server) ask(ctx context.Context, path string, question, answer any) error {
	body, err := json.Marshal(question)
	if err == nil {
		body, err = s.call(ctx, path, body)
	}
	if err != nil {
		return err
	}
	if err := json.Unmarshal(body, answer); err != nil {
		return fmt.Errorf("read the answer of %s: %w", path, err)
	}
	return nil
}

// aspects reads one aspect of many entities. Those that lack it are absent.
func (s *server) aspects(ctx context.Context, kind, aspect string, urns []string) (map[string]gjson.Result, error) {
	const pageSize = 100
	found := map[string]gjson.Result{}
	for ; len(urns) > 0; urns = urns[min(len(urns), pageSize):] {
		var question []object
		for _, urn := range urns[:min(len(urns), pageSize)] {
			question = append(question, object{"urn": urn, aspect: object{}})
		}
		var entities []json.RawMessage
		if err := s.ask(ctx, "/openapi/v3/entity/"+kind+"/batchGet", question, &entities); err != nil {
			return nil, err
		}
		for _, entity := range entities {
			if value := gjson.GetBytes(entity, aspect+".value"); value.IsObject() {
				found[gjson.GetBytes(entity, "urn").Str] = value
			}
		}
	}
	return found, nil
}

// Limits are generous, since most messages never leave.
func (*server) Limits() transport.Limits {
	return transport.Limits{Messages: 2048, Bytes: 8 << 20, InFlight: 4}
}

// Check also makes a query, since /config answers without a token.
func (s *server) Check(ctx context.Context) error {
	config, err := s.call(ctx, "/config", nil)
	if err != nil {
		return err
	}
	if gjson.GetBytes(config, "noCode").String() != "true" {
		return transport.Fail(transport.Hold, fmt.Errorf("%s is not DataHub's metadata service: that is usually at port 8080, or at /api/gms of the front end",
			httpclient.Describe(s.base)))
	}
	_, err = s.call(ctx, "/api/graphql", []byte(`{"query":"{ __typename }"}`))
	return err
}

func (s *server) Close() error { return s.client.Close() }

package catalog

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/ol-agent/ol-agent/naming"
)

type trino struct {
	api
	noSearchPath
}

func openTrino(l logins) (reader, error) {
	login := l.agent
	authority, err := naming.Authority(login.Connection, 8080)
	if err != nil {
		return nil, fmt.Errorf("connection %q %w", login.ID, err)
	}
	config := &tls.Config{}
	switch verify := login.setting("verify"); strings.ToLower(verify) {
	case "false":
		config.InsecureSkipVerify = true
	case "true":
	default:
		config.RootCAs, err = readAuthorities(verify)
	}
	protocol := cmp.Or(login.setting("protocol"), "http")
	t := &trino{api: newAPI(protocol+"://"+authority, config)}
	t.header.Set("X-Trino-User", cmp.Or(login.User, clientName))
	t.header.Set("X-Trino-Source", clientName)
	if token := login.setting("jwt__token"); token != "" {
		t.header.Set("Authorization", "Bearer "+token)
	} else if login.Password != "" {
		t.header.Set("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(login.User+":"+login.Password)))
	}
	if protocol != "https" && t.header.Get("Authorization") != "" {
		return nil, fmt.Errorf("connection %q would send its password in the clear: set protocol to https in its extra", login.ID)
	}
	return t, err
}

func (t *trino) columns(ctx context.Context, database string, tables []naming.TableRef) ([]column, error) {
	query := columnsQuery(quoteName(database)+".information_schema.columns", "table_schema", "data_type", tables, func(value string) string {
		return "'" + strings.ReplaceAll(value, "'", "''") + "'"
	})
	var rows [][]string
	for method, path, body := http.MethodPost, "/v1/statement", []byte(query); ; {
		var page struct {
			NextURI string
			Data    [][]string
			Error   *struct{ Message string }
		}
		if _, err := t.call(ctx, method, path, body, &page); err != nil {
			return nil, err
		}
		if page.Error != nil {
			return nil, errors.New(page.Error.Message)
		}
		rows = append(rows, page.Data...)
		next, err := url.Parse(page.NextURI)
		if page.NextURI == "" || err != nil {
			return toColumns(rows, err)
		}
		method, path, body = http.MethodGet, next.RequestURI(), nil
	}
}

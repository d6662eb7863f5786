package catalog

import (
	"cmp"
	"context"
	"crypto"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/youmark/pkcs8"

	"github.com/ol-agent/ol-agent/naming"
)

// snowflake uses the SQL API, which takes a key pair or a programmatic access
// token, but no password.
type snowflake struct {
	api
	noSearchPath
	login Login
	key   *rsa.PrivateKey
}

func openSnowflake(l logins) (reader, error) {
	login := l.agent
	host := login.setting("account")
	if region := login.setting("region"); region != "" {
		host += "." + region
	}
	s := &snowflake{api: newAPI("https://"+cmp.Or(login.setting("host"), host+".snowflakecomputing.com"), nil), login: login}
	s.header.Set("Content-Type", "application/json")
	var err error
	if s.key, err = snowflakeKey(login); err != nil {
		return nil, fmt.Errorf("the private key of connection %q: %w", login.ID, err)
	}
	return s, nil
}

// snowflakeKey returns nil for a connection without a key.
func snowflakeKey(login Login) (key *rsa.PrivateKey, err error) {
	text := []byte(login.setting("private_key_content"))
	if file := login.setting("private_key_file"); file != "" {
		if text, err = os.ReadFile(file); err != nil {
			return nil, err
		}
	} else if decoded, err := base64.StdEncoding.DecodeString(string(text)); err == nil {
		// Newer providers keep the content in base64.
		text = decoded
	}
	if len(text) == 0 {
		return nil, nil
	}
	block, _ := pem.Decode(text)
	if block == nil {
		return nil, errors.New("it is not in PEM format")
	}
	if block.Type != "ENCRYPTED PRIVATE KEY" {
		return pkcs8.ParsePKCS8PrivateKeyRSA(block.Bytes)
	}
	return pkcs8.ParsePKCS8PrivateKeyRSA(block.Bytes, []byte(login.Password))
}

func (s *snowflake) authorize() (err error) {
	kind, token := "PROGRAMMATIC_ACCESS_TOKEN", s.login.Password
	if s.key != nil {
		kind = "KEYPAIR_JWT"
		token, err = s.signedToken()
	}
	s.header.Set("Authorization", "Bearer "+token)
	s.header.Set("X-Snowflake-Authorization-Token-Type", kind)
	return err
}

func (s *snowflake) signedToken() (string, error) {
	public, err := x509.MarshalPKIXPublicKey(&s.key.PublicKey)
	if err != nil {
		return "", err
	}
	fingerprint := sha256.Sum256(public)
	account, _, _ := strings.Cut(s.login.setting("account"), ".")
	user := strings.ToUpper(account + "." + s.login.User)
	claims, err := json.Marshal(map[string]any{
		"iss": user + ".SHA256:" + base64.StdEncoding.EncodeToString(fingerprint[:]), "sub": user,
		"iat": time.Now().Unix(), "exp": time.Now().Add(10 * time.Minute).Unix(),
	})
	if err != nil {
		return "", err
	}
	encode := base64.RawURLEncoding.EncodeToString
	unsigned := encode([]byte(`{"alg":"RS256","typ":"JWT"}`)) + "." + encode(claims)
	digest := sha256.Sum256([]byte(unsigned))
	signature, err := rsa.SignPKCS1v15(nil, s.key, crypto.SHA256, digest[:])
	return unsigned + "." + encode(signature), err
}

func (s *snowflake) columns(ctx context.Context, database string, tables []naming.TableRef) ([]column, error) {
	if database == "" {
		return nil, nil
	}
	if err := s.authorize(); err != nil {
		return nil, err
	}
	bindings := map[string]any{}
	request := map[string]any{"bindings": bindings}
	request["statement"] = columnsQuery(quoteName(database)+".INFORMATION_SCHEMA.COLUMNS", "TABLE_SCHEMA", "DATA_TYPE", tables, func(value string) string {
		bindings[strconv.Itoa(len(bindings)+1)] = map[string]string{"type": "TEXT", "value": value}
		return "?"
	})
	// The API takes these names as they are stored.
	for _, key := range []string{"warehouse", "role"} {
		if name := s.login.setting(key); name != "" {
			request[key] = strings.ToUpper(name)
		}
	}
	body, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	return toColumns(s.execute(ctx, body))
}

func (s *snowflake) execute(ctx context.Context, request []byte) ([][]string, error) {
	const statements = "/api/v2/statements"
	var result struct {
		StatementHandle   string
		Data              [][]string
		ResultSetMetaData struct{ PartitionInfo []json.RawMessage }
	}
	status, err := s.call(ctx, http.MethodPost, statements, request, &result)
	path := statements + "/" + url.PathEscape(result.StatementHandle)
	for err == nil && status == http.StatusAccepted {
		if err = pause(ctx); err == nil {
			status, err = s.call(ctx, http.MethodGet, path, nil, &result)
		}
	}
	for partition := 1; err == nil && partition < len(result.ResultSetMetaData.PartitionInfo); partition++ {
		var more struct{ Data [][]string }
		_, err = s.call(ctx, http.MethodGet, path+"?partition="+strconv.Itoa(partition), nil, &more)
		result.Data = append(result.Data, more.Data...)
	}
	return result.Data, err
}

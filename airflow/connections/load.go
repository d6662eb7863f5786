package connections

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/fernet/fernet-go"
)

// known is a connection, or the reason why its definition cannot be read.
type known struct {
	Full
	err error
}

type byID map[string]known

func (s *Store) define(id, origin string, c Full, err error) known {
	if err != nil {
		err = fmt.Errorf("%w: %q in %s cannot be read: %w", ErrUnknown, id, origin, err)
		s.warnOnce(err.Error())
	}
	c.seal(id, s.options.Masker)
	return known{c, err}
}

// loadEnvironment keys connections in upper case, as Airflow looks them up.
func (s *Store) loadEnvironment() byID {
	found := byID{}
	for name, value := range s.options.Env {
		if id, ok := strings.CutPrefix(name, "AIRFLOW_CONN_"); ok && value != "" {
			c, err := parse(value)
			if err != nil {
				s.options.Masker.AddFrom("uri", value)
			}
			found[id] = s.define(strings.ToLower(id), name, c, err)
		} else if key, ok := strings.CutPrefix(name, "AIRFLOW_VAR_"); ok {
			s.options.Masker.AddFrom(key, value)
		}
	}
	return found
}

func (s *Store) loadFiles() (byID, error) {
	variables, errVariables := s.readFile(s.options.VariablesFile)
	for key, value := range variables {
		s.options.Masker.AddFrom(key, asText(value))
	}
	entries, err := s.readFile(s.options.ConnectionsFile)
	if err != nil {
		return nil, errors.Join(err, errVariables)
	}
	found := byID{}
	for id, entry := range entries {
		c, err := parseEntry(entry)
		found[id] = s.define(id, s.options.ConnectionsFile, c, err)
	}
	return found, errVariables
}

func (s *Store) loadTables(ctx context.Context) (byID, error) {
	if s.options.Rows == nil {
		return byID{}, nil
	}
	variables, errVariables := s.options.Rows.Variables(ctx)
	for _, row := range variables {
		value, _ := s.decrypt(row.Value, row.Encrypted)
		s.options.Masker.AddFrom(row.Key, value)
	}
	rows, err := s.options.Rows.Connections(ctx)
	if err != nil {
		return nil, errors.Join(err, errVariables)
	}
	found := byID{}
	for _, row := range rows {
		password, passwordRead := s.decrypt(row.Password, row.PasswordEncrypted)
		extra, extraRead := s.decrypt(row.Extra, row.ExtraEncrypted)
		c := Full{Login: row.Login, Password: password, passwordEncrypted: !passwordRead}
		c.Type, c.Host, c.Port, c.Schema, c.ExtraEncrypted = row.Type, row.Host, row.Port, row.Schema, !extraRead
		decode(extra, &c.Extra)
		found[row.ID] = s.define(row.ID, "the connection table", c, nil)
	}
	return found, errVariables
}

func (s *Store) decrypt(text string, encrypted bool) (plain string, ok bool) {
	if !encrypted || text == "" {
		return text, true
	}
	const anyAge = 0
	message := fernet.VerifyAndDecrypt([]byte(text), anyAge, s.keys)
	if message == nil && len(s.keys) > 0 {
		s.warnOnce("[core] fernet_key does not decrypt some of Airflow's connections or variables: their extras are unknown, and their secrets are masked only where their place gives them away")
	}
	return string(message), message != nil
}

// parseKeys reads Airflow's list of keys, which has several during a rotation.
func parseKeys(list string) ([]*fernet.Key, error) {
	var keys []*fernet.Key
	for text := range strings.SplitSeq(list, ",") {
		if text = strings.TrimSpace(text); text == "" {
			continue
		}
		key, err := fernet.DecodeKey(text)
		if err != nil {
			return nil, errors.New("[core] fernet_key is not a Fernet key, which is 32 bytes in URL-safe base64")
		}
		keys = append(keys, key)
	}
	return keys, nil
}

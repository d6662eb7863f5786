package airflow

import "context"

// ConnectionRow is a row of Airflow's connection table, as stored.
type ConnectionRow struct {
	ID, Type, Host, Schema, Login, Password, Extra string
	Port                                           int
	PasswordEncrypted, ExtraEncrypted              bool
}

// VariableRow is a row of Airflow's variable table, as stored.
type VariableRow struct {
	Key, Value string
	Encrypted  bool
}

// Connections reads the connection table. Its grant is optional: a *SetupError
// says that it is missing.
func (d *Database) Connections(ctx context.Context) (rows []ConnectionRow, err error) {
	var row ConnectionRow
	err = reader{database: d, querier: d.db}.each(ctx, "connection", `SELECT c.conn_id, c.conn_type, c.host, c.schema,
		c.login, c.password, c.extra, c.port, c.is_encrypted, c.is_extra_encrypted FROM @connection c`, nil,
		[]any{
			&row.ID, nullable(&row.Type), nullable(&row.Host), nullable(&row.Schema), nullable(&row.Login), nullable(&row.Password),
			nullable(&row.Extra), nullable(&row.Port), nullable(&row.PasswordEncrypted), nullable(&row.ExtraEncrypted),
		}, func() { rows, row = append(rows, row), ConnectionRow{} })
	return rows, err
}

// Variables reads the variable table, on the same terms as Connections.
func (d *Database) Variables(ctx context.Context) (rows []VariableRow, err error) {
	var row VariableRow
	err = reader{database: d, querier: d.db}.each(ctx, "variable", "SELECT v.key, v.val, v.is_encrypted FROM @variable v", nil,
		[]any{nullable(&row.Key), nullable(&row.Value), nullable(&row.Encrypted)},
		func() { rows, row = append(rows, row), VariableRow{} })
	return rows, err
}

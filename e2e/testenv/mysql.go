package testenv

import (
	"database/sql"
	"fmt"
	"os/exec"
	"os/user"
	"path/filepath"
	"testing"
	"time"

	_ "github.com/go-sql-driver/mysql" // The "mysql" driver.
)

// MySQL starts a real server until the test ends, and returns the SQLAlchemy
// URLs of an empty database: the owner's, and that of a user with only SELECT.
// Each setting is an option of mysqld without its dashes.
func MySQL(t testing.TB, settings ...string) (ownerURL, readerURL string) {
	t.Helper()
	mysqld := filepath.Join(Tool(t, "mysql"), "bin", "mysqld")
	dir, err := scratchDir("mysql")
	must(t, err)
	me, err := user.Current()
	must(t, err)
	common := []string{"--no-defaults", "--user=" + me.Username, "--datadir=" + filepath.Join(dir, "data")}
	Run(t, exec.Command(mysqld, append(common, "--initialize-insecure")...))

	port, socket := FreePort(t), filepath.Join(dir, "socket")
	args := append(common, "--bind-address=127.0.0.1", fmt.Sprint("--port=", port), "--socket="+socket, "--mysqlx=OFF", //nolint:gocritic // common is not used again.
		"--skip-log-bin", "--innodb-flush-log-at-trx-commit=0", "--performance-schema=OFF")
	for _, setting := range settings {
		args = append(args, "--"+setting)
	}
	db, err := sql.Open("mysql", "root@unix("+socket+")/?multiStatements=true")
	must(t, err)
	defer db.Close()
	Start(t, exec.Command(mysqld, args...)).Await(t, 5*time.Minute, db.Ping)
	// The reader's password must be escaped in a URL.
	_, err = db.Exec(fmt.Sprintf(`CREATE DATABASE airflow CHARACTER SET utf8mb4 COLLATE utf8mb4_unicode_ci;
		CREATE USER airflow IDENTIFIED BY '%s'; GRANT ALL ON airflow.* TO airflow;
		CREATE USER ol_agent IDENTIFIED BY '%s@/%%'; GRANT SELECT ON airflow.* TO ol_agent;
		ALTER USER root@localhost ACCOUNT LOCK`, PostgresPassword, ReaderPassword))
	must(t, err)
	return fmt.Sprintf("mysql+pymysql://airflow:%s@127.0.0.1:%d/airflow", PostgresPassword, port),
		fmt.Sprintf("mysql+mysqldb://ol_agent:%s%%40%%2F%%25@127.0.0.1:%d/airflow?ssl_mode=REQUIRED&charset=utf8mb4", ReaderPassword, port)
}

package testenv_test

import (
	"testing"

	"github.com/ol-agent/ol-agent/e2e/testenv"
)

func TestEachCallGetsAnEmptyDatabase(t *testing.T) {
	for range 2 {
		testenv.Exec(t, testenv.Postgres(t), "CREATE TABLE only_once (id int)")
	}
}

func TestOwnServerKeepsItsRowsAcrossACrash(t *testing.T) {
	server := testenv.StartPostgres(t)
	url := server.NewDatabase(t)
	testenv.Exec(t, url, "CREATE TABLE kept AS SELECT 7 AS id")

	server.Crash()
	db := testenv.Open(t, url)
	if db.Ping() == nil {
		t.Fatal("the server still answers")
	}
	server.Start(t)

	var id int
	if err := db.QueryRow("SELECT id FROM kept").Scan(&id); err != nil || id != 7 {
		t.Fatalf("got %d, %v", id, err)
	}
}

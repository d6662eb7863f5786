package airflow

import (
	"net/url"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestAURLReadsAsSQLAlchemyReadsIt(t *testing.T) {
	for text, want := range map[string]address{
		"postgresql+psycopg2://air:p%40ss@db:6432/airflow?sslmode=require": {
			"postgresql", "air", "p@ss", "db", "6432", "airflow", url.Values{"sslmode": {"require"}},
		},
		"PostgreSQL://air:a/b?c#d:100%@[::1]/airflow":     {"postgresql", "air", "a/b?c#d:100%", "::1", "", "airflow", url.Values{}},
		"postgresql://air%40server@/airflow?host=/run/pg": {"postgresql", "air@server", "", "", "", "airflow", url.Values{"host": {"/run/pg"}}},
		"mysql+mysqldb://air:@db/airflow":                 {"mysql", "air", "", "db", "", "airflow", url.Values{}},
		"sqlite:////opt/air@flow/airflow.db":              {"sqlite", "", "", "", "", "/opt/air@flow/airflow.db", url.Values{}},
		"sqlite:///airflow.db":                            {"sqlite", "", "", "", "", "airflow.db", url.Values{}},
	} {
		got, err := parseAddress(text)
		if diff := cmp.Diff(want, got, cmp.AllowUnexported(address{})); diff != "" || err != nil {
			t.Errorf("%q: %v\n%s", text, err, diff)
		}
	}
	for _, text := range []string{"", "db:5432/airflow", "postgresql://air:p@ss@db/airflow", "postgresql://db:port/airflow"} {
		if got, err := parseAddress(text); err == nil {
			t.Errorf("%q reads as %#v", text, got)
		}
	}
}

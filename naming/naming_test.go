package naming

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/ol-agent/ol-agent/lineage"
)

// The names that the providers also make are compared with theirs in package extractors.

// connection reads "type host schema extra", where "-" is empty.
func connection(t *testing.T, text string) lineage.Connection {
	words := append(strings.SplitN(text, " ", 4), "-", "-", "-")
	for i, word := range words {
		words[i] = strings.TrimPrefix(word, "-")
	}
	var extra map[string]any
	if words[3] != "" {
		if err := json.Unmarshal([]byte(words[3]), &extra); err != nil {
			t.Fatal(err)
		}
	}
	return lineage.Connection{ID: "c", Type: words[0], Host: words[1], Schema: words[2], Extra: Coordinates(words[0], "scott", extra)}
}

func show(id lineage.DatasetID, err error) string {
	if err != nil {
		return "error: " + err.Error()
	}
	return id.Namespace + " " + id.Name
}

func check(t *testing.T, subject, got, want string) {
	t.Helper()
	if reason, isError := strings.CutPrefix(want, "error: "); got != want && (!isError || !strings.HasPrefix(got, "error: ") || !strings.Contains(got, reason)) {
		t.Errorf("%s: got %q, want %q", subject, got, want)
	}
}

func TestTables(t *testing.T) {
	for _, c := range [][3]string{
		{"postgres DB.corp Shop", `Raw."Orders"`, "postgres://db.corp:5432 Shop.raw.Orders"},
		{"postgres db:6432", "T", "postgres://db:6432 public.t"},
		{"postgres ::1 d", "t", "postgres://[::1]:5432 d.public.t"},
		{`postgres db d {"options":"-c search_path=Raw,public -c x=1"}`, "t", "postgres://db:5432 d.raw.t"},
		{`postgres db d {"options":"-c search_path=$user,raw"}`, "t", "postgres://db:5432 d.raw.t"},
		{`postgres db d {"redshift":"False"}`, "t", "postgres://db:5432 d.public.t"},
		{"postgres - d", "t", "error: names no host"},
		{"postgres db d", "(", "error: not the name of a table"},
		{"redshift c.x.cn-north-1.redshift.amazonaws.com.cn Dev", `"Raw"."T"`, "redshift://c.cn-north-1:5439 dev.raw.t"},
		{`redshift dwh d {"iam":true,"cluster_identifier":"c"}`, "t", "error: no AWS region"},
		{`snowflake - - {"extra__snowflake__account":"org-a","extra__snowflake__database":"old","database":"shop"}`, `"lower"`, "snowflake://org-a SHOP.PUBLIC.lower"},
		{`snowflake - "core" {"account":"XY1.us-east-2.aws.privatelink"}`, "db..t", "snowflake://xy1.us-east-2.aws DB.PUBLIC.T"},
		{"snowflake", "t", "error: names no account"},
		{"mysql db Shop", "`Orders`", "mysql://db:3306 Shop.Orders"},
		{"mysql db", "t", "error: has no schema"},
		{"mssql db Shop", "Other..[My T]", "mssql://db:1433 Other.dbo.My T"},
		{"mssql db Shop", "far.d.s.t", "error: linked server"},
		{`oracle db hr {"service_name":"orcl"}`, "t", "oracle://db:1521 orcl.HR.T"},
		{`oracle db - {"sid":"XE"}`, "t", "oracle://db:1521 XE.SCOTT.T"},
		{"teradata db", "t", "teradata://db:1025 scott.t"},
		{"trino https://me:pw@T.corp:8443/ui Web", "T", "trino://t.corp:8443 hive.web.t"},
		{"trino t", "t", "error: has no schema"},
		{`athena - - {"region_name":"r"}`, "AWSDataCatalog.Web.T", "awsathena://athena.r.amazonaws.com AwsDataCatalog.web.t"},
		{`gcpbigquery - - {"keyfile_dict":"{\"project_id\":\"my-p\"}"}`, "`D.T`", "bigquery my-p.D.T"},
		{"gcpbigquery", "d.t", "error: has no project"},
		{"jdbc jdbc:sqlserver://ms:1433;databaseName=Shop;password=pw", "t", "sqlserver://ms:1433 Shop.dbo.t"},
		{"jdbc jdbc:oracle:thin:me/pw@//ora:1521/ORCL", "hr.t", "oracle://ora:1521 ORCL.HR.T"},
		{"jdbc jdbc:mysql://me:pw@my:3306/shop?password=pw", "t", "mysql://my:3306 shop.t"},
		{"jdbc jdbc:h2:mem:test", "t", "error: no host"},
		{"duckdb md:shop?motherduck_token=pw", "t", "duckdb://md:shop shop.main.t"},
		{"duckdb", "t", "error: in-memory"},
		{"spark_sql thrift:10001", "T", "spark://thrift:10001 default.t"},
		{"http web", "t", "error: no database type"},
	} {
		var dataset lineage.Dataset
		db, err := DatabaseOf(connection(t, c[0]))
		if err == nil {
			dataset, err = db.Table(c[1])
		}
		check(t, c[0], show(dataset.DatasetID, err), c[2])
	}
}

func TestEncryptedExtraIsNotTakenForEmpty(t *testing.T) {
	conn := connection(t, "trino t web")
	conn.ExtraEncrypted = true
	_, err := DatabaseOf(conn)
	check(t, "trino", show(lineage.DatasetID{}, err), "error: fernet_key")
}

func TestCoordinatesHoldNoSecret(t *testing.T) {
	conn := connection(t, `wasb - - {"connection_string":"AccountName=store;AccountKey=pw","sas_token":"pw","options":"-c key=pw",`+
		`"keyfile_dict":{"project_id":"p","private_key":"pw"}}`)
	check(t, "extra", fmt.Sprint(conn.Extra), "map[account:store key_project:p user:scott]")
	for host, want := range map[string]string{"-": "scott", "https://acme.blob.core.windows.net/": "acme", "plain": "scott"} {
		account, _ := StorageAccount(connection(t, "wasb "+host))
		check(t, host, account, want)
	}
}

func TestLocations(t *testing.T) {
	for location, want := range map[string]string{
		"s3a://key:pw@b/in/":                           "s3://b in",
		"S3://b/day=*/part.csv":                        "s3://b /",
		"gcs://b/in/part-*.csv":                        "gs://b in",
		"azure://acme.blob.core.windows.net/box/in/a":  "wasbs://box@acme in/a",
		"abfss://box@acme.dfs.core.windows.net/in?s=1": "abfss://box@acme.dfs.core.windows.net in",
		"hdfs://node:8020/in":                          "hdfs://node:8020 /in",
		"/tmp/in/*.csv":                                "file /tmp/in",
		"*.csv":                                        "error: names no host",
		"s3://b/***/a":                                 "error: masked",
	} {
		check(t, location, show(Location(location)), want)
	}
}

func TestAssetsThatNameNothing(t *testing.T) {
	for uri, want := range map[string]string{
		"orders": "error: not the URI", "x-mine://a": "error: not the URI", "s3://": "error: no naming rule",
		"postgres://me:pw@db/only/two": "error: postgres://db/only/two", "mysql://db//t": "error: no naming rule",
	} {
		check(t, uri, show(Asset(uri)), want)
	}
}

func TestScript(t *testing.T) {
	db, err := DatabaseOf(connection(t, `snowflake - core {"account":"a-b","database":"d"}`))
	if err != nil {
		t.Fatal(err)
	}
	script := db.Script(`COPY INTO t FROM @stage; INSERT INTO t (a) SELECT x FROM s; INSERT INTO D.CORE."T" (A, "b") SELECT y, "z" FROM core.S`)
	var got []string
	for _, column := range script.Outputs[0].Columns {
		for _, source := range column.Sources {
			got = append(got, column.Name+"="+source.Name+"."+source.Column)
		}
	}
	check(t, "one table in several spellings", fmt.Sprint(len(script.Inputs), len(script.Outputs), got, script.Notes),
		"1 1 [A=D.CORE.S.X A=D.CORE.S.Y b=D.CORE.S.z] [the stage @stage has no name outside its database]")

	problems := db.Script(strings.Repeat("CALL p();", 50)).Problems
	if len(problems) != maxScriptProblems || !strings.HasSuffix(problems[len(problems)-1].Message, "(and 30 more)") {
		t.Errorf("got %v", problems)
	}
}

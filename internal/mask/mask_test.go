package mask

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"sync"
	"testing"
)

var marked = regexp.MustCompile(`(?s)«(.*?)»`)

// checkMarked expects exactly what stands between « and » to be masked, and a
// second masking to change nothing.
func checkMarked(t *testing.T, mask func(string) string, cases ...string) {
	t.Helper()
	for _, c := range cases {
		input, want := marked.ReplaceAllString(c, "$1"), marked.ReplaceAllString(c, Mask)
		if got := mask(input); got != want {
			t.Errorf("masked %s\n   got %s\n  want %s", input, got, want)
		} else if again := mask(got); again != got {
			t.Errorf("masked %s again, and got %s", got, again)
		}
	}
}

func TestTextMasksSecretsByTheirPlace(t *testing.T) {
	checkMarked(t, New(Options{}).Text,
		`postgresql+psycopg2://etl:«pw»@db:5432/shop?sslmode=require`,
		`redis://:«p@ss:w0rd»@cache:6379/0 and amqp://a:«b/c#d»@mq/`,
		`git clone https://«0123456789abcdef0123»@example.com/x.git`,
		`jdbc:sqlserver://h:1433;user=sa;password=«x1»;database=shop`,
		`Driver={x};UID=sa;PWD={«a;b c»};Database=shop`,
		`DefaultEndpointsProtocol=https;AccountName=lake;AccountKey=«YWJj+/==»;EndpointSuffix=core.windows.net`,
		`jdbc:oracle:thin:scott/«tiger»@//db:1521/orcl`, `sqlplus -s scott/«tiger»@orcl @load.sql`,
		`https://h/x?sv=1&sig=«abc%3D»&se=2`, `https://h/x?X-Amz-Credential=«a/b»&X-Amz-Signature=«f00»`,
		`https://h/x?access_token=«abc»&page=2`, `https://hooks.slack.com/services/«T0/B0/xyz»`,
		`PGPASSWORD=«abc» psql -h db`, `export DB_PASSWORD='«a b»' && run`, `export API_KEY="«a\"b»"; run`,
		`run --password '«$ECRET1»'`,
		`run --password «abc» --user etl`, `run --api-key=«abc»`, `run --token '«a b»' x`,
		`mysql -uroot -p«abc» shop`, `/usr/bin/mysqldump -p'«a b»' shop`, `sshpass -p «abc» ssh -p 22 h`, `sqlcmd -U sa -P «abc»`,
		`curl -u etl:«abc» https://h`, `curl -H "Authorization: Bearer «abc.def»" https://h`, `curl -H 'X-Api-Key: «abc»'`,
		`curl -d '{"user": "etl", "password": "«a b»"}'`, `curl -d "{\"password\": \"«a b»\"}"`,
		`spark-submit --conf spark.hadoop.fs.s3a.secret.key=«abc» job.py`,
		`aws configure set aws_secret_access_key «abc/def»`,
		`failed for {'password': '«abc»', 'user': 'etl'}`, `connect(host='db', password='«abc»')`, `password: «abc»`,
		`psql -c "ALTER USER etl PASSWORD '«abc»'"`, `mysql -e "CREATE USER u IDENTIFIED BY '«abc»'"`,
		"-----BEGIN RSA PRIVATE KEY-----«\nMIIE\nabcd\n»-----END RSA PRIVATE KEY-----",
		`snowsql -q "COPY INTO t FROM @s CREDENTIALS=(AWS_SECRET_KEY='«abc»')"`, `Auth(password=«SecretStr(»'«abc»'))`,
		`Truncated. "copy t from 's3://b'\ncredentials '«abc`+"»",
		`key «AKIAIOSFODNN7EXAMPLE» was refused`, `sent «eyJhbGciOiJIUzI1NiJ9.eyJhIjoxfQ.c2ln»`,
		"(psycopg2.Error) duplicate key\n[SQL: INSERT INTO t VALUES (%(a)s)]\n[parameters: «{'a': [1]}»]\n(Background)",
	)
}

func TestTextLeavesWhatIsNoSecret(t *testing.T) {
	checkMarked(t, New(Options{}).Text,
		`abfss://a-long-container-name@lake.dfs.core.windows.net/x`, `http://h:8080/users/a@b.c`, `http://[::1]:80/a@b`,
		`sftp://etl@host:22/in`, `s3://bucket/tokens/part=1/x.csv`, `mongodb://a:1,b:2/db?x=a@b`,
		`PGPASSWORD=$DB_PASSWORD psql`, `run --password "${SECRET}"`, `run --token {{ var.value.t }}`, `run --password '{{ conn.x.password }}'`,
		`TOKEN=$(cat /run/t) run`, `postgres://etl:$PASSWORD@db/x`, `mysql -p shop`, `mkdir -p out`, `docker login --password-stdin registry`,
		`PWD=/opt/airflow`, `password= user=etl`, `password authentication failed for user "etl"`, `rows are identified by id`,
		`secret_conn_id=vault`, `Connection(password=None)`, `--secret-name prod`, `records_new=5`, `bypass=1`,
		`mysql -e 'select 1' && mkdir -pv out`,
	)
}

func TestSQLMasksCredentialClauses(t *testing.T) {
	checkMarked(t, New(Options{}).SQL,
		`COPY t FROM 's3://b/k' CREDENTIALS '«aws_access_key_id=A;aws_secret_access_key=B»' CSV`,
		`UNLOAD ('select 1') TO 's3://b' WITH CREDENTIALS AS '«x»'`,
		`copy t from 's3://b/k' access_key_id '«A»' secret_access_key '«B»' session_token '«C»' master_symmetric_key '«D»'`,
		`COPY INTO t FROM 's3://b' CREDENTIALS = (AWS_KEY_ID='«A»' AWS_SECRET_KEY='«B»') ENCRYPTION=(MASTER_KEY='«C»') PATTERN='.*'`,
		`COPY INTO t FROM 'abfss://c@a/x' WITH (CREDENTIAL (AZURE_SAS_TOKEN = '«sv=1»'))`,
		`CREATE SECRET (TYPE s3, KEY_ID '«A»', SECRET '«B»', REGION 'eu-west-1')`,
		`CREATE ROLE etl LOGIN ENCRYPTED PASSWORD '«it''s»'`, `ALTER ROLE etl PASSWORD E'«a\'b»' VALID UNTIL 'infinity'`,
		`ALTER ROLE etl PASSWORD $$«a'b»$$`, `ALTER ROLE etl PASSWORD $p$«ab»$p$`, "ALTER ROLE etl PASSWORD\n  '«abc»'",
		`ALTER ROLE etl PASSWORD /* new */ '«abc»'`, `ALTER ROLE etl PASSWORD'«abc»'`,
		`ALTER ROLE etl PASSWORD '«$ECRET1»'`, `ALTER ROLE etl PASSWORD '«{abc}»'`,
		`CREATE LOGIN etl WITH PASSWORD = N'«abc»'`, `CREATE USER etl AS PERM = 1e6, PASSWORD = «abc»;`,
		`CREATE USER etl IDENTIFIED BY «abc» DEFAULT TABLESPACE users`, `ALTER USER etl IDENTIFIED BY "«a b»" REPLACE «old»`,
		`CREATE USER 'u'@'%' IDENTIFIED WITH caching_sha2_password BY '«abc»'`, `SET PASSWORD FOR 'u'@'h' = PASSWORD('«abc»')`,
		`CREATE USER MAPPING FOR etl SERVER s OPTIONS (user 'etl', password '«abc»')`,
		`CREATE TABLE t USING jdbc OPTIONS (url "jdbc:mysql://h/d?password=«a»", password "«b»")`,
		`CREATE TABLE t WITH ('connector' = 'jdbc', 'password' = '«abc»')`,
		`SET fs.s3a.secret.key=«abc/def»; SELECT 1`, `SET s3_secret_access_key = '«abc»'`, ".LOGON h/etl,«abc»\nSELECT 1",
		`SELECT * FROM dblink('host=db password=«abc»', 'select 1') AS t(a int)`, `ATTACH 'postgres://etl:«abc»@db/x' AS pg`,
		`EXECUTE 'ALTER ROLE etl PASSWORD ''«abc»'''`, `DO $$ BEGIN ALTER ROLE etl PASSWORD '«abc»'; END $$`,
		`UPDATE users SET password = '«abc»' WHERE id = 1`, "-- it's password=«abc»\nSELECT 1",
		`SELECT 'C:\', 1; ALTER ROLE etl PASSWORD '«abc»'`, `SELECT 'it\'s'; ALTER ROLE etl PASSWORD '«abc»'`,
		`SELECT * FROM s3('https://b/k', '«A»', '«B»', 'CSV')`, `SELECT * FROM mysql('h:3306', 'shop', 'orders', 'etl', '«abc»')`,
		`SELECT pgp_sym_encrypt(lower(a), '«key»', 'cipher-algo=aes256') FROM t`,
	)
}

func TestSQLKeepsNamesAndStructure(t *testing.T) {
	checkMarked(t, New(Options{}).SQL,
		`UPDATE users SET password = s.password, token = md5(x) FROM staging s`,
		`SELECT 'invalid token' AS why, 'password=' || p || ';' FROM secrets "s" WHERE kind IN ('token', 'x')`,
		`SELECT a.token FROM a JOIN "b" ON a.token = "b"."token"`, `SELECT token::text FROM t`,
		`CREATE TABLE credentials (id int, kind text DEFAULT 'x')`, `INSERT INTO credentials (id, token) VALUES (1, x)`,
		`COPY t FROM 's3://b/k' IAM_ROLE 'arn:aws:iam::1:role/r'`, `ALTER ROLE etl PASSWORD '{{ conn.x.password }}'`,
		`SELECT * FROM t WHERE token_type = 'refresh'`, `SELECT * FROM s3('https://b/k', 'CSV', 'a Int32')`,
		`SELECT a-token=b FROM t WHERE x LIKE 'a\_%' ESCAPE '\' AND token = y`,
	)
}

func TestKnownSecretsAreMaskedInEverySpelling(t *testing.T) {
	m := New(Options{})
	m.Add(`p@ss w'rd/"1`, "Zx81kq-long", "kq-long-tail9", "line one 11\nline two 22")
	checkMarked(t, m.Text,
		`a«p@ss w'rd/"1»b`, `«p%40ss+w%27rd%2F%221»`, `«p%40ss%20w%27rd/%221»`, `«p@ss w''rd/"1»`, `«p@ss w'rd/\"1»`,
		`«Zx81kq-long-tail9» overlap`, `only «line two 22» here`, "«"+base64.StdEncoding.EncodeToString([]byte("Zx81kq-long"))[:15]+"»=",
	)
	checkMarked(t, m.SQL, `SELECT 1 FROM t_«Zx81kq-long»`)
}

func TestAnOrdinaryWordIsMaskedOnlyWhereItStandsAsAValue(t *testing.T) {
	m := New(Options{})
	m.Add("orders", "postgres", "12345", "airflow", "etl")
	checkMarked(t, m.SQL,
		`INSERT INTO raw.orders SELECT orders_id, 12345 FROM orders JOIN "orders" USING (id)`,
		`COPY orders FROM 's3://orders/orders/orders.csv'`, `SELECT login('etl', '«orders»', '«12345»') -- «postgres»`,
	)
	checkMarked(t, m.Text,
		`login with «orders» failed.`, `the password is «orders».`, `tool -p«orders»`, `tool u/«orders»@h`,
		`postgres://db/orders raw.orders reorders load-orders airflow etl 123456`,
	)
	checkMarked(t, maskJSON(m), `{"table":"orders","s3_key":"orders","postgres_conn_id":"postgres","orders":1,"x":"«orders»"}`)
}

func TestOnlyWordsAndShortNumbersAreOrdinary(t *testing.T) {
	for secret, want := range map[string]bool{
		"orders": true, "Analytics": true, "WAREHOUSE": true, "data_lake": true, "password": true, "123456": true,
		"hunter2": false, "mysecretpw": false, "xkqzjwpfm": false, "camelCase": false, "12345678": false, "correcthorsebattery": false,
	} {
		if got := isOrdinary(secret); got != want {
			t.Errorf("isOrdinary(%q) = %v", secret, got)
		}
	}
}

func maskJSON(m *Masker) func(string) string {
	return func(text string) string { return string(m.JSON(json.RawMessage(text))) }
}

func TestJSONMasksByKey(t *testing.T) {
	checkMarked(t, maskJSON(New(Options{SensitiveKeys: []string{" Tax-Number"}})),
		`{"a": {"dbPassword": "«x»", "APIKey": ["«y»"], "my_tax_number": "«z»"}, "b": "<é>"}`,
		`{"secret": {"id": "«x»", "on": true, "none": null}, "max_tokens": 5, "secret_conn_id": "vault"}`,
		`{"pass\u0077ord": "«a\"b»"}`, `[{"name": "DB_PASSWORD", "value": "«x»"}, {"name": "MODE", "value": "y"}]`,
		`["run", "--password", "«x»", "--user", "etl"]`, `[["api_key", {"default": "«x»"}]]`, `["token", "email"]`,
		`{"body": "{\"token\": \"«x»\", \"n\": 1}"}`, `{"url": "https://u:«x»@h/?a=1&b=2"}`,
		`{"sql": ["UPDATE t SET password = other", "ALTER ROLE r PASSWORD '«x»'"]}`,
		`{"query": {"query": "SELECT @a", "queryParameters": [{"parameterValue": {"value": "«x»"}}]}}`,
		`{"op_kwargs": {"parameters": ["«a»"], "sql": "SELECT %s"}, "notebook": {"parameters": ["b"]}}`,
		`{"task_group": {"children": {"refresh_token": ["operator", "refresh_token"]}}}`,
	)
}

func TestJSONStaysValid(t *testing.T) {
	m := New(Options{})
	m.Add("987654321", "Canary-77")
	deep := strings.Repeat("[", 5000) + `"Canary-77"` + strings.Repeat("]", 5000)
	for input, want := range map[string]string{
		` {"pin": 987654321, "password": 12, "Canary-77": 1}`: `{"pin": "***", "password": "***", "***": 1}`,
		`{"password": "abc`: `"{\"password\": \"***"`,
		deep:                strings.Repeat("[", maxDepth) + `"***"` + strings.Repeat("]", maxDepth),
	} {
		if got := maskJSON(m)(input); got != want {
			t.Errorf("got %.300s, want %.300s", got, want)
		}
	}
}

func TestAddFromLearnsOnlySecrets(t *testing.T) {
	m := New(Options{})
	m.AddFrom("slack_token", "value-one")
	m.AddFrom("settings", `{"user": "etl-user1", "nested": {"password": "value-two"}}`)
	m.AddFrom("uri", "mysql://etl:value%2Dthree@db/shop")
	m.AddFrom("keyfile_dict", `{"project_id": "acme-prod1", "private_key": "value-four"}`)
	m.AddFrom("token_table", "auth.tokens1")
	m.AddFrom("Authorization", "Bearer value-five")
	m.AddFrom("odbc", "UID=etl;Password=value-six;")
	checkMarked(t, m.Text, `«value-one» «value-two» «value-three» «value-four» «value-five» «value-six» etl-user1 acme-prod1 auth.tokens1`)
}

func TestSecretsOfRunsAreForgottenAndOthersAreNot(t *testing.T) {
	m := New(Options{})
	m.Add("lasting-1")
	for i := range 2 * maxPassing {
		m.secrets.add(fmt.Sprintf("run-%d-x", i), passing)
	}
	checkMarked(t, m.Text, fmt.Sprintf("«lasting-1» run-0-x «run-%d-x»", 2*maxPassing-1))
}

func TestWriterKeepsLogLinesValid(t *testing.T) {
	var out bytes.Buffer
	w := New(Options{}).Writer(&out)
	for _, line := range []string{`{"error":"dial \"x://u:abc@h\": password=a\\b","token":"t"}` + "\n", "password=abc\n"} {
		if n, err := w.Write([]byte(line)); n != len(line) || err != nil {
			t.Fatal(n, err)
		}
	}
	if want := `{"error":"dial \"x://u:***@h\": password=***","token":"***"}` + "\npassword=***\n"; out.String() != want {
		t.Errorf("got %s", &out)
	}
}

func TestASecretIsMaskedAsSoonAsItIsAdded(t *testing.T) {
	m := New(Options{})
	var group sync.WaitGroup
	for worker := range 4 {
		group.Go(func() {
			for i := range 200 {
				secret := fmt.Sprintf("s-%d-%d!", worker, i)
				m.Add(secret)
				checkMarked(t, m.Text, "is «"+secret+"»")
			}
		})
	}
	group.Wait()
}

const canary = "Canary-77"

func checkCanary(t *testing.T, m *Masker, text string) {
	t.Helper()
	document := maskJSON(m)(text)
	if !json.Valid([]byte(document)) {
		t.Fatalf("%q is masked as %s, which is not JSON", text, document)
	}
	for _, got := range []string{m.Text(text), m.SQL(text), m.scan(text, pythonCode, nil), document} {
		if strings.Contains(got, canary) {
			t.Fatalf("%q is masked as %q", text, got)
		}
	}
}

func TestAKnownSecretSurvivesNoMixOfClauses(t *testing.T) {
	pieces := append(strings.Fields(`password PASSWORD token identified IDENTIFIED BY with replace values credentials as for set create user
		.logon s3( mysql curl -u -p --password sqlplus Bearer hooks.slack.com [parameters: aws_session_token PWD -----BEGIN -----END
		' ' " " '' """ \ \' \n $ $$ $a$ E N = = : => , ; ( ) [ ] { } {{ }} / @ ? & # -- /* */ :// https x orders é`),
		" ", " ", " ", " ", " ", " ", " ", " ", "\n", " PRIVATE KEY-----", canary)
	m := New(Options{})
	m.Add(canary, "orders")
	random := rand.New(rand.NewPCG(4, 2027))
	for range 50_000 {
		var text strings.Builder
		for range 1 + random.IntN(10) {
			text.WriteString(pieces[random.IntN(len(pieces))] + []string{"", " "}[random.IntN(2)])
		}
		checkCanary(t, m, text.String())
	}
}

func FuzzNoKnownSecretSurvives(f *testing.F) {
	f.Add("ALTER ROLE r PASSWORD E'a", "' -- x://u:p@h")
	f.Add(`{"a": ["--token", "`, `"]}`)
	m := New(Options{})
	m.Add(canary, "orders")
	f.Fuzz(func(t *testing.T, before, after string) { checkCanary(t, m, before+canary+after) })
}

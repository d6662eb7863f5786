package testenv

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func (a *AirflowServer) writeConfig(t testing.TB, port int) {
	t.Helper()
	settings := map[string]string{
		"database.sql_alchemy_conn":     strings.Replace(a.DatabaseURL, "postgresql://", "postgresql+psycopg2://", 1),
		"database.sql_alchemy_schema":   a.options.Schema,
		"api.host":                      "127.0.0.1",
		"api.port":                      strconv.Itoa(port),
		"api.base_url":                  a.URL,
		"core.execution_api_server_url": a.URL + "/execution/",
		"logging.base_log_folder":       a.Logs,
		// Each file is parsed once; Reparse asks for more.
		"dag_processor.min_file_process_interval": "86400",
		"dag_processor.print_stats_interval":      "0",
		// A busy machine must not fail a parse or a task.
		"dag_processor.dag_file_processor_timeout": "300",
		"core.dagbag_import_timeout":               "300",
		"core.task_success_overtime":               "120",
		"workers.execution_api_timeout":            "60",
	}
	if !a.AtLeast(3, 0) {
		maps.Copy(settings, airflow2Settings(a.URL, port))
	} else if !a.AtLeast(3, 1) {
		// The clean-up of Airflow 3.0 retires an asset that is only an inlet, which then fails its task.
		settings["scheduler.parsing_cleanup_interval"] = "86400"
	}
	maps.Copy(settings, StackSettings(t))
	maps.Copy(settings, a.options.Settings)
	WriteConfig(t, a.Home, settings)
}

// StackSettings returns e2e/stack/airflow.env by "section.key".
func StackSettings(t testing.TB) map[string]string {
	t.Helper()
	settings := map[string]string{}
	for line := range strings.Lines(stackFile(t, "airflow.env")) {
		if assignment, ok := strings.CutPrefix(strings.TrimSpace(line), "AIRFLOW__"); ok {
			name, value, _ := strings.Cut(assignment, "=")
			settings[strings.ToLower(strings.Replace(name, "__", ".", 1))] = value
		}
	}
	return settings
}

// WriteConfig writes settings, by "section.key", to airflow.cfg in home.
func WriteConfig(t testing.TB, home string, settings map[string]string) {
	t.Helper()
	var text strings.Builder
	previous := ""
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		section, key, _ := strings.Cut(name, ".")
		if section != previous {
			fmt.Fprintf(&text, "[%s]\n", section)
			previous = section
		}
		fmt.Fprintf(&text, "%s = %s\n", key, strings.NewReplacer("%", "%%", "\n", "\n  ").Replace(settings[name]))
	}
	must(t, os.WriteFile(filepath.Join(home, "airflow.cfg"), []byte(text.String()), 0o600))
}

func airflow2Settings(baseURL string, port int) map[string]string {
	return map[string]string{
		"api.auth_backends":                         "airflow.api.auth.backend.basic_auth",
		"core.dag_file_processor_timeout":           "300",
		"core.min_serialized_dag_fetch_interval":    "0",
		"scheduler.min_file_process_interval":       "86400",
		"scheduler.print_stats_interval":            "0",
		"scheduler.scheduler_zombie_task_threshold": "60",
		"scheduler.zombie_detection_interval":       "3",
		"webserver.base_url":                        baseURL,
		"webserver.secret_key":                      "example-api-key",
		"webserver.web_server_host":                 "127.0.0.1",
		"webserver.web_server_port":                 strconv.Itoa(port),
		"webserver.worker_refresh_batch_size":       "0",
		"webserver.workers":                         "1",
	}
}

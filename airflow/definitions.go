package airflow

import (
	"bytes"
	"compress/zlib"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/ol-agent/ol-agent/airflow/serialized"
	"github.com/ol-agent/ol-agent/lineage"
)

// maxDefinition bounds a serialized DAG once it is decompressed.
const maxDefinition = 256 << 20

// Versions reads hashes alone, so that an unchanged definition is not read again.
func (d *Database) Versions(ctx context.Context, dags []DAGRef) (map[DAGRef]Version, error) {
	r, err := d.reader(ctx)
	if err != nil {
		return nil, err
	}
	found := make(map[DAGRef]Version, len(dags))
	var pinned uuids
	for _, ref := range dags {
		if ref.VersionID != "" && r.versioned {
			pinned = append(pinned, ref.VersionID)
		}
	}
	for page := range slices.Chunk(pinned, listLimit) {
		if err := r.versions(ctx, "v.id IN ?", page, func(v Version) { found[v.DAGRef] = v }); err != nil {
			return nil, err
		}
	}
	var others []string
	for _, ref := range dags {
		if _, ok := found[ref]; !ok {
			others = append(others, ref.DAGID)
		}
	}
	filter := "s.dag_id IN ?"
	if r.versioned {
		filter = "v.dag_id IN ? AND v.version_number = (SELECT MAX(version_number) FROM @dag_version WHERE dag_id = v.dag_id)"
	}
	newest := map[string]Version{}
	for page := range slices.Chunk(others, listLimit) {
		if err := r.versions(ctx, filter, page, func(v Version) { newest[v.DAGID] = v }); err != nil {
			return nil, err
		}
	}
	for _, ref := range dags {
		if _, ok := found[ref]; !ok && newest[ref.DAGID].Hash != "" {
			found[ref] = newest[ref.DAGID]
		}
	}
	return found, nil
}

func (r reader) versions(ctx context.Context, filter string, arg any, found func(Version)) error {
	var v Version
	var s selection
	s.add("s.dag_id", &v.DAGID)
	s.add("s.dag_hash", &v.Hash)
	s.add("s.last_updated", stamp(&v.StoredAt))
	from := " FROM @serialized_dag s"
	if r.versioned {
		s.add("v.id", identifier(&v.VersionID))
		s.add("v.version_number", &v.Number)
		s.add("v.bundle_name", nullable(&v.BundleName))
		s.add("v.bundle_version", nullable(&v.BundleVersion))
		from += " JOIN @dag_version v ON v.id = s.dag_version_id"
	}
	return r.each(ctx, "serialized_dag", s.String()+from+" WHERE "+filter, []any{arg}, s.targets, func() {
		found(v)
		v = Version{}
	})
}

// DAG reads and parses one definition.
func (d *Database) DAG(ctx context.Context, version Version) (*lineage.DAG, error) {
	r, err := d.reader(ctx)
	if err != nil {
		return nil, err
	}
	filter, arg := "dag_id = ?", any(version.DAGID)
	if version.VersionID != "" {
		filter, arg = "dag_version_id IN ?", uuids{version.VersionID}
	}
	var data json.RawMessage
	var compressed []byte
	err = r.each(ctx, "serialized_dag", "SELECT data, data_compressed FROM @serialized_dag WHERE "+filter,
		[]any{arg}, []any{uncheckedDocument(&data), &compressed}, func() {})
	if err != nil {
		return nil, err
	}
	dag, err := parseDefinition(data, compressed)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnreadable, err)
	}
	version.Label(dag)
	return dag, nil
}

// Label gives a definition what Airflow keeps beside it.
func (v Version) Label(dag *lineage.DAG) {
	dag.Hash, dag.StoredAt = v.Hash, v.StoredAt
	dag.VersionID, dag.VersionNumber = v.VersionID, v.Number
	dag.BundleName, dag.BundleVersion = v.BundleName, v.BundleVersion
}

func parseDefinition(data, compressed []byte) (*lineage.DAG, error) {
	if len(compressed) > 0 {
		inflating, err := zlib.NewReader(bytes.NewReader(compressed))
		if err != nil {
			return nil, err
		}
		if data, err = io.ReadAll(io.LimitReader(inflating, maxDefinition+1)); err != nil {
			return nil, err
		}
	}
	if len(data) > maxDefinition {
		return nil, fmt.Errorf("it is larger than %d MB", maxDefinition>>20)
	}
	return serialized.Parse(data)
}

// Code reads the Python file that a definition came from.
func (d *Database) Code(ctx context.Context, version Version) (code string, storedAt time.Time, err error) {
	r, err := d.reader(ctx)
	if err != nil {
		return "", storedAt, err
	}
	filter, arg := "JOIN @serialized_dag s ON s.fileloc_hash = c.fileloc_hash WHERE s.dag_id = ?", any(version.DAGID)
	if r.versioned {
		filter, arg = "WHERE c.dag_version_id IN ?", uuids{version.VersionID}
	}
	err = r.each(ctx, "dag_code", "SELECT c.source_code, c.last_updated FROM @dag_code c "+filter,
		[]any{arg}, []any{&code, stamp(&storedAt)}, func() {})
	return code, storedAt, err
}

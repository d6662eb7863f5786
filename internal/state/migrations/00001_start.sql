-- +goose Up
-- BYTEA is PostgreSQL's name. SQLite stores a blob under any.

-- One row, which every write updates first, so that writers take turns and
-- sequence numbers commit in order.
CREATE TABLE counters (
    sequence     BIGINT NOT NULL,
    outbox_bytes BIGINT NOT NULL
);
INSERT INTO counters VALUES (0, 0);

CREATE TABLE marks (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
);

CREATE TABLE leases (
    name    TEXT PRIMARY KEY,
    epoch   BIGINT NOT NULL,
    expires BIGINT NOT NULL
);

CREATE TABLE ledgers (
    run_key     BIGINT PRIMARY KEY,
    version     BIGINT NOT NULL,
    fingerprint BIGINT NOT NULL,
    -- NULL while the run is open.
    closed_at   BIGINT,
    body        BYTEA NOT NULL
);
CREATE INDEX ledgers_closed_at ON ledgers (closed_at);

CREATE TABLE pending (
    id      BIGINT PRIMARY KEY,
    run_key BIGINT NOT NULL,
    body    BYTEA NOT NULL
);
CREATE INDEX pending_run_key ON pending (run_key);

CREATE TABLE outbox (
    sequence    BIGINT PRIMARY KEY,
    destination TEXT NOT NULL,
    dag_id      TEXT NOT NULL,
    run_key     BIGINT NOT NULL,
    history     BOOLEAN NOT NULL,
    messages    BIGINT NOT NULL,
    size        BIGINT NOT NULL,
    created_at  BIGINT NOT NULL,
    body        BYTEA NOT NULL
);

-- How many messages of each partly sent row of the outbox are settled, as JSON.
CREATE TABLE progress (
    destination TEXT PRIMARY KEY,
    settled     TEXT NOT NULL
);

CREATE TABLE rejected (
    id          BIGINT PRIMARY KEY,
    destination TEXT NOT NULL,
    dag_id      TEXT NOT NULL,
    run_key     BIGINT NOT NULL,
    reason      TEXT NOT NULL,
    rejected_at BIGINT NOT NULL,
    retry       BOOLEAN NOT NULL,
    body        BYTEA NOT NULL
);

-- Runs whose START may yet reach the backend after their end, with that end.
CREATE TABLE doubts (
    destination TEXT NOT NULL,
    run_id      TEXT NOT NULL,
    dag_id      TEXT NOT NULL,
    run_key     BIGINT NOT NULL,
    due_at      BIGINT,
    -- NULL while the START is set aside.
    expires_at  BIGINT,
    last_end    BYTEA,
    PRIMARY KEY (destination, run_id)
);

CREATE TABLE latest (
    dag_id     TEXT NOT NULL,
    task_id    TEXT NOT NULL,
    -- Twice the event's time in microseconds, plus one if it was sent.
    recency    BIGINT NOT NULL,
    sequence   BIGINT NOT NULL,
    body       BYTEA NOT NULL,
    PRIMARY KEY (dag_id, task_id)
);
CREATE INDEX latest_sequence ON latest (sequence);

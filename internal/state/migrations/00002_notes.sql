-- +goose Up

-- What a destination's sender must know of its earlier deliveries.
CREATE TABLE notes (
    destination TEXT NOT NULL,
    name        TEXT NOT NULL,
    value       TEXT NOT NULL,
    PRIMARY KEY (destination, name)
);

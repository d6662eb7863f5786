package state

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// Notes are one destination's texts, by name. An absent one reads as "".
type Notes struct {
	store       *Store
	destination string
}

// Notes returns those of a destination.
func (s *Store) Notes(destination string) Notes { return Notes{s, destination} }

// Recall reads some of the notes.
func (n Notes) Recall(ctx context.Context, names []string) (map[string]string, error) {
	notes := map[string]string{}
	for page := range slices.Chunk(names, 500) {
		args, places := []any{n.destination}, make([]string, len(page))
		for i, name := range page {
			args, places[i] = append(args, name), fmt.Sprint("$", i+2)
		}
		var name, value string
		err := n.store.each(ctx, "SELECT name, value FROM notes WHERE destination = $1 AND name IN ("+strings.Join(places, ",")+")",
			args, []any{&name, &value}, func() error {
				notes[name] = value
				return nil
			})
		if err != nil {
			return nil, err
		}
	}
	return notes, nil
}

// Remember needs no lease: it records what has already happened at the backend.
func (n Notes) Remember(ctx context.Context, notes map[string]string) error {
	return n.store.Write(ctx, nil, func(tx *Tx) error {
		for name, value := range notes {
			err := tx.exec(`INSERT INTO notes VALUES ($1, $2, $3)
				ON CONFLICT (destination, name) DO UPDATE SET value = excluded.value`, n.destination, name, value)
			if err != nil {
				return err
			}
		}
		return nil
	})
}

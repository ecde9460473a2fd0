package main

import (
	"bytes"
	"context"
	"os"

	"golang.org/x/sync/errgroup"

	"github.com/pqlab/pqlab/internal/quictest"
)

// recordQUIC makes real hybrid handshakes. Copies of one would share their connection IDs
// and keys, and so spare a reader most of its work.
func recordQUIC(count int, keyFile string) ([][]frame, error) {
	models, keyLogs := make([][]frame, count), make([][]byte, count)
	var group errgroup.Group
	group.SetLimit(48)
	for i := range models {
		group.Go(func() error {
			path, err := quictest.Serve(quictest.Setup{Response: 1000})
			if err != nil {
				return err
			}
			err = path.Fetch(context.Background(), path.Socket(50000))
			var datagrams []quictest.Datagram
			datagrams, keyLogs[i] = path.Close()
			for _, d := range datagrams {
				models[i] = append(models[i], frame{d.At.Sub(datagrams[0].At), d.Frame(), d.To == quictest.ServerEnd})
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return models, os.WriteFile(keyFile, bytes.Join(keyLogs, nil), 0o600)
}

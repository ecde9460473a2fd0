package gotls

import (
	"crypto/tls"
	"io"

	"github.com/pqlab/pqlab/internal/persistent"
	"github.com/pqlab/pqlab/internal/worker"
)

func init() {
	worker.RegisterWith(persistentJob, func(c Client) error {
		config, err := c.config()
		if err != nil {
			return err
		}
		return persistent.Serve(library{config}, c.Addr)
	})
}

type library struct{ config *tls.Config }

func (l library) Handshake(socket *persistent.Socket, keyLog io.Writer) (persistent.Conn, error) {
	config := l.config.Clone()
	config.KeyLogWriter = keyLog
	conn := tls.Client(socket, config)
	return conn, conn.Handshake()
}

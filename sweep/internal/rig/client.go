//go:build linux

package rig

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"
)

const httpRequest = "GET / HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n"

// attempt is a request as the client's side of it went.
type attempt struct {
	launched time.Time
	// firstByte is zero where no response came.
	firstByte, ended time.Time
	// failure is empty for a success.
	failure string
	errors  []byte
}

const timedOut = "timeout"

// spawnClient makes a request with a new client process.
func (r *Rig) spawnClient(ctx context.Context) (a attempt, err error) {
	input, err := pipeHolding(httpRequest)
	if err != nil {
		return a, err
	}
	output, outputEnd, err := os.Pipe()
	if err != nil {
		return a, errors.Join(err, input.Close())
	}
	defer func() { err = errors.Join(err, output.Close()) }()
	cmd := command(r.ClientCommand)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = input, outputEnd, r.clientErrors.File

	a.launched = time.Now()
	if err := errors.Join(r.lab.Client.Start(cmd), input.Close(), outputEnd.Close()); err != nil {
		return a, fmt.Errorf("start the client: %w", err)
	}
	limited, cancel := context.WithDeadline(ctx, a.launched.Add(r.setup.Timeout))
	defer cancel()
	spare := context.AfterFunc(limited, func() {
		_ = cmd.Process.Kill()
		_ = output.SetReadDeadline(time.Now())
	})
	var start [16]byte
	count, _ := output.Read(start[:]) // a failed read shows as no response
	if count > 0 {
		a.firstByte = time.Now()
		_, _ = io.Copy(io.Discard, output)
	}
	exitErr := cmd.Wait()
	a.ended = time.Now()
	inTime := spare()

	if a.errors, err = r.clientErrors.take(); err != nil {
		return a, err
	}
	switch {
	case !inTime:
		a.failure = timedOut
	case exitErr != nil:
		a.failure = cmp.Or(gist(a.errors), "the client ended with "+exitErr.Error())
	case count == 0:
		a.failure = "the connection closed with no response"
	case !bytes.HasPrefix([]byte("HTTP/"), start[:min(count, len("HTTP/"))]):
		a.failure = "the response is not HTTP"
	}
	return a, ctx.Err()
}

// pipeHolding returns a pipe that yields a short text and then ends.
func pipeHolding(text string) (*os.File, error) {
	read, write, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	_, err = write.WriteString(text)
	if err = errors.Join(err, write.Close()); err != nil {
		return nil, errors.Join(err, read.Close())
	}
	return read, nil
}

package capture_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"time"

	"github.com/pqlab/pqlab/capture"
)

// Read a capture into connections, and say what held each one up.
func ExampleAnalyzer() {
	file, err := os.Open("../cmd/pqlab/testdata/lossy.pcapng")
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = file.Close() }()

	analyzer := capture.NewAnalyzer(func(c *capture.Connection) {
		if c.TLS != nil {
			fmt.Println(c.Stream, c.TLS.Group, c.FirstByte.Round(time.Millisecond), c.Breakdown.Largest().Cause)
		}
	})
	// Even after an error, the connections up to that point are reported.
	if err := analyzer.Read(context.Background(), file); err != nil {
		fmt.Println(err)
	}
	fmt.Println(analyzer.Finish().Connections, "connections")
	// Output:
	// 0 X25519MLKEM768 66ms none
	// 1 X25519MLKEM768 65ms none
	// 2 X25519MLKEM768 103ms server-data-lost
	// 3 X25519MLKEM768 1.131s synack-lost
	// 4 X25519MLKEM768 319ms server-data-lost
	// 5 connections
}

// Read the packets of a file that was cut off.
func ExampleReader() {
	file, err := os.Open("../cmd/pqlab/testdata/lossy.pcapng")
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = file.Close() }()

	reader, err := capture.NewReader(io.LimitReader(file, 1000))
	if err != nil {
		fmt.Println(err)
		return
	}
	defer func() { _ = reader.Close() }()
	for {
		packet, err := reader.Next()
		if cut, isCut := errors.AsType[*capture.CutError](err); isCut {
			fmt.Println("cut after", cut.Packets, "packets:", cut.Reason)
		}
		if err != nil { // io.EOF at a clean end
			break
		}
		fmt.Println(packet.Length, "bytes")
	}
	// Output:
	// 74 bytes
	// 74 bytes
	// 66 bytes
	// cut after 3 packets: it ends inside a packet
}

package tap

import (
	"encoding/binary"
	"io"
	"iter"
	"slices"

	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"
	"github.com/google/gopacket/pcapgo"

	"github.com/pqlab/pqlab/capture"
)

// Recording writes a pcapng file from one tap's frames. TLS keys are
// embedded, so that Wireshark decrypts it with no set-up.
type Recording struct {
	file   io.Writer
	writer *pcapgo.NgWriter
	name   string
}

// NewRecording starts a recording of the named tap. It writes nothing until Add.
func NewRecording(file io.Writer, name string) *Recording { return &Recording{file: file, name: name} }

// Add appends Ethernet frames, behind the key log lines that decrypt them.
func (r *Recording) Add(packets []capture.Packet, keyLog []byte) error {
	return r.AddStream(slices.Values(packets), keyLog)
}

// AddStream is Add for frames that need not fit in memory.
func (r *Recording) AddStream(packets iter.Seq[capture.Packet], keyLog []byte) (err error) {
	if r.writer == nil {
		device := pcapgo.NgInterface{Name: r.name, LinkType: layers.LinkTypeEthernet, TimestampResolution: 9}
		options := pcapgo.NgWriterOptions{SectionInfo: pcapgo.NgSectionInfo{Application: "pqlab"}}
		if r.writer, err = pcapgo.NewNgWriterInterface(r.file, device, options); err != nil {
			return err
		}
		if err := r.writer.Flush(); err != nil {
			return err
		}
	}
	if len(keyLog) > 0 {
		if _, err := r.file.Write(secretsBlock(keyLog)); err != nil {
			return err
		}
	}
	for packet := range packets {
		info := gopacket.CaptureInfo{Timestamp: packet.Time, CaptureLength: len(packet.Data), Length: packet.Length}
		if err := r.writer.WritePacket(info, packet.Data); err != nil {
			return err
		}
	}
	return r.writer.Flush()
}

// secretsBlock encodes a Decryption Secrets Block, which gopacket cannot write.
func secretsBlock(keyLog []byte) []byte {
	const blockType, tlsKeyLog, framing = 10, 0x544c534b, 20
	padding := -len(keyLog) & 3
	size := uint32(framing + len(keyLog) + padding)
	var block []byte
	for _, field := range []uint32{blockType, size, tlsKeyLog, uint32(len(keyLog))} {
		block = binary.LittleEndian.AppendUint32(block, field)
	}
	block = append(append(block, keyLog...), make([]byte, padding)...)
	return binary.LittleEndian.AppendUint32(block, size)
}

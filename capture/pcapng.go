package capture

import (
	"bytes"
	"encoding/binary"

	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"
	"github.com/google/gopacket/pcapgo"
)

// Recording builds a pcapng file in memory from one tap's frames. TLS keys are
// embedded, so that Wireshark decrypts it with no set-up.
type Recording struct {
	file   bytes.Buffer
	writer *pcapgo.NgWriter
	name   string
}

// NewRecording starts an empty recording of the named tap.
func NewRecording(name string) *Recording { return &Recording{name: name} }

// Add appends Ethernet frames, behind the key log lines that decrypt them.
func (r *Recording) Add(packets []Packet, keyLog []byte) (err error) {
	if r.writer == nil {
		device := pcapgo.NgInterface{Name: r.name, LinkType: layers.LinkTypeEthernet, TimestampResolution: 9}
		options := pcapgo.NgWriterOptions{SectionInfo: pcapgo.NgSectionInfo{Application: "pqlab"}}
		if r.writer, err = pcapgo.NewNgWriterInterface(&r.file, device, options); err != nil {
			return err
		}
		if err := r.writer.Flush(); err != nil {
			return err
		}
	}
	if len(keyLog) > 0 {
		r.file.Write(secretsBlock(keyLog))
	}
	for _, packet := range packets {
		info := gopacket.CaptureInfo{Timestamp: packet.Time, CaptureLength: len(packet.Data), Length: packet.Length}
		if err := r.writer.WritePacket(info, packet.Data); err != nil {
			return err
		}
	}
	return r.writer.Flush()
}

// Bytes returns the file, or nil where nothing was added.
func (r *Recording) Bytes() []byte { return r.file.Bytes() }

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

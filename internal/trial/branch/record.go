package branch

import (
	"bufio"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// This file has the format of a tape's file: for each record, a line of JSON and then its raw bytes, all compressed with gzip. A tape may
// come from a cluster's worker, so reading one takes bounded memory and time, whatever it holds.

// A tape past any of these limits counts as damaged.
const (
	maxTapeBytes   = 256 << 20 // without compression
	maxRecordBytes = 64 << 20
	maxRecordLine  = 16 << 10
	maxRecords     = 250_000
)

// A tapeRecord is one entry of a tape's file. At most one of its pointers is set. If none is, the record is Tool.
type tapeRecord struct {
	Reply *Reply `json:",omitempty"`
	// Tool is the built-in agent's account of one command, which only that agent reads. It is sealed, since it has the shell's variables.
	Tool    []byte   `json:"-"`
	Exec    *Exec    `json:",omitempty"`
	Attempt *Attempt `json:",omitempty"`
	Mark    *Mark    `json:",omitempty"`
	Note    *Note    `json:",omitempty"`
	// Size counts the raw bytes that follow the record's line.
	Size int
}

// raw returns the field that is stored as raw bytes.
func (r *tapeRecord) raw() *[]byte {
	switch {
	case r.Reply != nil:
		return &r.Reply.Body
	case r.Exec != nil:
		return &r.Exec.Reply
	case r.Attempt != nil:
		return &r.Attempt.Reply
	case r.Note != nil:
		return &r.Note.Body
	}
	return &r.Tool
}

func (r *tapeRecord) write(w io.Writer) error {
	r.Size = len(*r.raw())
	if err := json.NewEncoder(w).Encode(r); err != nil {
		return err
	}
	_, err := w.Write(*r.raw())
	return err
}

// isPlausible reports whether the record has no number that would give time or budget back to the episode that follows it.
func (r *tapeRecord) isPlausible() bool {
	reply, exec, attempt, mark := orEmpty(r.Reply), orEmpty(r.Exec), orEmpty(r.Attempt), orEmpty(r.Mark)
	return r.Size >= 0 && min(reply.Took, exec.Took, attempt.Took) >= 0 && attempt.Usage.Plausible() && mark.Covers(Position{})
}

// eachRecord calls visit with each record of the tape of the episode in dir.
func eachRecord(dir string, visit func(tapeRecord)) error {
	file, err := os.Open(filepath.Join(dir, TapeDir, tapeFile))
	if err != nil {
		return err
	}
	defer file.Close()
	if err := readRecords(file, visit); err != nil {
		return fmt.Errorf("the tape is damaged: %w", err)
	}
	return nil
}

func readRecords(file io.Reader, visit func(tapeRecord)) error {
	unpacked, err := gzip.NewReader(file)
	if err != nil {
		return err
	}
	from, room := bufio.NewReaderSize(unpacked, maxRecordLine), maxTapeBytes
	for range maxRecords {
		line, err := from.ReadSlice('\n')
		if errors.Is(err, io.EOF) && len(line) == 0 {
			return nil
		}
		if err != nil {
			return err
		}
		var r tapeRecord
		if err := json.Unmarshal(line, &r); err != nil {
			return err
		}
		if !r.isPlausible() {
			return errors.New("it has a number that cannot be")
		}
		room -= len(line) + r.Size
		if r.Size > maxRecordBytes || room < 0 {
			return errors.New("it is too large")
		}
		*r.raw() = make([]byte, r.Size)
		if _, err := io.ReadFull(from, *r.raw()); err != nil {
			return err
		}
		visit(r)
	}
	return errors.New("it has too many records")
}

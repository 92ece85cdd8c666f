package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"time"
)

type entry struct {
	name    string
	mode    int64
	content []byte
}

// tarOf gives the same bytes for the same entries, so that builds repeat.
func tarOf(entries ...entry) ([]byte, error) {
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	for _, each := range entries {
		if err := writer.WriteHeader(&tar.Header{Name: each.name, Mode: each.mode, Size: int64(len(each.content)), ModTime: time.Unix(0, 0)}); err != nil {
			return nil, err
		}
		if _, err := writer.Write(each.content); err != nil {
			return nil, err
		}
	}
	err := writer.Close()
	return archive.Bytes(), err
}

func compressedTarOf(entries ...entry) ([]byte, error) {
	archive, err := tarOf(entries...)
	if err != nil {
		return nil, err
	}
	var compressed bytes.Buffer
	writer := gzip.NewWriter(&compressed)
	_, err = writer.Write(archive)
	err = errors.Join(err, writer.Close())
	return compressed.Bytes(), err
}

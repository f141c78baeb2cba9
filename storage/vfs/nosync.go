package vfs

import "syscall"

// NoSync returns fsys with Sync and SyncDir doing nothing, for data that need
// not outlive the process. Files that implement syscall.Conn still do.
//
// A Mem is returned as it is: its syncs cost nothing, and they are what lets it
// forget the content of removed files.
func NoSync(fsys FS) FS {
	if _, isMem := fsys.(*Mem); isMem {
		return fsys
	}
	return noSyncFS{fsys}
}

type noSyncFS struct{ FS }

func (n noSyncFS) Create(name string) (File, error) { return withoutSync(n.FS.Create(name)) }
func (n noSyncFS) Open(name string) (File, error)   { return withoutSync(n.FS.Open(name)) }
func (n noSyncFS) OpenReadOnly(name string) (File, error) {
	return withoutSync(n.FS.OpenReadOnly(name))
}
func (noSyncFS) SyncDir(string) error { return nil }

type noSyncFile struct{ File }

func (noSyncFile) Sync() error { return nil }

type noSyncConn struct {
	noSyncFile
	syscall.Conn
}

func withoutSync(file File, err error) (File, error) {
	if err != nil {
		return nil, err
	}
	if conn, ok := file.(syscall.Conn); ok {
		return noSyncConn{noSyncFile{file}, conn}, nil
	}
	return noSyncFile{file}, nil
}

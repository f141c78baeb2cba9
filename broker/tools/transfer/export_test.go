package transfer

// BackupWithin is Backup with a chosen wait for a round that is quiet for all.
var BackupWithin = backup

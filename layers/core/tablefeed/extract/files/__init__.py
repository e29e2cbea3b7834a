"""Fetches the files of an `sftp:` or `ftp:` source."""

"""Keeps Postgres tables fed from batch APIs, SFTP servers and files dropped in S3."""

"""What a load needs of Postgres."""

max_rejects: 1
sources:
  people:
destinations:
  - {table: people, mode: sync, key: id}

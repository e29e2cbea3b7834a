# yaml-language-server: $schema=../docs/pipeline.schema.json
# Three photo albums, fetched at the same time from a JSON API.
schedule: rate(1 day)
variables: {name: Sample gallery}
sources:
  photos:
    http:
      url: ${env:ALBUMS_API_URL}/albums/${each:album}/photos
      each: {album: [1, 2, 3]}
    columns:  # thumbnailUrl is not listed, so it is dropped
      album_id: {type: integer, required: true}
      id: {type: bigint, required: true}
      title: text
      url: text
destinations:
  - table: photos
    mode: sync
    key: [id]
    sql: select *, $name as name from photos
  - table: albums
    mode: sync
    key: [album_id]
    sql: |
      select album_id, $batch_time as fetched_at,
             to_json(list({id: id, title: title, url: url, name: $name} order by id)) as photos
      from photos
      group by album_id
    columns:
      album_id: integer
      fetched_at: timestamptz
      photos: jsonb

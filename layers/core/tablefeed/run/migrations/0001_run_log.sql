-- One line a run. Old lines are pruned.
create table tablefeed.runs (
    run uuid primary key,
    pipeline text not null,
    batch text not null,
    batch_time timestamptz not null,
    batch_location text,
    status text not null,
    started_at timestamptz not null,
    seconds double precision not null,
    rows_read bigint not null,
    rows_rejected bigint not null,
    rows_new bigint not null,
    rows_changed bigint not null,
    rows_unchanged bigint not null,
    rows_deleted bigint not null,
    destinations jsonb not null,
    notes text[] not null,
    error text,
    reject_reasons jsonb not null,
    rejects_location text,
    files text[] not null,
    unpublished jsonb not null
);
create index on tablefeed.runs (pipeline, started_at);
create index on tablefeed.runs (pipeline, started_at) where rows_rejected > 0;

create table tablefeed.rejects (
    run uuid not null references tablefeed.runs on delete cascade,
    source text not null,
    file text,
    line bigint,
    column_name text,
    value text,
    reason text not null,
    original_row text not null
);
create index on tablefeed.rejects (run);

-- One short line a batch, never pruned: it is what makes a repeated event load once, however late it comes.
create table tablefeed.batches (
    pipeline text not null,
    batch text not null,
    batch_time timestamptz not null,
    sequence text collate "C" not null,
    location text,
    status text not null,
    had_rows boolean not null,
    run uuid not null,
    primary key (pipeline, batch)
);
create index on tablefeed.batches (pipeline, batch_time);

-- Where a run by hand goes on from. On AWS the cursors are in the manifests.
create table tablefeed.cursors (
    pipeline text primary key,
    cursors json not null
);

-- The tables that tablefeed created, and so may alter. A regclass follows a rename and survives a dump.
create table tablefeed.tables (
    relation regclass primary key,
    takes_new_columns boolean not null,
    inferred_columns text[] not null
);

-- What earlier batches showed about each column of a source.
create table tablefeed.columns (
    pipeline text not null,
    source text not null,
    name text not null,
    decimal_mark text,
    day_first boolean,
    currency text,
    is_text boolean not null,
    presence text not null,
    primary key (pipeline, source, name)
);

-- Under a publication, Postgres refuses to delete from a table that has neither a key nor this.
alter table tablefeed.rejects replica identity full;

-- The whole tables that a batch alone decided, each with its columns. NULL for a batch from before this version.
alter table tablefeed.batches add covered jsonb;

alter table tablefeed.tables
    add filled_columns text[] not null default '{}',  -- inferred as text, and seen to hold values
    add declared_types jsonb not null default '{}';  -- by column: the declarations that were already acted on

-- The tables that each source with a cursor has fed, so that a load notices when they no longer match the cursor.
create table tablefeed.feeds (
    pipeline text not null,
    source text not null,
    relation regclass not null,
    origin text not null,  -- a digest of what the source asks for, which outlasts a rename
    filenode oid,  -- TRUNCATE changes it; NULL while the table is empty
    primary key (pipeline, source, relation)
);

-- Roles that were let into the older tables must be able to go on loading.
do $$
declare granted record;
begin
    for granted in
        select privilege_type, case grantee when 0 then 'public' else grantee::regrole::text end as role
        from pg_class, aclexplode(coalesce(relacl, acldefault('r', relowner)))
        where oid = 'tablefeed.batches'::regclass
    loop
        execute format('grant %s on tablefeed.columns, tablefeed.feeds to %s', granted.privilege_type, granted.role);
    end loop;
end $$;

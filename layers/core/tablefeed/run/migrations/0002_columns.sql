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

-- Roles that were let into the older tables must be able to go on loading.
do $$
declare granted record;
begin
    for granted in
        select privilege_type, case grantee when 0 then 'public' else grantee::regrole::text end as role
        from pg_class, aclexplode(coalesce(relacl, acldefault('r', relowner)))
        where oid = 'tablefeed.batches'::regclass
    loop
        execute format('grant %s on tablefeed.columns to %s', granted.privilege_type, granted.role);
    end loop;
end $$;

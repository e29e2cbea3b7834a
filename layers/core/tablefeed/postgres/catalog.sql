-- All that a load must know about one table, as one JSON object.
with recursive
column_type as (  -- follows each domain down to its base type
    select attnum, atttypid as type, atttypmod as modifier, attnotnull as required, atthasdef as has_default, 0 as depth
    from pg_attribute where attrelid = :table and attnum > 0 and not attisdropped
    union all
    select attnum, typbasetype, greatest(modifier, typtypmod), required or typnotnull,
        has_default or typdefault is not null, depth + 1
    from column_type join pg_type on pg_type.oid = type and typtype = 'd'
),
base_type as (select distinct on (attnum) * from column_type order by attnum, depth desc),
family (member) as (select :table union select inhrelid from pg_inherits join family on inhparent = member)
select json_build_object(
    'columns', (
        select coalesce(json_agg(json_build_object(
            'name', attname,
            'base_type', format_type(type, modifier),
            'unbounded_type', format_type(type, -1),
            'labels', case when exists (select from pg_type where oid = element and typtype = 'e') then
                array(select enumlabel from pg_enum where enumtypid = element order by enumsortorder) end,
            'required', required,
            'has_default', has_default or attidentity <> '',
            'computed', attgenerated <> '',
            'always_numbered', attidentity = 'a',
            'sequence', sequence,
            'may_set_sequence', has_sequence_privilege(sequence, 'update')
                and has_sequence_privilege(sequence, 'usage, select')
        ) order by attnum), '[]')
        from base_type join pg_attribute using (attnum),
            lateral (select coalesce(nullif(typelem, 0), type) as element from pg_type where oid = type) as e,
            pg_get_serial_sequence(attrelid::regclass::text, attname) as sequence
        where attrelid = :table
    ),
    'references', (  -- foreign keys that point at this table or one of its partitions or children
        select coalesce(json_agg(json_build_object(
            'table', conrelid::regclass::text,
            'oid', conrelid::bigint,
            'cascades', confdeltype not in ('a', 'r'),
            'may_read', has_any_column_privilege(conrelid, 'select') and not row_security_active(conrelid),
            'columns', array(
                select array[theirs.attname, ours.attname] from unnest(conkey, confkey) as pair(child, parent)
                join pg_attribute as theirs on (theirs.attrelid, theirs.attnum) = (conrelid, child)
                join pg_attribute as ours on (ours.attrelid, ours.attnum) = (confrelid, parent))
        )), '[]')
        from pg_constraint
        where contype = 'f' and (confrelid = :table or conparentid = 0 and confrelid in (select member from family))
    ),
    'may_be_published', exists (select from pg_publication),
    'ours', :ours
)

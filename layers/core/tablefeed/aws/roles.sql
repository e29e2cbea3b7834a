-- Run by the master user. A restored database has the roles already, so each statement can run again.
do $$
begin
    if to_regrole('tablefeed_loader') is null then
        create role tablefeed_loader login;
    end if;
    if to_regrole('tablefeed_reader') is null then
        create role tablefeed_reader;
    end if;
    execute format('revoke all on database %I from public', current_database());
    execute format('grant connect, create, temporary on database %I to tablefeed_loader', current_database());
    execute format('grant connect, temporary on database %I to tablefeed_reader', current_database());
end
$$;

grant rds_iam to tablefeed_loader;
-- Only a member may set a role's default privileges, or put views on its tables.
grant tablefeed_loader to current_user;
grant usage, create on schema public to tablefeed_loader;

-- Made before the default privileges, which leaves readers out: rejects hold whole raw rows.
create schema if not exists tablefeed authorization tablefeed_loader;

alter default privileges for role tablefeed_loader grant usage on schemas to tablefeed_reader;
alter default privileges for role tablefeed_loader grant select on tables to tablefeed_reader;

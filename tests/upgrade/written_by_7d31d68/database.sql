SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE SCHEMA tablefeed;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public.members (
    id bigint,
    zip text,
    left_on text
);
CREATE TABLE public.orders (
    id bigint
);
CREATE TABLE public.people (
    id bigint NOT NULL,
    age bigint
);
CREATE TABLE public.sales (
    id bigint
);
CREATE TABLE tablefeed.batches (
    pipeline text NOT NULL,
    batch text NOT NULL,
    batch_time timestamp with time zone NOT NULL,
    sequence text NOT NULL COLLATE pg_catalog."C",
    location text,
    status text NOT NULL,
    had_rows boolean NOT NULL,
    run uuid NOT NULL
);
CREATE TABLE tablefeed.cursors (
    pipeline text NOT NULL,
    cursors json NOT NULL
);
CREATE TABLE tablefeed.migrations (
    version integer NOT NULL
);
CREATE TABLE tablefeed.rejects (
    run uuid NOT NULL,
    source text NOT NULL,
    file text,
    line bigint,
    column_name text,
    value text,
    reason text NOT NULL,
    original_row text NOT NULL
);
CREATE TABLE tablefeed.runs (
    run uuid NOT NULL,
    pipeline text NOT NULL,
    batch text NOT NULL,
    batch_time timestamp with time zone NOT NULL,
    batch_location text,
    status text NOT NULL,
    started_at timestamp with time zone NOT NULL,
    seconds double precision NOT NULL,
    rows_read bigint NOT NULL,
    rows_rejected bigint NOT NULL,
    rows_new bigint NOT NULL,
    rows_changed bigint NOT NULL,
    rows_unchanged bigint NOT NULL,
    rows_deleted bigint NOT NULL,
    destinations jsonb NOT NULL,
    notes text[] NOT NULL,
    error text,
    reject_reasons jsonb NOT NULL,
    rejects_location text,
    files text[] NOT NULL,
    unpublished jsonb NOT NULL
);
CREATE TABLE tablefeed.tables (
    relation regclass NOT NULL,
    takes_new_columns boolean NOT NULL,
    inferred_columns text[] NOT NULL
);
INSERT INTO public.members VALUES (1, '01234', NULL);
INSERT INTO public.orders VALUES (1);
INSERT INTO public.orders VALUES (2);
INSERT INTO public.orders VALUES (3);
INSERT INTO public.orders VALUES (4);
INSERT INTO public.people VALUES (1, 10);
INSERT INTO public.people VALUES (2, 31);
INSERT INTO public.sales VALUES (1);
INSERT INTO public.sales VALUES (2);
INSERT INTO public.sales VALUES (3);
INSERT INTO public.sales VALUES (4);
INSERT INTO tablefeed.batches VALUES ('orders', '19a50005-1865-4476-8df2-2bb1baa1acd1', '2027-01-04 14:01:58.343153+00', '', NULL, 'loaded', true, '0ce174e8-9a63-5579-befd-771cba8f66bf');
INSERT INTO tablefeed.batches VALUES ('members', '17ed4ec9-2856-422a-9475-56f150efc261', '2027-01-04 14:01:58.490151+00', '', NULL, 'loaded', true, '205d1fa9-59de-5cb6-be98-659816faa71e');
INSERT INTO tablefeed.batches VALUES ('sales', 'sales.1', '2026-03-01 00:00:00+00', '', 'bucket/sales.1.json', 'loaded', true, '93982f61-424a-50cc-9d68-08c8d3935c6f');
INSERT INTO tablefeed.batches VALUES ('people', 'people.1', '2026-03-01 00:00:00+00', '', 'bucket/people.1.json', 'loaded', true, '0b193400-17c6-5fa4-9463-3e33639b7d51');
INSERT INTO tablefeed.batches VALUES ('people', 'people.3', '2026-03-03 00:00:00+00', '', 'bucket/people.3.json', 'loaded', true, '2a0b3c52-498c-552a-9a6d-885dd38dcb87');
INSERT INTO tablefeed.cursors VALUES ('orders', '{"orders": {"sweeps": {"70a86233f1ca03aa2e7f": {"is_number": true, "since": "4"}}}}');
INSERT INTO tablefeed.cursors VALUES ('members', '{"members": {"files": {"b4979085e330bd1f4902": "3e1539997f1809740f6a"}}}');
INSERT INTO tablefeed.migrations VALUES (1);
INSERT INTO tablefeed.rejects VALUES ('2a0b3c52-498c-552a-9a6d-885dd38dcb87', 'people', 'people.csv', 2, 'age', 'x', 'not a whole number that fits bigint', '1,x');
INSERT INTO tablefeed.runs VALUES ('0ce174e8-9a63-5579-befd-771cba8f66bf', 'orders', '19a50005-1865-4476-8df2-2bb1baa1acd1', '2027-01-04 14:01:58.343153+00', NULL, 'loaded', '2027-01-04 14:01:58.295739+00', 0.087, 4, 0, 4, 0, 0, 0, '[{"new": 4, "read": 4, "changed": 0, "deleted": 0, "rejected": 0, "repeated": 0, "unchanged": 0, "destination": "orders"}]', '{"Created the table \"orders\"; it holds this batch''s rows alone."}', NULL, '{}', NULL, '{}', '{}');
INSERT INTO tablefeed.runs VALUES ('205d1fa9-59de-5cb6-be98-659816faa71e', 'members', '17ed4ec9-2856-422a-9475-56f150efc261', '2027-01-04 14:01:58.490151+00', NULL, 'loaded', '2027-01-04 14:01:58.47882+00', 0.051, 1, 0, 1, 0, 0, 0, '[{"new": 1, "read": 1, "changed": 0, "deleted": 0, "rejected": 0, "repeated": 0, "unchanged": 0, "destination": "members"}]', '{"a.csv, column zip stays text: \"01234\" would change as a number. Declare the column''s type, or its format, to convert it.","Created the table \"members\"; it holds this batch''s rows alone."}', NULL, '{}', NULL, '{}', '{}');
INSERT INTO tablefeed.runs VALUES ('93982f61-424a-50cc-9d68-08c8d3935c6f', 'sales', 'sales.1', '2026-03-01 00:00:00+00', 'bucket/sales.1.json', 'loaded', '2027-01-04 14:02:00.340468+00', 0.047, 4, 0, 4, 0, 0, 0, '[{"new": 4, "read": 4, "changed": 0, "deleted": 0, "rejected": 0, "repeated": 0, "unchanged": 0, "destination": "sales"}]', '{"orders: the run''s time ended; the next run goes on from here.","Created the table \"sales\"; it holds this batch''s rows alone."}', NULL, '{}', NULL, '{}', '{}');
INSERT INTO tablefeed.runs VALUES ('0b193400-17c6-5fa4-9463-3e33639b7d51', 'people', 'people.1', '2026-03-01 00:00:00+00', 'bucket/people.1.json', 'loaded', '2027-01-04 14:02:00.39633+00', 0.041, 2, 0, 2, 0, 0, 0, '[{"new": 2, "read": 2, "changed": 0, "deleted": 0, "rejected": 0, "repeated": 0, "unchanged": 0, "destination": "people"}]', '{"Created the table \"people\"; it holds this batch''s rows alone."}', NULL, '{}', NULL, '{}', '{}');
INSERT INTO tablefeed.runs VALUES ('2a0b3c52-498c-552a-9a6d-885dd38dcb87', 'people', 'people.3', '2026-03-03 00:00:00+00', 'bucket/people.3.json', 'loaded', '2027-01-04 14:02:00.446979+00', 0.059, 2, 1, 0, 1, 0, 0, '[{"new": 0, "read": 2, "changed": 1, "deleted": 0, "rejected": 1, "repeated": 0, "unchanged": 0, "destination": "people"}]', '{}', NULL, '{"age: not a whole number that fits bigint": 1}', 'state/rejects/2a0b3c52-498c-552a-9a6d-885dd38dcb87.jsonl', '{}', '{}');
INSERT INTO tablefeed.tables VALUES ('public.orders', true, '{id}');
INSERT INTO tablefeed.tables VALUES ('public.members', true, '{id,zip,left_on}');
INSERT INTO tablefeed.tables VALUES ('public.sales', true, '{id}');
INSERT INTO tablefeed.tables VALUES ('public.people', true, '{id,age}');
ALTER TABLE ONLY public.people
    ADD CONSTRAINT people_pkey PRIMARY KEY (id);
ALTER TABLE ONLY tablefeed.batches
    ADD CONSTRAINT batches_pkey PRIMARY KEY (pipeline, batch);
ALTER TABLE ONLY tablefeed.cursors
    ADD CONSTRAINT cursors_pkey PRIMARY KEY (pipeline);
ALTER TABLE ONLY tablefeed.migrations
    ADD CONSTRAINT migrations_pkey PRIMARY KEY (version);
ALTER TABLE ONLY tablefeed.runs
    ADD CONSTRAINT runs_pkey PRIMARY KEY (run);
ALTER TABLE ONLY tablefeed.tables
    ADD CONSTRAINT tables_pkey PRIMARY KEY (relation);
CREATE INDEX batches_pipeline_batch_time_idx ON tablefeed.batches USING btree (pipeline, batch_time);
CREATE INDEX rejects_run_idx ON tablefeed.rejects USING btree (run);
CREATE INDEX runs_pipeline_started_at_idx ON tablefeed.runs USING btree (pipeline, started_at);
CREATE INDEX runs_pipeline_started_at_idx1 ON tablefeed.runs USING btree (pipeline, started_at) WHERE (rows_rejected > 0);
ALTER TABLE ONLY tablefeed.rejects
    ADD CONSTRAINT rejects_run_fkey FOREIGN KEY (run) REFERENCES tablefeed.runs(run) ON DELETE CASCADE;

-- Lets the role ol_agent read Airflow's tables, and do nothing else. Run it as
-- their owner, with their schema first in search_path.
DO $$
BEGIN
    BEGIN
        CREATE ROLE ol_agent LOGIN PASSWORD 'pg-reader-s3cret';
    EXCEPTION WHEN duplicate_object OR unique_violation THEN
        NULL;
    END;
    EXECUTE format('GRANT USAGE ON SCHEMA %I TO ol_agent', current_schema());
    EXECUTE format('GRANT SELECT ON ALL TABLES IN SCHEMA %I TO ol_agent', current_schema());
    EXECUTE format('ALTER DEFAULT PRIVILEGES IN SCHEMA %I GRANT SELECT ON TABLES TO ol_agent', current_schema());
END
$$;

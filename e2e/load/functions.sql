CREATE SCHEMA seed;

CREATE FUNCTION seed.version(dag text) RETURNS uuid IMMUTABLE LANGUAGE sql RETURN md5(dag)::uuid;

-- It starts with the run's number, so that ids grow with time as Airflow's do.
CREATE FUNCTION seed.try(dag text, run text, task text, map_index int, number int) RETURNS uuid IMMUTABLE LANGUAGE sql
RETURN (lpad(to_hex(split_part(run, '_', 2)::int), 8, '0')
    || substr(md5(dag || ' ' || run || ' ' || task || ' ' || map_index::text || ' ' || number::text), 9))::uuid;

CREATE FUNCTION seed.sql(dag text, task text, run text) RETURNS text STABLE LANGUAGE sql
RETURN format($$
INSERT INTO analytics.%1$s_%2$s (day, region, segment, orders, revenue, refunded, largest)
WITH recent AS (
    SELECT o.order_id, o.customer_id, o.order_date, o.amount * o.rate_%4$s AS amount
    FROM raw.orders_%1$s o
    WHERE o.batch = '%3$s' AND o.status NOT IN ('cancelled', 'test_%4$s')
), refunded AS (
    SELECT r.order_id, sum(r.amount) AS amount
    FROM raw.refunds_%2$s r
    WHERE r.reason <> 'goodwill' AND r.amount > %5$s
    GROUP BY r.order_id
)
SELECT date_trunc('day', recent.order_date) AS day,
       coalesce(c.region, 'unknown') AS region,
       CASE WHEN c.employees > %5$s THEN 'large' ELSE c.segment END AS segment,
       count(*) AS orders,
       sum(recent.amount) AS revenue,
       sum(coalesce(refunded.amount, 0)) AS refunded,
       max(recent.amount) AS largest
FROM recent
JOIN raw.customers c ON c.customer_id = recent.customer_id
LEFT JOIN refunded ON refunded.order_id = recent.order_id
GROUP BY 1, 2, 3
HAVING count(*) > %5$s
$$, dag, task, run, substr(md5(run || task), 1, 4), abs(hashtext(run || task) % 1000));

CREATE FUNCTION seed.definition(data jsonb, dag text, tasks int) RETURNS jsonb STABLE LANGUAGE sql
RETURN (
    SELECT jsonb_set(data, '{dag}', data -> 'dag' || jsonb_build_object(
        'dag_id', dag,
        'task_group', data #> '{dag,task_group}'
            || jsonb_build_object('children', jsonb_object_agg('t' || n, jsonb_build_array('operator', 't' || n))),
        'tasks', jsonb_agg(jsonb_build_object('__type', 'operator', '__var', data #> '{dag,tasks,0,__var}' || jsonb_build_object(
            'task_id', 't' || n,
            'sql', seed.sql(dag, 't' || n, '{{ run_id }}'),
            'downstream_task_ids', CASE WHEN n < tasks THEN jsonb_build_array('t' || n + 1) ELSE '[]' END)))))
    FROM generate_series(1, tasks) n
);

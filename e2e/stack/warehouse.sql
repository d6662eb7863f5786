-- The tables that examples/dags reads and writes.
CREATE SCHEMA raw;
CREATE SCHEMA staging;
CREATE SCHEMA analytics;

CREATE TABLE raw.customers (customer_id int PRIMARY KEY, name text, region text);
CREATE TABLE raw.orders (order_id int PRIMARY KEY, customer_id int, order_date date, amount numeric(10, 2));
CREATE TABLE raw.refunds (refund_id int PRIMARY KEY, order_id int, amount numeric(10, 2));
CREATE TABLE staging.net_orders (order_id int, customer_id int, order_date date, net_amount numeric(10, 2));
CREATE TABLE analytics.customer_value (customer_id int, region text, lifetime_value numeric(12, 2));
CREATE TABLE analytics.region_targets (region text, target numeric(12, 2));
CREATE TABLE analytics.order_audit (order_id int, note text);

INSERT INTO raw.customers VALUES (1, 'Corner Bakery', 'north'), (2, 'Harbour Cafe', 'south'), (3, 'Hill Market', 'north');
INSERT INTO raw.orders VALUES
    (1, 1, '2026-01-01', 120.00), (2, 2, '2026-01-01', 75.50), (3, 3, '2026-01-02', 310.25), (4, 1, '2026-01-02', 42.00);
INSERT INTO raw.refunds VALUES (1, 3, 10.25);

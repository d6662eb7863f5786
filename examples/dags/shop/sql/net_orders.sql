-- Orders net of refunds, as of {{ ds }}.
DELETE FROM staging.net_orders;

INSERT INTO staging.net_orders (order_id, customer_id, order_date, net_amount)
WITH refunded AS (
    SELECT order_id, sum(amount) AS total FROM raw.refunds GROUP BY order_id
)
SELECT o.order_id, o.customer_id, o.order_date, o.amount - coalesce(r.total, 0)
FROM raw.orders o
LEFT JOIN refunded r ON r.order_id = o.order_id
WHERE o.order_date <= '{{ ds }}';

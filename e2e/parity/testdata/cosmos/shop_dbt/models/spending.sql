SELECT customer_id, sum(amount) AS spent FROM {{ ref('paid_orders') }} GROUP BY 1

-- Promotion effect: the percentage of one month's revenue that came from promoted parts.
WITH sales AS (
    SELECT p_type, l_extendedprice * (1 - l_discount) AS revenue
    FROM lineitem
    JOIN part ON p_partkey = l_partkey
    WHERE l_shipdate >= DATE '1995-09-01'
      AND l_shipdate < DATE '1995-09-01' + INTERVAL '1' MONTH
)
SELECT 100.00 * sum(CASE WHEN p_type LIKE 'PROMO%' THEN revenue ELSE 0 END) / sum(revenue) AS promo_revenue
FROM sales;

-- Small-quantity orders: the yearly revenue from items of less than a fifth of their part's mean quantity.
SELECT sum(l_extendedprice) / 7.0 AS avg_yearly
FROM part
JOIN lineitem ON l_partkey = p_partkey
WHERE p_brand = 'Brand#23'
  AND p_container = 'MED BOX'
  AND l_quantity < (SELECT 0.2 * avg(other.l_quantity) FROM lineitem AS other WHERE other.l_partkey = p_partkey);

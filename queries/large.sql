-- Queries over TPC-H whose state is as large as lineitem. Each follows a line with its name.

-- name: sort
SELECT * FROM lineitem ORDER BY l_extendedprice, l_orderkey, l_linenumber LIMIT 10 OFFSET 59000000;
-- name: groups
SELECT count(*), sum(s), max(n)
FROM (SELECT sum(l_quantity) AS s, count(*) AS n FROM lineitem GROUP BY l_partkey, l_orderkey, l_linenumber);
-- name: window
SELECT sum(s % 1000), max(r) FROM (
  SELECT sum(l_quantity) OVER w AS s, rank() OVER w AS r FROM lineitem
  WINDOW w AS (PARTITION BY l_linestatus ORDER BY l_partkey, l_orderkey));
-- name: skewed_join
SELECT count(*), sum(a.l_quantity + b.l_quantity)
FROM (SELECT CASE WHEN l_orderkey % 2 = 0 THEN 9 ELSE l_orderkey * 8 + l_linenumber END AS k, l_quantity FROM lineitem) a
JOIN (SELECT l_orderkey * 8 + l_linenumber AS k, l_quantity FROM lineitem) b USING (k);

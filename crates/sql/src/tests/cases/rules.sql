-- A query that is read once is inlined, so that the filter reaches its scan.
WITH near AS (SELECT name, zone FROM town WHERE zone < 3) SELECT name FROM near WHERE zone > 1

-- One that is read twice stays shared. No reader's filter enters it, and it keeps what either reader needs.
WITH near AS (SELECT * FROM town WHERE zone < 3) SELECT a.name FROM near a, near b WHERE a.zone = b.zone AND b.zone = 2

-- Constants fold, casts move from the column to the constant, and equalities gather into a list.
SELECT price FROM sale WHERE day < DATE '1995-01-01' + INTERVAL 1 MONTH AND NOT units < 2.5 AND (shop_id = 1 OR 2 = shop_id)

-- A constant that fails is not folded, and no integer is rounded to equal a fraction.
SELECT CASE WHEN zone > 9 THEN 1 // 0 END AS never FROM town WHERE zone = 2.5

-- What every arm has becomes the key, and each table gets what the arms imply for it.
SELECT code FROM shop s, town t
WHERE (s.town_id = t.town_id AND zone = 1 AND code = 'a') OR (t.town_id = s.town_id AND zone = 2 AND code = 'b')

-- A factor that can fail stays behind its guards.
SELECT code FROM shop WHERE (town_id = 1 AND code::INT > 0) OR (shop_id = 2 AND code::INT > 0)

-- A condition that rejects padded rows makes a left join an inner one.
SELECT code FROM shop LEFT JOIN town USING (town_id) WHERE zone = 1

-- One that accepts them stays above it, and a condition of ON never filters the preserved side.
SELECT code FROM shop s LEFT JOIN town t ON s.town_id = t.town_id AND code = 'a' WHERE coalesce(zone, 1) = 1

-- A cast that can fail does not go below the join that guards it.
SELECT code FROM shop JOIN town USING (town_id) WHERE code::INT > 0 AND zone = 1

-- It becomes a key only where there is no other, and then stays behind the guards on its side.
SELECT name FROM shop LEFT JOIN town ON shop_id < 10 AND code::BIGINT = town.town_id

-- A filter above a limit stays there: below it, other rows would be picked.
SELECT * FROM (SELECT zone FROM town ORDER BY name LIMIT 2 OFFSET 1) WHERE zone > 1

-- Without a count there is no top-k.
SELECT zone FROM town ORDER BY zone OFFSET 1

-- A condition on a key goes below the grouping and into each arm of a union; one on an aggregate cannot.
SELECT id FROM (SELECT town_id AS id FROM town UNION ALL SELECT shop_id FROM shop) GROUP BY id HAVING id < 5 AND count(*) > 1

-- A false condition above an aggregate without keys must remove its row, and not only its input.
SELECT count(*) FROM town HAVING 1 = 0

-- A test of a key holds on the other side too.
SELECT price FROM shop LEFT JOIN sale USING (shop_id) WHERE shop_id < 10

-- But not on the preserved side.
SELECT price FROM shop s LEFT JOIN sale ON s.shop_id = sale.shop_id AND sale.shop_id < 10

-- A mean shares the sum, and a count of a column without NULLs counts rows.
SELECT sum(price), avg(price), count(*), count(units) FROM sale

-- One distinct argument takes one more grouping, with the other aggregates in two steps.
SELECT day, count(DISTINCT units), count(*) FROM sale GROUP BY day

-- Different ones are grouped apart and joined.
SELECT day, count(DISTINCT units), sum(DISTINCT price) FILTER (WHERE units > 1) FROM sale GROUP BY day

-- A small join that is spelled out twice is computed once.
SELECT code FROM shop JOIN town USING (town_id) WHERE name = 'Ayr' GROUP BY code
HAVING count(*) > (SELECT count(*) // 100 FROM shop JOIN town USING (town_id) WHERE name = 'Ayr')

-- A large one is cheaper to repeat than to keep.
SELECT max(code) FROM shop JOIN town USING (town_id) UNION ALL SELECT min(code) FROM shop JOIN town USING (town_id)

-- The selective tables are joined first and grouped, and the large one streams through them.
SELECT price FROM sale JOIN shop USING (shop_id) JOIN town USING (town_id) WHERE name = 'Ayr'

-- Sales are counted for each shop before the join.
SELECT code, count(units) FROM shop LEFT JOIN sale USING (shop_id) GROUP BY code

-- Not so for count(*), which counts the padded rows too.
SELECT code, count(*), max(units) FROM shop LEFT JOIN sale USING (shop_id) GROUP BY code

-- A left join that adds nothing is dropped if it cannot repeat a row.
SELECT code FROM shop LEFT JOIN (SELECT DISTINCT shop_id FROM sale) USING (shop_id) LEFT JOIN town USING (town_id)

-- A left join that keeps only its unmatched rows is an anti join.
SELECT t.name FROM town t LEFT JOIN shop s ON s.town_id = t.town_id WHERE s.town_id IS NULL

-- It is not if a matched row can pass the test too.
SELECT t.name FROM town t LEFT JOIN shop s ON s.town_id IS NOT DISTINCT FROM t.town_id WHERE s.town_id IS NULL

-- A left join waits for the inner joins that thin its left side.
SELECT count(b.shop_id) FROM shop s LEFT JOIN shop b ON s.shop_id = b.town_id JOIN town t ON s.town_id = t.town_id WHERE zone = 1

-- A shared query keeps only the rows that some reader wants.
WITH c AS (SELECT zone, count(*) AS n FROM town GROUP BY zone) SELECT a.n, b.n FROM c a, c b WHERE a.zone = 1 AND b.zone = 2

-- It keeps them all if one reader has no filter.
WITH c AS (SELECT zone, count(*) AS n FROM town GROUP BY zone) SELECT a.n, b.n FROM c a, c b WHERE a.zone = 1

-- Rows are aggregated once, before they are repeated for each grouping set.
SELECT zone, name, max(town_id) FROM town GROUP BY GROUPING SETS (zone, name)

-- A median cannot be merged from parts.
SELECT zone, name, median(town_id) FROM town GROUP BY GROUPING SETS (zone, name)

-- Only a condition on the keys of its partitions passes a window.
SELECT * FROM (SELECT zone, name, count(*) OVER (PARTITION BY zone) FROM town) WHERE zone = 1 AND name = 'x'

-- A conditional argument becomes a filter, unless the function would see its NULLs.
SELECT sum(CASE WHEN zone = 1 THEN town_id END), list(CASE WHEN zone = 2 THEN town_id END) FROM town

-- The few rows that a table's scan and its summary both need are read once.
SELECT count(*) FROM sale s JOIN shop USING (shop_id) WHERE shop.town_id = 7 AND s.units > (SELECT max(units) FROM sale o WHERE o.shop_id = shop.shop_id)

-- They are not kept if they are many.
SELECT count(*) FROM sale s JOIN shop USING (shop_id) WHERE shop.town_id > 7 AND s.units > (SELECT max(units) FROM sale o WHERE o.shop_id = shop.shop_id)

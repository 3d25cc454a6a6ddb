-- EXISTS is a semi join, whatever it selects.
SELECT code FROM shop s WHERE EXISTS (SELECT 1 // 0 FROM sale WHERE shop_id = s.shop_id AND units > s.town_id LIMIT 1)

-- Under OR it stays a mark join.
SELECT code FROM shop s WHERE town_id = 1 OR NOT EXISTS (SELECT * FROM sale WHERE shop_id = s.shop_id)

-- NOT IN is a plain anti join where neither side has NULLs.
SELECT code FROM shop WHERE shop_id NOT IN (SELECT shop_id FROM sale)

-- Otherwise the subquery's rows and values are counted too.
SELECT code FROM shop WHERE town_id NOT IN (SELECT zone FROM town WHERE name <> 'Ayr')

-- An inequality with ALL needs only the extreme.
SELECT code FROM shop WHERE shop_id > ALL (SELECT zone FROM town)

-- An aggregate that is correlated by an equality is grouped by it, and a missing count is zero.
SELECT code, (SELECT count(*) + 1 FROM sale WHERE shop_id = s.shop_id) AS sales FROM shop s

-- A correlation by an inequality needs the domain.
SELECT name, (SELECT max(code) FROM shop WHERE town_id < t.zone) AS last FROM town t

-- So does an argument that can fail: it must not see the rows of towns that were not asked for.
SELECT (SELECT sum(code::INT) FROM shop WHERE town_id = t.town_id) AS total FROM town t WHERE zone = 1

-- A scalar subquery that might have two rows is a single join.
SELECT (SELECT name FROM town WHERE town_id = s.town_id) AS name FROM shop s

-- One that cannot is a left join.
SELECT (SELECT max(name) FROM town WHERE town_id = s.town_id GROUP BY town_id) AS name FROM shop s

-- A reference may skip a level.
SELECT name FROM town t
WHERE EXISTS (SELECT 1 FROM shop s WHERE town_id = t.town_id
              AND EXISTS (SELECT 1 FROM sale WHERE shop_id = s.shop_id AND units = t.zone))

-- Each arm of a correlated union is joined with the domain.
SELECT name, id FROM town t, LATERAL (SELECT shop_id AS id FROM shop WHERE town_id = t.zone UNION ALL SELECT t.zone) x

-- A subquery in the condition of an outer join is joined to the side that it reads.
SELECT code, name FROM shop s LEFT JOIN town t ON s.town_id = t.town_id AND zone IN (SELECT units FROM sale)

SELECT prise FROM sale

SELECT price FROM sales

SELECT shop.code FROM shop AS s

SELECT summ(price) FROM sale

SELECT town_id FROM shop, town

SELECT zone, t.name FROM town t GROUP BY zone

SELECT zone, (SELECT max(code) FROM shop WHERE town_id = t.town_id) FROM town t GROUP BY zone

SELECT name FROM town WHERE count(*) > 1

SELECT sum(count(*)) FROM town

SELECT count(*) AS n FROM town GROUP BY n

SELECT name FROM town ORDER BY 2

SELECT DISTINCT name FROM town ORDER BY zone

SELECT name FROM town WHERE name > zone

SELECT 1 + (name * zone) FROM town

SELECT name FROM town WHERE name

SELECT name, zone FROM town UNION SELECT code FROM shop

SELECT (SELECT name, zone FROM town)

SELECT name FROM town LIMIT -1

SELECT * FROM town AS t(a, b, c, d)

SELECT * FROM town JOIN shop

SELECT * FROM town JOIN shop USING (zone)

WITH c AS (SELECT 1), C AS (SELECT 2) SELECT * FROM c

VALUES (1, 2), (3)

SELECT name FROM town WHERE

SELECT 1 END; SELECT 2

SELECT 1::DECIMAL(40, 2)

SELECT * FROM town FOR UPDATE

DELETE FROM town

SELECT name FROM town WHERE name = "Lisbon"

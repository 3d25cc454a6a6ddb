-- Operators bind as they do in DuckDB.
SELECT 2 + 3 * 4 AS a, 7 // 2 AS b, 'a' || 'b' LIKE 'ab' = true AS c, NOT 1 = 2 AS d, -2147483648 AS e, 1 ISNULL AS f

-- A bare name in ORDER BY is the output's; in WHERE and GROUP BY it is the input's.
SELECT -zone AS zone FROM town WHERE zone > 1 GROUP BY zone ORDER BY zone DESC NULLS FIRST

-- An alias serves where no column has the name, and in HAVING where the column is not grouped.
SELECT price * 2 AS twice, sum(units) AS units FROM sale WHERE twice > 1 GROUP BY 1 HAVING units > 5

-- The column of a full join's USING is whichever side has a value.
SELECT * EXCLUDE (code) REPLACE (zone + 1 AS zone) FROM shop FULL JOIN town USING (town_id)

-- A sort key need not be selected.
FROM town AS t(id) SELECT id ORDER BY name FETCH FIRST 3 ROWS ONLY

-- The arms of a union take a common type, and UNION ALL after UNION keeps its duplicates.
SELECT zone FROM town UNION SELECT 1.5 UNION ALL VALUES (2), (NULL)

-- EXCEPT groups a tagged union.
SELECT town_id FROM town EXCEPT SELECT town_id FROM shop

-- Rows compare pair by pair.
SELECT name FROM town WHERE (zone, town_id) >= (2, 10)

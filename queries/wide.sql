-- The wide suite, over the tables of benches/wide_data.py. Each query follows a line with its name.
-- Large results are summed up, so that the time is the operator's and not the output's.

-- name: log_count
SELECT count(*) FROM hits WHERE status <> 200;
-- name: log_totals
SELECT sum(bytes), avg(seconds), min(at_time), max(at_time) FROM hits;
-- name: log_distinct_int
SELECT count(DISTINCT user_id) FROM hits;
-- name: log_distinct_text
SELECT count(DISTINCT url) FROM hits;
-- name: log_region_users
SELECT region, count(DISTINCT user_id) AS n FROM hits GROUP BY region ORDER BY n DESC, region LIMIT 10;
-- name: log_region_mixed
SELECT region, count(*) AS n, sum(bytes), count(DISTINCT user_id), count(DISTINCT agent) AS agents
FROM hits GROUP BY region ORDER BY n DESC, region LIMIT 10;
-- name: log_top_users
SELECT user_id, count(*) AS n FROM hits GROUP BY user_id ORDER BY n DESC, user_id LIMIT 10;
-- name: log_top_urls
SELECT url, count(*) AS n FROM hits GROUP BY url ORDER BY n DESC, url LIMIT 10;
-- name: log_top_phrases
SELECT phrase, count(*) AS n FROM hits WHERE phrase <> '' GROUP BY phrase ORDER BY n DESC, phrase LIMIT 10;
-- name: log_user_phrase
SELECT user_id, phrase, count(*) AS n FROM hits GROUP BY user_id, phrase ORDER BY n DESC, user_id, phrase LIMIT 10;
-- name: log_unique_groups
SELECT id, ip, count(*) AS n, sum(bytes) AS b FROM hits GROUP BY id, ip ORDER BY b DESC, id LIMIT 10;
-- name: log_referers
SELECT referer, count(*) AS n, avg(seconds) FROM hits GROUP BY referer ORDER BY n DESC, referer LIMIT 10;
-- name: log_by_hour
SELECT date_trunc('hour', at_time) AS h, count(*) AS n FROM hits GROUP BY h ORDER BY n DESC, h LIMIT 10;
-- name: log_like
SELECT count(*) FROM hits WHERE url LIKE '%shop/a%';
-- name: log_ilike
SELECT count(*) FROM hits WHERE url ILIKE '%SEARCH/a%';
-- name: log_regex_match
SELECT count(*) FROM hits WHERE regexp_matches(url, 'site[0-9]*7\.example/(news|mail)');
-- name: log_regex_replace
SELECT regexp_replace(url, '^https?://(?:www\.)?([^/]+)/.*$', '\1') AS host, count(*) AS n, min(title)
FROM hits GROUP BY host ORDER BY n DESC, host LIMIT 10;
-- name: log_text_functions
SELECT sum(length(upper(title))) AS a, sum(length(split_part(url, '/', 4))) AS b,
  sum(length(replace(url, 'www.', ''))) AS c FROM hits;
-- name: log_concat
SELECT max(agent || ':' || substr(url, 13, 8) || ':' || CAST(bytes AS VARCHAR)) FROM hits;
-- name: log_date_functions
SELECT extract(month FROM at_time) AS m, extract(hour FROM at_time) AS h, count(*) FROM hits GROUP BY m, h ORDER BY m, h;
-- name: log_case
SELECT agent, sum(CASE WHEN status = 200 THEN bytes ELSE 0 END) AS ok,
  avg(CASE WHEN referer IS NULL THEN seconds ELSE coalesce(seconds, 0) * 2 END) AS waited
FROM hits GROUP BY agent ORDER BY agent;
-- name: log_top_rows
SELECT * FROM hits ORDER BY bytes DESC, id LIMIT 10;
-- name: log_top_text
SELECT url, id FROM hits ORDER BY url, id LIMIT 10;
-- name: log_point
SELECT * FROM hits WHERE id = 76543;
-- name: log_point_unsorted
SELECT * FROM facts WHERE id = 76543;
-- name: log_range
SELECT count(*), sum(bytes) FROM hits WHERE at_time >= TIMESTAMP '2025-02-01 00:00:00' AND at_time < TIMESTAMP '2025-02-08 00:00:00';

-- name: group_text
SELECT t1, sum(v1) FROM facts GROUP BY t1 ORDER BY t1;
-- name: group_two_texts
SELECT max(s), count(*) FROM (SELECT t1, t2, sum(v1) AS s FROM facts GROUP BY t1, t2) g;
-- name: group_many_texts
SELECT max(s), max(a), count(*) FROM (SELECT t3, sum(v1) AS s, avg(v3) AS a FROM facts GROUP BY t3) g;
-- name: group_int
SELECT k1, avg(v1), avg(v2), avg(v3) FROM facts GROUP BY k1 ORDER BY k1;
-- name: group_many_ints
SELECT max(s), max(t), count(*) FROM (SELECT k3, sum(v1) AS s, sum(v3) AS t FROM facts GROUP BY k3) g;
-- name: group_long_texts
SELECT max(s), count(*) FROM (SELECT email, sum(price) AS s FROM facts GROUP BY email) g;
-- name: group_six_keys
SELECT max(s), count(*) FROM (SELECT sum(v3) AS s FROM facts GROUP BY t1, t2, t3, k1, k2, k3) g;
-- name: group_median
SELECT sum(m), sum(d) FROM (SELECT median(v3) AS m, stddev(v3) AS d FROM facts GROUP BY k1, k2) g;
-- name: group_one_median
SELECT median(v3) FROM facts;
-- name: group_correlation
SELECT sum(c * c) FROM (SELECT corr(v1, v2) AS c FROM facts GROUP BY t2, k1) g;
-- name: group_extremes
SELECT sum(r), max(e) FROM (SELECT max(v1) - min(v2) AS r, min(email) AS e FROM facts GROUP BY t3) g;
-- name: group_rollup
SELECT max(s), count(*) FROM (SELECT sum(price) AS s FROM facts GROUP BY ROLLUP (t1, k1, v2)) g;
-- name: group_lists
SELECT sum(length(s)) FROM (SELECT string_agg(t1, ',') AS s FROM facts GROUP BY k3) g;
-- name: group_distinct_rows
SELECT count(*) FROM (SELECT DISTINCT k3, t1 FROM facts) d;

-- name: join_small
SELECT count(*), sum(f.v3), sum(u.age) FROM facts f JOIN users u ON f.k3 = u.serial;
-- name: join_sparse
SELECT u.country, sum(h.bytes) AS b FROM hits h JOIN users u ON h.user_id = u.user_id
GROUP BY u.country ORDER BY b DESC LIMIT 10;
-- name: join_text
SELECT count(*), sum(f.v1 * u.age) FROM facts f JOIN users u ON f.email = u.email;
-- name: join_large
SELECT count(*), sum(f.v3 * h.bytes) FROM facts f JOIN hits h ON f.id = h.id;
-- name: join_two_keys
SELECT count(*), sum(f.v3) FROM facts f JOIN users u ON f.k3 = u.referrer AND f.k1 = u.age;
-- name: join_left
SELECT count(*), count(u.age), max(u.country) FROM hits h LEFT JOIN users u ON h.user_id = u.user_id;
-- name: join_full
SELECT count(*), count(u.age), count(h.bytes) FROM hits h FULL JOIN users u ON h.user_id = u.user_id;
-- name: join_anti
SELECT count(*) FROM users u WHERE NOT EXISTS (SELECT 1 FROM hits h WHERE h.user_id = u.user_id);
-- name: join_not_in
SELECT count(*) FROM facts WHERE email NOT IN (SELECT email FROM users WHERE age < 40);
-- name: join_skewed
SELECT count(*), sum(h.bytes * r.rate) FROM hits h JOIN rates r ON h.region = r.region
WHERE r.since < TIMESTAMP '2025-01-01 04:00:00';
-- name: join_range
SELECT count(*), sum(r.rate) FROM hits h JOIN rates r ON h.at_time >= r.since AND h.at_time < r.since + INTERVAL '10' SECOND;
-- name: join_asof
SELECT count(*), sum(r.rate) FROM hits h ASOF JOIN rates r ON h.region = r.region AND h.at_time >= r.since;

-- name: sort_floats
SELECT v3 FROM facts ORDER BY v3 LIMIT 5 OFFSET 9000000;
-- name: sort_rows
SELECT * FROM facts ORDER BY sold, price, id LIMIT 5 OFFSET 9000000;
-- name: sort_texts
SELECT url FROM hits ORDER BY url LIMIT 5 OFFSET 9000000;
-- name: window_top_two
SELECT sum(v3) FROM (SELECT v3, row_number() OVER (PARTITION BY k3 ORDER BY v3 DESC) AS r FROM facts) w WHERE r <= 2;
-- name: window_rank
SELECT sum(r) FROM (SELECT rank() OVER (ORDER BY price) AS r FROM facts) w;
-- name: window_lag
SELECT sum(gap) FROM (SELECT id - lag(id) OVER (PARTITION BY user_id ORDER BY id) AS gap FROM hits) w;
-- name: window_running
SELECT max(s) FROM (SELECT sum(price) OVER (PARTITION BY t1 ORDER BY id) AS s FROM facts) w;
-- name: window_sliding
SELECT sum(m) FROM (SELECT max(bytes) OVER (ORDER BY id ROWS BETWEEN 100 PRECEDING AND CURRENT ROW) AS m FROM hits) w;
-- name: window_share
SELECT max(v3 / s) FROM (SELECT v3, sum(v3) OVER (PARTITION BY k3) AS s FROM facts) w;

-- name: set_union
SELECT count(*) FROM (SELECT user_id FROM hits UNION SELECT user_id FROM users) s;
-- name: set_intersect
SELECT count(*) FROM (SELECT email FROM facts INTERSECT SELECT email FROM users) s;
-- name: set_except
SELECT count(*) FROM (SELECT id FROM facts EXCEPT SELECT id FROM hits WHERE status = 200) s;
-- name: recursive_tree
WITH RECURSIVE tree(serial, depth) AS (
  SELECT serial, 0 FROM users WHERE referrer IS NULL
  UNION ALL SELECT u.serial, t.depth + 1 FROM tree t JOIN users u ON u.referrer = t.serial)
SELECT count(*), max(depth) FROM tree;
-- name: unnest_words
SELECT w, count(*) AS n FROM (SELECT unnest(string_split(title, ' ')) AS w FROM hits) s GROUP BY w ORDER BY n DESC, w LIMIT 10;

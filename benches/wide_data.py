"""Writes the tables of the wide suite. Every value is a hash of its row's number, so the data is always the same.

hits     a web log in time order, with skew, NULLs, and long and non-ASCII text
facts    shuffled rows with few and many distinct keys, as integers and as text
users    a tenth as many rows, with sparse keys and a tree of referrals
rates    a price for each region about once an hour
samples  arguments of many types, for the race of the functions
"""

from __future__ import annotations

import argparse
from pathlib import Path

import duckdb

MACROS = """
CREATE MACRO pick(i, salt, n) AS (hash(i * 64 + salt) % n::UBIGINT)::BIGINT;
CREATE MACRO unit(i, salt) AS pick(i, salt, 1 << 30) / (1 << 30);
CREATE MACRO skewed(i, salt, n) AS floor(pow(n, unit(i, salt)) * unit(i, salt + 32))::BIGINT;
CREATE MACRO sparse(k) AS (hash(k) >> 2)::BIGINT;
CREATE MACRO word(k) AS ['news', 'sport', 'погода', 'shop', 'café', 'video', '東京', 'Search', 'mail'][1 + k % 9];
CREATE MACRO moment(share) AS TIMESTAMP '2025-01-01' + to_seconds(floor(share * 90 * 86400)::BIGINT);
"""

TABLES = {
    "hits": """
        SELECT i AS id, moment(i / $n) AS at_time, sparse(visitor) AS user_id, pick(visitor, 1, 2147483647)::INT AS ip,
            skewed(visitor, 2, 200)::INT AS region,
            'https://www.site' || page % 997 || '.example/' || word(page) || '/' || md5(page::TEXT)[:8 + page % 24]
                || '?page=' || page AS url,
            word(page) || ' ' || word(page // 9) || ' — ' || word(page // 81) || ' ' || page % 50000 AS title,
            CASE WHEN pick(i, 3, 3) = 0 THEN 'http://ref' || skewed(i, 4, 5000) || '.example/' || word(i) END AS referer,
            CASE WHEN pick(i, 5, 8) = 0 THEN word(page) || ' ' || pick(i, 6, $n // 20) ELSE '' END AS phrase,
            ['Firefox', 'Chrome', 'Safari', 'Edge', 'curl'][1 + skewed(visitor, 7, 5)] AS agent,
            [200, 304, 404, 500][1 + skewed(i, 8, 4)]::SMALLINT AS status, skewed(i, 9, 1000000)::INT AS bytes,
            CASE WHEN pick(i, 10, 10) > 0 THEN unit(i, 11) * 30 END AS seconds
        FROM (SELECT i, skewed(i, 12, $n // 10) // 2 + pick(i, 13, 2) * pick(i, 14, $n // 10) AS visitor,
                skewed(i, 15, $n * 4) AS page FROM range($n) t(i))""",
    "facts": """
        SELECT i AS id, 'id' || pick(i, 1, 100) AS t1, 'id' || pick(i, 2, 100) AS t2,
            printf('id%010d', pick(i, 3, $n // 100)) AS t3, pick(i, 4, 100)::INT AS k1, pick(i, 5, 100)::INT AS k2,
            pick(i, 6, $n // 100)::INT AS k3, 'user-' || pick(i, 7, $n // 9) || '@mail.example' AS email,
            1 + pick(i, 8, 5)::INT AS v1, 1 + pick(i, 9, 15)::INT AS v2, round(unit(i, 10) * 100, 6) AS v3,
            (pick(i, 11, 100000) / 100)::DECIMAL(12, 2) AS price, DATE '2015-01-01' + pick(i, 12, 3650)::INT AS sold
        FROM range($n) t(i) ORDER BY hash(i)""",
    "users": """
        SELECT i AS serial, sparse(i) AS user_id, 'user-' || i || '@mail.example' AS email,
            'country ' || skewed(i, 1, 150) AS country, (18 + pick(i, 2, 60))::INT AS age,
            CASE WHEN i > 0 THEN pick(i, 3, i) END AS referrer
        FROM range($n // 10) t(i) ORDER BY hash(i)""",
    "rates": """
        SELECT (i % 200)::INT AS region, moment((i // 200 + unit(i, 1) / 2) / 2000) AS since,
            pick(i, 2, 1000)::INT AS rate
        FROM range(400000) t(i)""",
    "samples": """
        SELECT 1 + pick(i, 1, 1000)::INT AS n, 1 + pick(i, 2, 12)::INT AS m, unit(i, 3) * 0.98 + 0.01 AS f,
            unit(i, 4) AS g, word(i) || ' ' || md5(i::TEXT)[:8 + i % 24] AS s, 'w' || md5(i::TEXT)[:8] AS w,
            'v' || md5(i::TEXT)[5:12] AS v, moment(unit(i, 5) * 40) AS t, moment(unit(i, 6) * 40) AS u, t::DATE AS d,
            [n, m, pick(i, 7, 1000)::INT, 7, n + m][:3 + i % 3] AS l, [m, 7] AS k,
            json_object('id', i, 'name', s, 'tags', [w, v])::TEXT AS j
        FROM range($n) numbers(i)""",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rows", type=int)
    parser.add_argument("target", type=Path, help="the folder to make")
    parser.add_argument("--only", default="hits,facts,users,rates", help="the tables to write")
    args = parser.parse_args()

    args.target.mkdir()
    duckdb.execute(MACROS)
    for name in args.only.split(","):
        duckdb.sql(TABLES[name].replace("$n", str(args.rows))).write_parquet(str(args.target / f"{name}.parquet"))


if __name__ == "__main__":
    main()

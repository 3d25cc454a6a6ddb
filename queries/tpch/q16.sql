-- Parts and suppliers: how many suppliers without complaints can deliver each kind of part in eight sizes.
SELECT p_brand, p_type, p_size, count(DISTINCT ps_suppkey) AS supplier_cnt
FROM part
JOIN partsupp ON ps_partkey = p_partkey
WHERE p_size IN (3, 9, 14, 19, 23, 36, 45, 49)
  AND p_brand <> 'Brand#45'
  AND p_type NOT LIKE 'MEDIUM POLISHED%'
  AND ps_suppkey NOT IN (SELECT s_suppkey FROM supplier WHERE s_comment LIKE '%Customer%Complaints%')
GROUP BY p_brand, p_type, p_size
ORDER BY supplier_cnt DESC, p_brand, p_type, p_size;

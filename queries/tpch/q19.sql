-- Discounted revenue: three kinds of part, flown and then delivered in person.
SELECT sum(l_extendedprice * (1 - l_discount)) AS revenue
FROM lineitem
JOIN part ON p_partkey = l_partkey
WHERE l_shipmode IN ('AIR', 'AIR REG')
  AND l_shipinstruct = 'DELIVER IN PERSON'
  AND (
      (p_brand = 'Brand#12' AND p_size BETWEEN 1 AND 5 AND l_quantity BETWEEN 1 AND 11
          AND p_container IN ('SM BOX', 'SM CASE', 'SM PACK', 'SM PKG'))
      OR (p_brand = 'Brand#23' AND p_size BETWEEN 1 AND 10 AND l_quantity BETWEEN 10 AND 20
          AND p_container IN ('MED BAG', 'MED BOX', 'MED PACK', 'MED PKG'))
      OR (p_brand = 'Brand#34' AND p_size BETWEEN 1 AND 15 AND l_quantity BETWEEN 20 AND 30
          AND p_container IN ('LG BOX', 'LG CASE', 'LG PACK', 'LG PKG'))
  );

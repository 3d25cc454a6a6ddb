-- Global sales opportunity: customers in seven countries who have never ordered but have more than the usual balance.
SELECT substring(c_phone, 1, 2) AS cntrycode, count(*) AS numcust, sum(c_acctbal) AS totacctbal
FROM customer
WHERE substring(c_phone, 1, 2) IN ('13', '17', '18', '23', '29', '30', '31')
  AND NOT EXISTS (SELECT 1 FROM orders WHERE o_custkey = c_custkey)
  AND c_acctbal > (
      SELECT avg(c_acctbal)
      FROM customer
      WHERE c_acctbal > 0 AND substring(c_phone, 1, 2) IN ('13', '17', '18', '23', '29', '30', '31')
  )
GROUP BY cntrycode
ORDER BY cntrycode;

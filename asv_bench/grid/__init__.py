"""Every estimator against its peers on real tables of many shapes."""

"""Jobs built on search: outliers, gaps, clusters and the test of two samples."""

"""Edit distance: node orders, the top-k scans, node matching and the ranker."""

# bytes, and percent of flows
100 0
1000 50
20000 100

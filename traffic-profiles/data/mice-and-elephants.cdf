# A made-up mix: most flows are short, and most bytes are in the few long ones.
# bytes  percent of flows up to that size
0        0
1000     30
8000     55
64000    75
256000   90
1000000  97
4000000  100

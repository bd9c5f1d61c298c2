"""mvatool beside its peers. `make bench` runs every bench_*.py and rewrites docs/performance.md."""

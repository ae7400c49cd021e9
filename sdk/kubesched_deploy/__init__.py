"""What it takes to run a plugin in a cluster, and to see beforehand what it will do there."""

"""What each chart shows. A function takes one workload's rows, and gives None if it has no data."""

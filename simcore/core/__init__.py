"""What every layer stands on: rows, answers, memory and threads."""

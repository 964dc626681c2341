"""Worker processes, the timer, pacing and scheduling."""

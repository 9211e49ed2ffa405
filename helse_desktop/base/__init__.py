"""What any program needs, and what knows nothing about runs: errors, text, locks, threads and Helse's own folders."""

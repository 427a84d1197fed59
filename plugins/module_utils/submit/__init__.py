"""Submit one job description to any scheduler, list jobs, and wait for them."""

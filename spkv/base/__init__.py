"""What every layer needs: errors, array types, threads, memory limits and compiled code."""

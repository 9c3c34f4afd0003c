"""Small helpers that every layer uses: errors, options, arrays and tuning values."""

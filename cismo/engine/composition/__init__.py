"""Length, GC and CpG content: measuring them, allowing for them, and choosing control DNA that shares them."""

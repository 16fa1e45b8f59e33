"""What a site bills from: crossings, visits to zones, stays at berths, and reports of them."""

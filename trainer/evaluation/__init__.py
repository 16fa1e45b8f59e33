"""How well trained models rank vessels that they have not seen."""
